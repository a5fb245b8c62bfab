"""Propensity-score matching, with synthetic patients as partners."""

from .task import Matching

__all__ = ["Matching"]
