"""Where the table is among the rows of a text file or a sheet: below titles, above totals."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .cleaning import MISSING_AMONG_NUMBERS
from .errors import InputError

LINES_INSPECTED = 200
_NUMBER = re.compile(r"[-+]?\d[\d.,/-]*")
_TOTAL = re.compile(r"((grand )?totals?|sum|mean|average|median|summe|gesamt|totale)\W*", re.I)
_FEWEST_ABOVE_TOTALS = 10


class Line(NamedTuple):
    cells: list[str]
    number: int

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def usual_width(lines: list[Line]) -> tuple[int, int]:
    """The commonest number of cells, and how many lines have it."""
    return max(Counter(len(line.cells) for line in lines).items(), key=lambda item: item[::-1])


def find_header(lines: list[Line]) -> Line:
    """A title fills few cells of its line, even where a spreadsheet pads it with separators."""
    most, width = max(line.filled for line in lines), usual_width(lines)[0]
    full = [line for line in lines if 2 * line.filled > most]
    return next((line for line in full if len(line.cells) == width), full[0])


def check_header(header: Line, lines: list[Line], source: object) -> None:
    """Refuse a patient's row, whose values would be shown and stored as names."""
    names = header.cells
    below = [
        cells
        for cells, number in lines
        if number > header.number and len(cells) == len(names) and cells != names
    ]
    columns = [*zip(names, zip(*below, strict=True), strict=False)]
    numbers = sum(map(_numeric, names))
    recurring = sum(bool(name) and name in cells for name, cells in columns)
    named_numbers = any(
        name.strip().lower() not in MISSING_AMONG_NUMBERS
        and not _numeric(name)
        and 2 * sum(map(_numeric, cells)) > len(cells)
        for name, cells in columns
    )
    like_the_rest = numbers or 2 * recurring > len(names)
    if 2 * numbers >= len(names) or (like_the_rest and not named_numbers):
        raise InputError(
            f"line {header.number} of {source} should be the header but looks like the rows below "
            "it. Start the table with a row that has a name for every column."
        )


def without_footer(frame: pd.DataFrame) -> pd.DataFrame:
    """Totals and notes at the end would count as patients. Their first cell is like no other."""
    first = next((j for j, name in enumerate(frame.columns) if name.strip()), 0)
    column, footer = frame.iloc[:, first], []
    for row in np.flatnonzero(column.notna() & (column != ""))[::-1][:LINES_INSPECTED]:
        label, *rest = map(_text, frame.iloc[row, first:])
        note = " " in label and not label[0].isdigit() and len(rest) > 1 and not any(rest)
        figures = all(_numeric(cell.strip("$€£¥% ")) for cell in rest if cell)
        totals = _TOTAL.fullmatch(label) and figures and row >= _FEWEST_ABOVE_TOTALS
        if not (note or totals) or (column == column.iloc[row]).sum() > 1:
            break
        footer.append(row)
    return frame.drop(index=frame.index[footer]) if footer else frame


def _numeric(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) else str(cell).strip()
