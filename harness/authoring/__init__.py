"""Help for those who write a generator."""
