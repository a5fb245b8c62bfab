"""Leaderboards, as pure functions of the stored scores."""

from .board import Board, leaderboard
from .trials import trials

__all__ = ["Board", "leaderboard", "trials"]
