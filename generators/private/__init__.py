"""Generators with differential privacy, for adding or removing one patient."""
