"""Tables and lines on a terminal, or in a pipe."""

import itertools
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from .render import Page, is_numeric, printable

_UNLIMITED = 1_000
_GAP, _NARROWEST_WRAPPED = "  ", 20


def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, highlight=False)
    if not (sys.stderr if stderr else sys.stdout).isatty():
        console.width = _UNLIMITED  # A pipe gets each row on one line.
    return console


def print_lines(lines: Iterable[str]) -> None:
    console = _console(stderr=False)
    for line in [*lines, ""]:
        console.print(Text(printable(line)))


def print_page(page: Page, stderr: bool = False) -> None:
    """Laid out here, since rich's tables take a second for 500 rows."""
    console = _console(stderr)
    console.print(Text(printable(page.title), style="bold"))
    columns = [_Column.of(name, page.column(j)) for j, name in enumerate(page.header)]
    shown = labels = columns[: page.labels]
    for column in columns[page.labels :]:
        if labels and len(shown) > len(labels) and _width([*shown, column]) > console.width:
            _print_columns(console, shown)
            shown = labels
        shown = [*shown, column]
    _print_columns(console, shown)
    for line in filter(None, page.note.split("\n")):
        console.print(Text(printable(line), style="dim"))
    console.print()


class _Column(NamedTuple):
    heading: list[str]
    cells: list[str]
    numeric: bool
    width: int

    @classmethod
    def of(cls, name: str, cells: list[str]) -> _Column:
        name, cells, numeric = printable(name), [*map(printable, cells)], is_numeric(cells)
        width = max(map(cell_len, cells), default=0)
        heading = name.split() if numeric and len(name) > width and "(" not in name else [name]
        return cls(heading, cells, numeric, max([width, *map(cell_len, heading)]))

    def lines(self, cell: str) -> list[str]:
        return [cell] if cell_len(cell) <= self.width else textwrap.wrap(cell, self.width)

    def padded(self, text: str) -> str:
        spaces = " " * (self.width - cell_len(text))
        return spaces + text if self.numeric else text + spaces


def _width(columns: list[_Column]) -> int:
    return sum(column.width + len(_GAP) for column in columns) - len(_GAP)


def _print_columns(console: Console, columns: list[_Column]) -> None:
    def joined(stacks: Iterable[Sequence[str]]) -> Iterator[str]:
        for texts in itertools.zip_longest(*stacks, fillvalue=""):
            yield _GAP.join(map(_Column.padded, columns, texts, strict=True)).rstrip()

    columns = [*columns]
    while _width(columns) > console.width:  # The widest gives way, and its text is wrapped.
        j, widest = max(enumerate(columns), key=lambda item: item[1].width)
        if widest.width <= _NARROWEST_WRAPPED:
            break
        columns[j] = widest._replace(width=widest.width - 1)
    headings = [*joined(column.heading[::-1] for column in columns)][::-1]
    console.out("\n".join(headings), style="bold", highlight=False)
    rows = zip(*(map(column.lines, column.cells) for column in columns), strict=True)
    rule = "-" if console.options.ascii_only else "\N{BOX DRAWINGS LIGHT HORIZONTAL}"
    lines = [rule * _width(columns), *(line for row in rows for line in joined(row))]
    print(*lines, sep="\n", file=console.file)
