"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from ..generators import Context
from .backlog import Backlog, Lane

_SECONDS_BETWEEN_LINES = 15.0
_SECONDS_BETWEEN_FRAMES = 0.25
_MOST_FITS_SHOWN = 2

Report = Callable[[int, int, int, list[tuple[Lane, float]]], None]


@contextmanager
def reporting(backlog: Backlog, done: int, cells: int, shown: bool) -> Iterator[Report]:
    """Gives a function to call with the cells computed and failed so far, the cores, and the
    long fits under way."""
    console = Console(stderr=True, quiet=not shown, highlight=False)
    live = console.is_terminal or console.is_jupyter
    bar = Progress(
        BarColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (shown and live),
    )
    task = bar.add_task("starting Ray", total=cells, completed=done)
    due, announced = 0.0, False

    def report(computed: int, failed: int, cores: int, fitting: list[tuple[Lane, float]]) -> None:
        nonlocal due, announced
        if fitting and not announced:  # The first long fit explains the silence that follows.
            due, announced = 0.0, True
        if not (computed or fitting) or time.monotonic() < due:
            return
        due = time.monotonic() + (_SECONDS_BETWEEN_FRAMES if live else _SECONDS_BETWEEN_LINES)
        # Cells differ a thousandfold in cost, so their count alone would say little of the time.
        left = timedelta(seconds=round(backlog.core_seconds_left() / cores))
        text = f"{done + computed:,}/{cells:,} cells, {failed:,} failed"
        text += f", about {left} left" if computed else ""
        for lane, share in fitting[:_MOST_FITS_SHOWN]:
            text += f"; {lane.orders.generator.name} on {lane.dataset.name} {share:.0%}"
        bar.update(task, completed=done + computed, description=text)
        if not live:
            console.print(text, markup=False, emoji=False, soft_wrap=True)

    with bar:
        yield report


@contextmanager
def fitting_bar(shown: bool, secret: bool = False) -> Iterator[Context]:
    """The context of fits in this process, with a bar if there is a terminal."""
    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, disable=not (shown and console.is_terminal)
    ) as bar:
        task = bar.add_task("fitting", total=1)
        yield Context(progress=lambda share: bar.update(task, completed=share), secret=secret)
