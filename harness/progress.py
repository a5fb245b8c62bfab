"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from .backlog import Backlog

_SECONDS_BETWEEN_LINES = 15.0
_SECONDS_BETWEEN_FRAMES = 0.25

Report = Callable[[int, int, int], None]


@contextmanager
def reporting(backlog: Backlog, done: int, cells: int, shown: bool) -> Iterator[Report]:
    """Gives a function to call with the cells computed and failed so far, and the cores."""
    console = Console(stderr=True, quiet=not shown, highlight=False)
    live = console.is_terminal or console.is_jupyter
    bar = Progress(
        BarColumn(),
        TextColumn("{task.description}"),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (shown and live),
    )
    task = bar.add_task("starting Ray", total=cells, completed=done)
    due = 0.0

    def report(computed: int, failed: int, cores: int) -> None:
        nonlocal due
        if not computed or time.monotonic() < due:
            return
        due = time.monotonic() + (_SECONDS_BETWEEN_FRAMES if live else _SECONDS_BETWEEN_LINES)
        # Cells differ a thousandfold in cost, so their count alone would say little of the time.
        left = timedelta(seconds=round(backlog.core_seconds_left() / cores))
        text = f"{done + computed:,}/{cells:,} cells, {failed:,} failed, about {left} left"
        bar.update(task, completed=done + computed, description=text)
        if not live:
            console.print(text)

    with bar:
        yield report
