"""CSV and TSV files. Every column comes back as text, which `cleaning` types."""

import csv
import io
import itertools
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from .errors import InputError
from .layout import LINES_INSPECTED, Line, check_header, find_header, usual_width, without_footer
from .limits import check_size
from .urls import Url

SEPARATORS = ("\t", ";", "|", ",")
_LONGEST_LINE = 1_000_000


def read_delimited(path: Path | Url, encoding: str) -> pd.DataFrame:
    text = io.StringIO(path.read_bytes().decode(encoding), newline=None)
    head = list(itertools.islice(iter(lambda: text.readline(_LONGEST_LINE), ""), LINES_INSPECTED))
    separator, (header, skipped) = _layout(head, path)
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
    return without_footer(frame.iloc[:-1].set_axis(header, axis=1))


def _layout(head: list[str], path: Path | Url) -> tuple[str, Line]:
    """The separator, and the header with the number of its last line."""
    candidates = []
    for separator in SEPARATORS:
        reader = csv.reader(head, delimiter=separator)
        lines = [Line(row, reader.line_num) for row in reader if "".join(row).strip()]
        if not lines:
            raise InputError(f"{path} is empty. Give a table with a header row.")
        width, agreeing = usual_width(lines)
        candidates.append(((width > 1, agreeing), separator, lines))
    _, separator, lines = max(candidates, key=lambda candidate: candidate[0])
    header = find_header(lines)
    check_header(header, lines, path)
    return separator, header
