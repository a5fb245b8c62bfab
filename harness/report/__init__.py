"""The HTML report of a grid, and that of one scored table."""

from .page import report

__all__ = ["report"]
