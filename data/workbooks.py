"""One sheet of a workbook. Formulas are never run: a cell has the value that was saved with it."""

import io
import itertools
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from .errors import InputError, suggest
from .layout import LINES_INSPECTED, Line, check_header, find_header, without_footer
from .levels import find_levels
from .limits import check_size
from .urls import Url

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls"}
MAX_UNPACKED_BYTES = 2_000_000_000
_LONGEST_NOTE = 20
"""A sheet of one column, and at most so many rows, is taken for notes on the others."""


def read_sheet(path: Path | Url, name: str | None, decimal: str | None) -> pd.DataFrame:
    """A column of numbers alone comes typed. Any other is text, as in a CSV file."""
    sheet = _load(path, name)
    check_size(sheet.height, sheet.width)
    top, left = sheet.start or (0, 0)
    cells = np.array(sheet.to_python(preserve_errors=True, empty_as_none=True), dtype=object)
    texts = (Line([*map(_text, row)], number) for number, row in enumerate(cells, top + 1))
    lines = [*itertools.islice((line for line in texts if line.filled), LINES_INSPECTED)]
    if not lines:
        raise InputError(f"{path} is empty. Give a table with a header row.")
    start = end = find_header(lines).number - 1
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        # Merged down over several rows, a cell belongs to each, and a header ends with it.
        if 0 <= first - top < sheet.height and 0 <= column - left < sheet.width:
            cells[first - top : last - top + 1, column - left] = cells[first - top, column - left]
            end = max(end, min(last, top + sheet.height - 1)) if first == start else end
    header = Line([*map(_text, cells[end - top])], end + 1)
    check_header(header, lines, path)
    rows = cells[end - top + 1 :]
    rows = rows[np.not_equal(rows, None).any(axis=1)]  # type: ignore[call-overload]
    columns = {j: _column(column, decimal) for j, column in enumerate(rows.T)}
    return without_footer(pd.DataFrame(columns).set_axis(header.cells, axis=1))


def _load(path: Path | Url, name: str | None) -> CalamineSheet:
    content = io.BytesIO(path.read_bytes())
    try:
        if zipfile.is_zipfile(content):
            size = sum(part.file_size for part in zipfile.ZipFile(content).infolist())
            if size > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Save its table as CSV."
                )
        content.seek(0)
        return _chosen(CalamineWorkbook.from_filelike(content), name, path)
    except PasswordError:
        raise InputError(f"{path} has a password. Save a copy without one.") from None
    except (CalamineError, zipfile.BadZipFile) as error:
        if "limit exceeded" in str(error):
            raise InputError(
                f"a sheet of {path} spans too many cells. Clear any that lie far from the table."
            ) from None
        raise InputError(
            f"{path} is damaged or is no workbook. Save it anew or, if it is text, as .csv."
        ) from None


def _chosen(book: CalamineWorkbook, name: str | None, path: Path | Url) -> CalamineSheet:
    if name is not None:
        if (found := find_levels(book.sheet_names, [name])[0]) is None:
            raise InputError(f"{path} has no sheet '{name}'. {suggest(name, book.sheet_names)}")
        return book.get_sheet_by_name(found, load_merged_cells=True)
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    tables: list[CalamineSheet] = []
    notes: list[CalamineSheet] = []
    for sheet in (book.get_sheet_by_name(name, load_merged_cells=True) for name in shown):
        if sheet.height:
            (tables if sheet.width > 1 or sheet.height > _LONGEST_NOTE else notes).append(sheet)
        if len(tables) > 1:
            break
    if len(used := tables or notes) > 1:
        raise InputError(
            f"which sheet of {path} holds the table? Say `sheet: ...`. {suggest('', shown)}"
        )
    return used[0] if used else book.get_sheet_by_index(0, load_merged_cells=True)


def _column(cells: Any, decimal: str | None) -> pd.Series[Any]:
    if {*map(type, cells)} <= {int, float, type(None)}:
        return pd.Series(cells.astype(float))
    return pd.Series([_text(cell, decimal) for cell in cells], dtype="string[pyarrow]")


def _text(cell: Any, decimal: str | None = None) -> str:
    """A number takes the card's decimal mark, under which the text around it will be read."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(cell, CellError):
        return cell.value
    return "" if cell is None else str(cell)
