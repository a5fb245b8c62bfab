"""How far a run has come, and what failed."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..tasks import Status
from ..tasks.protocol import FAILURES
from .files import is_claimed
from .manifest import Manifest, read_manifest
from .store import CELL, Plan, read_scores


@dataclass(frozen=True)
class RunStatus:
    """Counts of cells. `done` includes the `failed` ones."""

    cells: int
    done: int
    failed: int
    running: bool
    problems: pd.DataFrame
    """Failed cells and cells with an undefined headline metric, counted by series and status."""


def status(folder: str | os.PathLike[str]) -> RunStatus:
    """The progress of a run, finished or not."""
    folder = Path(folder)
    manifest = read_manifest(folder)
    running = is_claimed(folder)
    return summarise(read_scores(folder, manifest), manifest, running)


def undefined_headlines(scores: pd.DataFrame, manifest: Manifest) -> "pd.Series[bool]":
    """The rows that a leaderboard counts as the worst, though their cell did not fail."""
    shown = {metric["name"] for task in manifest["tasks"].values() for metric in task["headline"]}
    return (scores["status"] == Status.UNDEFINED) & scores["metric"].isin(shown)


def summarise(scores: pd.DataFrame, manifest: Manifest, running: bool) -> RunStatus:
    bad = scores[scores["status"].isin(FAILURES) | undefined_headlines(scores, manifest)]
    bad = bad.drop_duplicates(CELL)
    problems = bad.groupby(["task", "dataset", "generator", "status"], sort=False).agg(
        cells=("seed", "size"), reason=("reason", "first")
    )
    return RunStatus(
        cells=Plan(manifest).cells,
        done=len(scores[CELL].drop_duplicates()),
        failed=int(bad["status"].isin(FAILURES).sum()),
        running=running,
        problems=problems.reset_index(),
    )
