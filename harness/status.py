"""How far a run has come, and what failed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..tasks.protocol import FAILURES
from .files import is_claimed, results_folder
from .results import Folder, Results


@dataclass(frozen=True)
class RunStatus:
    """Counts of cells. `done` includes the `failed` ones."""

    cells: int
    done: int
    failed: int
    running: bool
    problems: pd.DataFrame
    """Failed cells and cells with an undefined headline metric, counted by series and status."""


def status(folder: Folder) -> RunStatus:
    """The progress of a run, finished or not."""
    results = Results.read(folder)
    return summarise(results, is_claimed(results_folder(folder)))


def summarise(results: Results, running: bool) -> RunStatus:
    bad = np.flatnonzero(results.among("status", FAILURES) | results.undefined_headlines)
    firsts = results.frame(bad[np.unique(results.cell[bad], return_index=True)[1]])
    problems = firsts.groupby(["task", "dataset", "generator", "status"], sort=False).agg(
        cells=("seed", "size"), reason=("reason", "first")
    )
    counts = (int(cells.sum()) for cells in (results.planned, results.done, results.failed))
    cells, done, failed = counts
    return RunStatus(cells, done, failed, running, problems.reset_index())
