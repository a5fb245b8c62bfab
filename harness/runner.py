"""Running a spec: check it, settle what is stored, compute what is missing, and rank."""

import os
from contextlib import closing
from pathlib import Path

from ..data import InputError, Mask
from ..tasks import Status
from ..tasks.protocol import FAILURES
from . import files, store
from .grid import Grid, build_grid
from .manifest import FILE_NAME, describe, read_manifest, write_manifest
from .outcome import Run, refreshing
from .progress import Report, reporting
from .ranking.merging import with_baselines
from .ray_backend.start import connected
from .results import Results
from .shelf import Shelf, StockedBacklog
from .spec import SpecLike, read_spec
from .worker import Failure

_LIMIT_BEHIND = {Status.TIMEOUT: "timeout", Status.OUT_OF_MEMORY: "memory_gb"}


def run(
    spec: SpecLike,
    out: str | os.PathLike[str],
    *,
    address: str | None = None,
    workers: int | None = None,
    retry_failed: bool = False,
    keep_tables: bool = False,
    updates: int | None = None,
    progress: bool = True,
) -> Run:
    """Run or resume a grid, and store its scores in `out`, a folder or a URL.

    `spec` is a YAML file, or a mapping of the same form that may hold DataFrames and classes.
    With no `address`, cells run on a private Ray on this machine.
    `keep_tables` stores the synthetic tables too, which may hold copies of patients.
    `updates` is the budget of each neural generator whose entry sets none.
    """
    if workers is not None and workers < 1:
        raise InputError("workers must be at least 1.")
    folder = files.results_folder(out)
    grid = build_grid(*read_spec(spec), updates)
    if grid.spec.suite:  # What cannot be ranked is refused before any work.
        with_baselines(Results.awaited(describe(grid, None)))
    with files.claimed(folder):
        missing, archived = _settle(grid, folder, retry_failed)
        computed = sum(int(mask.sum()) for mask in missing)
        if computed:
            backlog = StockedBacklog(grid, missing, Shelf(grid, folder, keep_tables))
            cells = sum(int(grid.planned(series).sum()) for series in grid.series)
            with (
                reporting(backlog, cells - computed, cells, progress) as report,
                connected(address, workers, backlog.wants_gpu),
                refreshing(folder),
            ):
                _compute(grid, backlog, store.Writer(folder), workers, report, progress)
        return Run.concluded(folder, computed, archived)


def _settle(grid: Grid, folder: Path, retry_failed: bool) -> tuple[list[Mask], int]:
    """Make `grid` the folder's current grid, and mark each series' missing cells."""
    found = files.names(folder)
    earlier = read_manifest(folder) if FILE_NAME in found else None
    manifest = describe(grid, earlier)
    if earlier is None:
        for name in (files.SCORES, files.ARCHIVE, files.LEADERBOARD):
            if name in found:
                raise InputError(f"{folder} has a '{name}' from elsewhere. Use another folder.")
    else:
        # A new limit may let a cell finish. These go first: the old limits are about to be lost.
        old, new = earlier["limits"], manifest["limits"]
        retried = [status for status, key in _LIMIT_BEHIND.items() if old[key] != new[key]]
        # Copies that a killed merge left can be told only under their own plan.
        replanned = any(earlier.get(k) != manifest.get(k) for k in ("series", "seeds", "own_seeds"))
        if retried or retry_failed or replanned:
            store.retire(folder, store.Plan(earlier), FAILURES if retry_failed else retried)
    files.remove(folder / files.LEADERBOARD)
    write_manifest(folder, manifest)
    plan = store.Plan(manifest)
    stored, archived = store.retire(folder, plan)
    store.restore(folder, plan, stored)
    return plan.missing(stored), archived


def _compute(
    grid: Grid,
    backlog: StockedBacklog,
    writer: store.Writer,
    workers: int | None,
    report: Report,
    shown: bool,
) -> None:
    from .ray_backend.scheduler import Scheduler  # Only now is it safe to import Ray.

    scheduler = Scheduler(backlog, workers, shown)
    computed = failed = 0
    try:
        with closing(scheduler.results()) as results:
            for finished in results:
                for fit, result in finished:
                    for path, content in backlog.shelf.files_of(fit, result):
                        writer.attach(path, content)
                    for index, cell in zip(fit.series, result.cells, strict=True):
                        series = grid.series[index]
                        if isinstance(cell, Failure):
                            slots = grid.tasks[series.task.name].slots(series.dataset)
                            cell = [slot.lacking(*cell) for slot in slots]
                            failed += 1
                        writer.add(series.labels, fit.r, fit.seed, cell)
                        computed += 1
                writer.flush_if_due()
                report(computed, failed, scheduler.cores, scheduler.fitting())
    finally:
        writer.flush()
