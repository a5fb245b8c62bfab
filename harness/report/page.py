"""One HTML file that opens offline, and holds no patient rows."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from .. import files, html, render
from ..ranking import Board, pages
from ..ranking.flags import GRADES
from ..recipes import CONTROLS
from ..results import Folder
from ..status import summarise
from .figures import Figures
from .provenance import provenance_pages, without_paths
from .words import label, meaning

FILE_NAME = "report.html"
MOST_ROWS, MOST_TABLES = 100, 24
"""With the limits on figures, these keep the file small whatever the grid."""


class Cell(NamedTuple):
    text: str
    aside: str = ""
    order: float | None = None


class Ranking(NamedTuple):
    title: str
    columns: list[str]
    rows: list[tuple[dict[Any, Any], list[Cell]]]
    notes: list[str]
    default: bool = True


def report(
    folder: Folder, *others: Folder, out: str | os.PathLike[str] | None = None, **filters: Any
) -> str:
    """Write the report of one or more runs, by default into the first, and say where.

    `filters` are those of `leaderboard`.
    """
    text = as_html(Board.read([folder, *others], **filters))
    if out is not None:
        render.save(out, text)
        return os.fspath(out)
    path = files.results_folder(folder) / FILE_NAME
    with files.replacing(path) as file:
        file.write(text.encode())
    return str(path)


def as_html(board: Board) -> str:
    results, figures = board.results, Figures(board)
    status = summarise(results, running=False)
    overall = _ranking(
        "Overall", board.overall, pages.overall_columns(board), pages.overall_notes(board)
    )
    tasks = list(_task_rankings(board))[:MOST_TABLES]
    shown = dict.fromkeys(["rank", *(name for t in [overall, *tasks] for name in t.columns)])
    tables = {
        "flags": pages.flag_pages(board),
        "trials": pages.trial_pages(board.trials),
        "problems": map(without_paths, render.problem_pages(status)),
        "provenance": provenance_pages(results.manifest),
    }
    return html.render(
        "report.html",
        status=status,
        counts={name: results.lines[name].nunique() for name in ("generator", "dataset", "task")},
        seeds=len(results.seeds),
        uneven=not results.planned.all(),
        verdict=list(_verdict(board.overall)),
        overall=overall,
        tasks=tasks,
        label=label,
        meanings={name: meaning(name) for name in shown},
        styles=figures.styles,
        omitted=figures.omitted,
        figures=[
            (f, [(t, html.figure(draw, html.PANEL)) for t, draw in f.panels]) for f in figures
        ],
        **{name: [*map(_first_rows, found)] for name, found in tables.items()},
    )


def _task_rankings(board: Board) -> Iterator[Ranking]:
    defaults = {(event.panel.task, event.variant) for event in board.defaults}
    for (title, rows), key in zip(pages.task_tables(board), board.events, strict=True):
        ranking = _ranking(title, rows, pages.task_columns(board, rows), pages.task_notes(rows))
        yield ranking._replace(default=key in defaults)


def _ranking(title: str, rows: pd.DataFrame, columns: list[str], notes: list[str]) -> Ranking:
    counts = ["cells", *(name for name in ("failed", "undefined") if rows[name].any())]
    body = []
    for row in rows[:MOST_ROWS].to_dict("records"):
        cells = [_cell(row, name) for name in columns]
        cells += [Cell(pages.cells_text(row), order=row["cells"])]
        cells += [Cell(str(row[name]), order=row[name]) for name in counts[1:]]
        flags = [flag for flag in GRADES if flag in row["flags"]]
        body.append((row | {"place": pages.rank_text(row, rows), "flags": flags}, cells))
    if len(rows) > MOST_ROWS:
        notes = [f"The first {MOST_ROWS} of {len(rows):,} generators.", *notes]
    return Ranking(title, [*columns, *counts], body, notes)


def _cell(row: dict[Any, Any], name: str) -> Cell:
    value, spread = pages.measured(row, name)
    between = " to " if any(limit[0] in "+-" for limit in spread) else "\N{EN DASH}"
    aside = f"± {spread[0]}" if len(spread) == 1 else between.join(spread)
    order = None if pd.isna(row[name]) else float(f"{row[name]:.6g}")
    return Cell(value, "" if spread == [value] * 2 else aside, order)


def _first_rows(page: render.Page) -> render.Page:
    if len(page.rows) <= MOST_ROWS:
        return page
    note = f"The first {MOST_ROWS} of {len(page.rows):,} rows. {page.note}"
    return page._replace(rows=page.rows[:MOST_ROWS], note=note)


def _verdict(overall: pd.DataFrame) -> Iterator[str]:
    own = overall[~overall["control"]].dropna(subset="rank")
    clean = own[(own["flags"] == "") & (own["failed"] < own["cells"])]
    if len(own) > 1 and len(clean):
        best = clean["generator"][clean["shared_rank"] == clean["shared_rank"].min()]
        among = "Of the generators with no flag" if own["flags"].any() else "Of the generators"
        verb = "ranks first" if len(best) == 1 else "share the first rank"
        yield f"{among}, {pages.listed(best)} {verb}."
        if (overall.loc[overall["generator"] == CONTROLS[1], "rank"] <= clean["rank"].min()).any():
            yield "Shuffled columns do no worse."
    for flag in GRADES:
        if len(names := own["generator"][own["flags"].str.contains(flag)]):
            yield f"The flag \u201c{flag}\u201d is on {pages.listed(names)}."
