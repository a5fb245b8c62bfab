"""CSV and Parquet files as DataFrames. A CSV file comes back as text; `cleaning` types it."""

import csv
import io
import itertools
import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from .cleaning import MISSING_AMONG_NUMBERS
from .errors import InputError, suggest
from .urls import Url

MAX_FILE_BYTES = 4_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
SEPARATORS = ("\t", ";", "|", ",")
_LINES_INSPECTED = 200
_LONGEST_LINE = 1_000_000
_NUMBER = re.compile(r"[-+]?\d[\d.,/-]*")


def read_table(path: Path | Url, encoding: str = "utf-8-sig") -> pd.DataFrame:
    """Read a `.parquet` file, or delimited text under any other name."""
    if isinstance(path, Path) and not path.exists():
        near = suggest(path.name, (file.name for file in path.parent.glob(f"*{path.suffix}")))
        raise InputError(f"there is no file {path}. {near}")
    try:
        size, folder = path.looked_up() if isinstance(path, Url) else _looked_up(path)
        if size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over {MAX_FILE_BYTES:,} bytes. Use a sample of it.")
        if is_parquet(path):
            return _read_folder(path) if folder else _read_parquet(path)
        return _read_text(path, encoding)
    except (UnicodeError, LookupError):
        raise InputError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8 CSV or as "
            "Parquet, or name its `encoding` (such as cp1252)."
        ) from None
    except (pa.ArrowException, csv.Error):
        raise InputError(f"{path} is damaged or is no CSV or Parquet file. Save it anew.") from None
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror or error}).") from None


def is_parquet(path: Path | Url) -> bool:
    return path.suffix.lower() in {".parquet", ".parq", ".pq"}


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(
            f"the table has {rows:,} rows and {columns:,} columns; the limits are "
            f"{MAX_ROWS:,} and {MAX_COLUMNS:,}. Use a part of it."
        )


def _looked_up(path: Path) -> tuple[int, bool]:
    return path.stat().st_size, path.is_dir()


def _read_parquet(path: Path | Url) -> pd.DataFrame:
    source = io.BytesIO(path.read_bytes()) if isinstance(path, Url) else path
    metadata = pyarrow.parquet.read_metadata(source)
    check_size(metadata.num_rows, metadata.num_columns)
    return pd.read_parquet(source)


def _read_folder(path: Path | Url) -> pd.DataFrame:
    if isinstance(path, Path):
        return pd.read_parquet(path)
    with path.opened() as (system, there):
        return pd.read_parquet(there, filesystem=system)


def _read_text(path: Path | Url, encoding: str) -> pd.DataFrame:
    text = io.StringIO(path.read_bytes().decode(encoding), newline=None)
    head = list(itertools.islice(iter(lambda: text.readline(_LONGEST_LINE), ""), _LINES_INSPECTED))
    separator, header, skipped = _layout(head, path)
    check_size(0, len(header))
    ragged: list[Any] = []

    def on_ragged_row(row: Any) -> str:
        if not row.text.strip(f' "{separator}'):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(position) for position in range(len(header))]
    text.seek(sum(map(len, head[:skipped])))
    # An unclosed quote takes in the rest of the file without a word, and this last row with it.
    end = "\n" + separator.join(['""'] * len(names))
    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO((text.read() + end).encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise InputError(
            f"row {ragged[0].number} below the header of {path} has {ragged[0].actual_columns} "
            f"fields where the header has {len(header)}. Remove notes from the table, and quote "
            "values that hold the separator."
        ) from None
    frame: pd.DataFrame = table.to_pandas(types_mapper=pd.ArrowDtype)
    if any(frame.iloc[-1]):
        raise InputError(f"row {len(frame)} below the header of {path} opens a quote. Close it.")
    return frame.iloc[:-1].set_axis(header, axis=1)


def _layout(lines: list[str], path: Path | Url) -> tuple[str, list[str], int]:
    """The separator, the header, and the number of lines down to the header's last."""
    candidates = []
    for separator in SEPARATORS:
        reader = csv.reader(lines, delimiter=separator)
        rows = [(row, reader.line_num) for row in reader if "".join(row).strip()]
        if not rows:
            raise InputError(f"{path} is empty. Give a table with a header row.")
        width, agreeing = max(
            Counter(len(row) for row, _ in rows).items(), key=lambda item: item[::-1]
        )
        filled = [sum(bool(cell.strip()) for cell in row) for row, _ in rows]
        # A title fills few cells of its line, even where a spreadsheet pads it with separators.
        full = [row for row, n in zip(rows, filled, strict=True) if 2 * n > max(filled)]
        header, line = next((row for row in full if len(row[0]) == width), full[0])
        below = [row for row, at in rows if at > line and len(row) == len(header) and row != header]
        candidates.append(((width > 1, agreeing), separator, header, line, below))
    _, separator, header, line, below = max(candidates, key=lambda candidate: candidate[0])
    if _is_a_record(header, below):  # Its values would be shown and stored as names.
        raise InputError(
            f"line {line} of {path} should be the header but looks like the rows below it. "
            "Start the table with a row that has a name for every column."
        )
    return separator, header, line


def _is_a_record(header: list[str], rows: list[list[str]]) -> bool:
    def numeric(cell: str) -> bool:
        return bool(_NUMBER.fullmatch(cell.strip()))

    columns = [*zip(header, zip(*rows, strict=True), strict=False)]
    numbers = sum(map(numeric, header))
    recurring = sum(bool(name) and name in cells for name, cells in columns)
    named_numbers = any(
        name.strip().lower() not in MISSING_AMONG_NUMBERS
        and not numeric(name)
        and 2 * sum(map(numeric, cells)) > len(cells)
        for name, cells in columns
    )
    like_the_rest = numbers or 2 * recurring > len(header)
    return 2 * numbers >= len(header) or bool(like_the_rest and not named_numbers)
