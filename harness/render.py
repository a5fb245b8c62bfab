"""Tables for people and programs. Names from a spec stay text in every format."""

import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .error_rates import MC_ERROR, MEASURES
from .status import RunStatus

_VARIANT_NOTES = {
    "calibrated": "Intervals count only the real patients.",
    "published": "Intervals count synthetic patients as evidence, which inflates false positives.",
}
_MATCHING_NOTE = "Overlap is with the interval of ordinary matching, which is the `real` control."
_CONDITIONAL_NOTE = "For {}, it is conditional on a domain that was read from the data."
_ERROR_NOTE = "In brackets: the Monte Carlo error."
_CONTROL_NOTE = "A score that shuffled columns (independent) match is weak evidence."
_LABELS = ["task", "variant", "rank", "generator", "control"]
_COUNTS = ["fit_seconds", "planned", "cells", "failed", "undefined", "domain_from_data"]
_UNLIMITED = 1_000
_LONGEST_UNBROKEN = 32
FORMULA = re.compile(r"\s*[=+\-@](?![-+/]*$)")
"""Signs alone, such as the grade ++, make no formula."""
_NUMERIC = re.compile(r"[-+\d.,/() e]*")


class Page(NamedTuple):
    """One table, as text."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    labels: int = 0
    """If any, a table too wide for the terminal is cut in parts that repeat these columns."""


def leaderboard_pages(
    board: pd.DataFrame, trials: pd.DataFrame, errors: pd.DataFrame
) -> Iterator[Page]:
    for (task, variant), rows in board.groupby(["task", "variant"], sort=False):
        metrics = [c for c in rows.columns if c not in _LABELS + _COUNTS and rows[c].notna().any()]
        metrics = [metric for metric in metrics if not metric.endswith(MC_ERROR)]
        counts = ["failed", *(["undefined"] if rows["undefined"].any() else [])]
        header = ["rank", "generator", *metrics, "fit_seconds", "cells", *counts]
        body = [
            [
                _number(row["rank"], ".0f"),
                f"{row['generator']}{' (control)' * row['control']}",
                *(_measure(row, metric) for metric in [*metrics, "fit_seconds"]),
                f"{row['cells']}" + f"/{row['planned']}" * (row["cells"] < row["planned"]),
                *(str(row[count]) for count in counts),
            ]
            for row in rows.to_dict("records")
        ]
        notes = [_VARIANT_NOTES.get(str(variant).rpartition("-")[2], ""), _CONTROL_NOTE]
        notes += [_MATCHING_NOTE] * ("patients_lost" in metrics)
        notes += [_ERROR_NOTE] * ("coverage" in metrics)
        if metrics[:1] in (["detection_auc"], ["utility_ratio"]):
            notes.append("Copying patients earns a high rank: read the privacy scores too.")
        if "epsilon" in metrics:
            conditional = rows.loc[rows["domain_from_data"] == 1, "generator"]
            notes.append("Epsilon is the most that one fit spent.")
            notes += [_CONDITIONAL_NOTE.format(", ".join(conditional))] * bool(len(conditional))
        if rows[counts].any(axis=None):
            notes.append("Failed and undefined values count as the worst.")
        if (rows["cells"] < rows["planned"]).any():
            notes.append("The run is unfinished, so the means cover different cells.")
        title = f"{task}, {variant}" if variant else str(task)
        yield Page(
            title,
            [name.replace("_", " ") for name in header],
            body,
            " ".join(notes).strip(),
            labels=2,
        )
    if len(trials):
        yield Page(
            "full trials",
            ["trial", "patients", "withheld", "effect", "estimate (CI)", "arm x order (CI)"],
            [_trial(row, trials["dataset"]) for row in trials.to_dict("records")],
            "Arm x order: how the effect differs between the first patient recruited and the last.",
            labels=1,
        )
    yield from error_pages(errors)


def error_pages(errors: pd.DataFrame) -> Iterator[Page]:
    for (task, dataset), rows in errors.groupby(["task", "dataset"], sort=False):
        labels = ["variant", "generator", *(["r"] if rows["r"].any() else [])]
        measures = [measure for measure in MEASURES if rows[measure].notna().any()]
        counts = ["studies", *(["lacking"] if rows["lacking"].any() else [])]
        variants = pd.factorize(rows["variant"])[0]
        body = [
            [
                *(str(row[label]) for label in labels),
                *(_measure(row, measure) for measure in measures),
                *(str(row[count]) for count in counts),
            ]
            for row in rows.iloc[variants.argsort(kind="stable")].to_dict("records")
        ]
        header = [name.replace("_", " ") for name in [*labels, *measures, *counts]]
        note = _ERROR_NOTE + " A study that lacks an estimate counts as wrong." * (len(counts) > 1)
        yield Page(f"{task} against the truth of {dataset}", header, body, note, len(labels))


def _measure(row: dict[Any, Any], name: str) -> str:
    error = row.get(name + MC_ERROR)
    return _number(row[name], ".3f") + ("" if pd.isna(error) else f" ({error:.3f})")


def _trial(row: dict[Any, Any], datasets: "pd.Series[str]") -> list[str]:
    several = (datasets == row["dataset"]).sum() > 1
    intervals = (
        interval_text([row[name], row[f"{stem}_ci_low"], row[f"{stem}_ci_high"]], row["effect"])
        for name, stem in (("full_estimate", "full"), ("order_interaction", "order_interaction"))
    )
    name = f"{row['dataset']}: {row['analysis']}" if several else row["dataset"]
    return [name, str(row["patients"]), row["withheld"], row["effect"], *intervals]


def interval_text(values: Sequence[float], effect: str) -> str:
    if math.isnan(values[0]):
        return "-"
    values = [math.exp(min(v, 700)) for v in values] if effect.endswith("ratio") else values
    return "{:.3g} ({:.3g}, {:.3g})".format(*values)


def _number(value: Any, style: str) -> str:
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


def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, highlight=False)
    if not (sys.stderr if stderr else sys.stdout).isatty():
        console.width = _UNLIMITED  # A pipe gets each row on one line.
    return console


def print_lines(lines: Iterable[str]) -> None:
    console = _console(stderr=False)
    for line in [*lines, ""]:
        console.print(Text(_printable(line)))


def print_page(page: Page, stderr: bool = False) -> None:
    console = _console(stderr)
    console.print(Text(_printable(page.title), style="bold"))
    labels = list(range(page.labels))
    shown, roomy = labels, console.options.update_width(_UNLIMITED)
    for j in range(page.labels, len(page.header)):
        needed = console.measure(_table(page, [*shown, j]), options=roomy).maximum
        if labels and shown != labels and needed > console.width:
            console.print(_table(page, shown))
            shown = labels
        shown = [*shown, j]
    console.print(_table(page, shown))
    for line in filter(None, page.note.split("\n")):
        console.print(Text(_printable(line), style="dim"))
    console.print()


def _table(page: Page, columns: list[int]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for j in columns:
        name, cells = page.header[j], [row[j] for row in page.rows]
        numeric = all(map(_NUMERIC.fullmatch, cells))
        heading = name.replace(" ", "\n") if numeric and "(" not in name else name
        table.add_column(
            Text(heading),
            justify="right" if numeric else "left",
            overflow="fold",
            no_wrap=all(len(cell) <= _LONGEST_UNBROKEN for cell in cells),
        )
    for row in page.rows:
        table.add_row(*(Text(_printable(row[j])) for j in columns))
    return table


def as_markdown(page: Page) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_escaped, cells))} |"

    rule = "|" + " --- |" * len(page.header)
    table = "\n".join([line(page.header), rule, *map(line, page.rows)])
    return "\n\n".join(filter(None, [f"### {_escaped(page.title)}", table, page.note])) + "\n"


def as_csv(frame: pd.DataFrame) -> str:
    """A spreadsheet would run a name such as =A1 as a formula; an apostrophe keeps it text."""

    def guarded(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value

    text = frame.select_dtypes(exclude=["number", "bool", "datetime"]).columns
    frame = frame.copy(deep=False)
    for name in text:
        frame[name] = frame[name].astype(object).map(guarded)
    return frame.rename(columns=guarded).to_csv(index=False, lineterminator="\n")


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _printable(text))


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
