"""What a run leaves: leaderboard.parquet, kept fresh while it goes, and its results in memory."""

import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from ..data import InputError
from .files import LEADERBOARD, replacing
from .ranking import Board
from .ranking.merging import with_baselines
from .repeating import repeating
from .results import Results
from .status import RunStatus, summarise

SECONDS_BETWEEN_BOARDS = 10.0
_REST = 20
"""Ranking may take one part in so many of the driver's time."""


@dataclass(frozen=True)
class Run:
    """A finished run, with counts of the cells it computed and the superseded ones it archived."""

    computed: int
    archived: int
    status: RunStatus = field(repr=False)
    board: Board = field(repr=False)
    results: Results = field(repr=False)
    """Its own, which the board has too, beside those of a suite."""

    @classmethod
    def concluded(cls, folder: Path, computed: int, archived: int) -> Self:
        results = Results.read(folder)
        status = summarise(results, running=False)
        return cls(computed, archived, status, _publish(folder, results), results)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self.results.frame()

    @property
    def leaderboard(self) -> pd.DataFrame:
        return self.board.tasks

    @property
    def trials(self) -> pd.DataFrame:
        return self.board.trials

    @property
    def error_rates(self) -> pd.DataFrame:
        return self.board.error_rates


def _publish(folder: Path, results: Results) -> Board:
    board = Board(with_baselines(results))
    table = board.tasks
    with replacing(folder / LEADERBOARD) as file:
        table.to_parquet(file, index=False)
    return board


def refreshing(folder: Path) -> AbstractContextManager[None]:
    """Rank now and then in the background, so that no worker waits for it."""

    def refresh() -> float:
        started = time.monotonic()
        with suppress(InputError):  # A fault of the disk meets the run's own writes too.
            _publish(folder, Results.read(folder))
        return max(SECONDS_BETWEEN_BOARDS, _REST * (time.monotonic() - started))

    return repeating(refresh, SECONDS_BETWEEN_BOARDS)
