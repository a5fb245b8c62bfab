"""The neural generators. Each file holds what defines one method; `_core` holds all the rest."""
