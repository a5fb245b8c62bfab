"""Tables for people and programs. Names from a spec stay text in every format."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..data import InputError

if TYPE_CHECKING:
    from .status import RunStatus

FORMULA = re.compile(r"\s*[=+\-@](?![-+/]*$)")
"""Signs alone, such as the grade ++, make no formula."""
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        # At the start of a row, the line break before it would take these as its arguments.
        **{sign: f"{{{sign}}}" for sign in "[*"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_NUMERIC = re.compile(r"[-+=\d.,/() e]*")


class Page(NamedTuple):
    """One table, as text."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    labels: int = 0
    """If any, a table too wide for the terminal is cut in parts that repeat these columns."""

    def column(self, j: int) -> list[str]:
        return [row[j] for row in self.rows]


def is_numeric(cells: Iterable[str]) -> bool:
    return all(map(_NUMERIC.fullmatch, cells))


def interval_text(values: Sequence[float], effect: str) -> str:
    if math.isnan(values[0]):
        return "-"
    values = [math.exp(min(v, 700)) for v in values] if effect.endswith("ratio") else values
    return "{:.3g} ({:.3g}, {:.3g})".format(*values)


def number_text(value: Any, style: str) -> str:
    return "-" if pd.isna(value) else format(value, style)


def status_line(status: RunStatus) -> str:
    unfinished = "running" if status.running else "stopped; run the same command to resume"
    state = "complete" if status.done == status.cells else unfinished
    return f"{status.done} of {status.cells} cells done, {status.failed} failed ({state})"


def problem_pages(status: RunStatus) -> Iterator[Page]:
    if len(status.problems):
        rows = status.problems.astype(str)
        yield Page("problems", [*rows.columns[:-1], "first reason"], rows.to_numpy().tolist())


def catalogue_page(kind: str, records: list[dict[str, Any]]) -> Page:
    header = [key for key in records[0] if key != "notes"]
    return Page(kind, header, [[_cell(record[key]) for key in header] for record in records])


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {json.dumps(item)}" for key, item in value.items())
    return "" if value is None else str(value)


def as_markdown(page: Page) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |"

    rule = "|" + " --- |" * len(page.header)
    table = "\n".join([line(page.header), rule, *map(line, page.rows)])
    return (
        "\n\n".join(filter(None, [f"### {escaped(page.title)}", table, escaped(page.note)])) + "\n"
    )


def as_latex(page: Page) -> str:
    """A table for the packages booktabs and graphicx."""

    def text(cell: str) -> str:
        return printable(cell).translate(_LATEX)

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    numeric = (is_numeric(page.column(j)) for j in range(len(page.header)))
    caption = ". ".join(filter(None, [page.title[:1].upper() + page.title[1:], page.note]))
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{text(caption)}}}"]
    lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
    lines += [rf"\begin{{tabular}}{{{''.join('lr'[right] for right in numeric)}}}", r"\toprule"]
    lines += [line(page.header), r"\midrule", *map(line, page.rows), r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}}", r"\end{table}", ""])


def save(path: str | os.PathLike[str], text: str) -> None:
    """Write a file that the user named."""
    try:
        Path(path).expanduser().parent.mkdir(parents=True, exist_ok=True)
        Path(path).expanduser().write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}). Name another file.") from None


def as_csv(frame: pd.DataFrame) -> str:
    """As pandas writes it, but with each distinct value spelt once, which is thrice as fast."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(map(_guarded, frame.columns))
    writer.writerows(zip(*(_spelt(series) for _, series in frame.items()), strict=True))
    return text.getvalue()


def _spelt(series: pd.Series[Any]) -> Any:
    if series.dtype == object and pd.api.types.infer_dtype(series) != "string":
        return map(_guarded, series.where(series.notna(), ""))  # Or True would be taken for 1.
    if series.dtype.kind == "f":
        series = series + 0  # Nor may -0.0 stand for every zero.
    codes, distinct = pd.factorize(series)
    values = pd.Series(np.asarray(distinct) if series.dtype == "category" else distinct)
    texts = values.astype(str) if values.dtype.kind in "iufbMm" else map(_guarded, values)
    return np.array([*texts, ""], object)[codes]


def _guarded(value: Any) -> Any:
    """A spreadsheet would run a name such as =A1 as a formula; an apostrophe keeps it text."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(text))


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)
