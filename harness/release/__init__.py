"""Synthetic tables that leave the building, and the audit of a generator's claim to privacy."""
