"""The leaderboard's tables as text, with the notes that a reader needs."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pandas as pd

from ..error_rates import MC_ERROR, MEASURES, RATES
from ..render import Page, interval_text, number_text
from .board import HEADLINE, OVERALL, REPLICATION, Board, column_of
from .contest import GAIN, STANDING
from .flags import INFLATES

Row = dict[Any, Any]

_VARIANT_NOTES = {
    "calibrated": "Intervals count only the real patients.",
    "published": "Intervals count synthetic patients as evidence, which inflates false positives.",
}
_TIE_NOTE = "A rank marked = is shared: a lower one is given only to the clearly beaten."
_BRACKET_NOTE = "Two numbers in brackets are a 95% interval."
_ERROR_NOTE = "One number in brackets is the Monte Carlo error."
_CONTROL_NOTE = "A score that shuffled columns (independent) match is weak evidence."
_UNTESTED = {
    False: "Leaks were not tested{}, so a copier can win: add the quality task.",
    True: "False positives were not tested{}: add a simulated study with no effect.",
}
_STYLES = {"fit_seconds": ".3g", "sample_seconds": ".3g"}
_STYLES |= {"mean_rank": ".1f", "win_rate": ".2f", GAIN: "+.3f", REPLICATION: "+.3f"}


def board_pages(board: Board) -> Iterator[Page]:
    yield overall_page(board)
    yield from task_pages(board)
    yield from flag_pages(board)
    yield from trial_pages(board.trials)
    yield from error_pages(board.error_rates)


def overall_columns(board: Board) -> list[str]:
    usual = [*HEADLINE[:2], REPLICATION, *RATES, *HEADLINE[2:]]
    return _present(
        board.overall, [*STANDING, *(map(column_of, board.metrics) if board.metrics else usual)]
    )


def task_columns(board: Board, rows: pd.DataFrame) -> list[str]:
    event = board.events[rows["task"].iloc[0], rows["variant"].iloc[0]]
    first, *others = map(column_of, event.metrics)
    gain = [GAIN] * (first == "ci_overlap")
    return _present(rows, [first, *gain, *STANDING[1:], *others, *RATES])


def _present(rows: pd.DataFrame, names: list[str]) -> list[str]:
    names = list(dict.fromkeys([*names, "epsilon", "fit_seconds"]))
    return [name for name in names if name in rows and rows[name].notna().any()]


def overall_notes(board: Board) -> list[str]:
    rows, tests = board.overall, board.flags
    notes = ["Each task counts alike, in its default variant."]
    if rows["flags"].any():
        notes.append("Flagged generators rank below the others, and those that copy rank last.")
    own = rows.loc[~rows["control"] & rows["rank"].notna(), "generator"]
    for rates, note in _UNTESTED.items():
        untested = own[~own.isin(tests.loc[(tests["flag"] == INFLATES) == rates, "generator"])]
        if len(untested) and (REPLICATION in rows or not rates):
            notes.append(note.format(f" for {listed(untested)}" * (len(untested) < len(own))))
    return notes + _notes(rows)


def listed(names: pd.Series[str]) -> str:
    more = [f"{len(names) - 5:,} more"] if len(names) > 6 else list(names[5:])
    *first, last = [*names[:5], *more]
    return " and ".join(filter(None, [", ".join(first), last]))


def task_notes(rows: pd.DataFrame) -> list[str]:
    def has(name: str) -> bool:
        return name in rows and bool(rows[name].notna().any())

    notes = [_VARIANT_NOTES.get(rows["variant"].iloc[0].rpartition("-")[2], ""), _CONTROL_NOTE]
    if has("patients_lost"):
        notes.append("Overlap is with the interval of ordinary matching, the real control.")
    if has("detection_auc") or has("utility_ratio"):
        notes.append("Copying patients earns a high rank here: read the flags too.")
    return [*filter(None, notes), *_notes(rows)]


def _notes(rows: pd.DataFrame) -> list[str]:
    notes = [_TIE_NOTE] * bool(rows["shared_rank"].dropna().duplicated().any())
    if "domain_from_data" in rows and rows["domain_from_data"].notna().any():
        notes.append("Epsilon is the most that one fit spent.")
        if names := ", ".join(rows.loc[rows["domain_from_data"] == 1, "generator"]):
            notes.append(f"For {names}, it is conditional on a domain that was read from the data.")
    if rows[["failed", "undefined"]].any(axis=None):
        notes.append("Failed and undefined values count as the worst.")
    if (rows["cells"] < rows["planned"]).any():
        notes.append("The run is unfinished.")
    if (rows["compared"] < rows["planned"]).any():
        shared = rows["compared"].max()
        notes.append(f"Generators are compared on the {shared:,} cells that all ranked ones have.")
    return notes


def overall_page(board: Board) -> Page:
    columns = overall_columns(board)
    return _ranking(OVERALL, board.overall, columns, [*STANDING, REPLICATION], overall_notes(board))


def event_title(task: str, variant: str) -> str:
    return f"{task}, {variant}" if variant else task


def task_tables(board: Board) -> Iterator[tuple[str, pd.DataFrame]]:
    for task, variant in board.events:
        rows = board.tasks[(board.tasks["task"] == task) & (board.tasks["variant"] == variant)]
        yield event_title(task, variant), rows


def task_pages(board: Board) -> Iterator[Page]:
    for title, rows in task_tables(board):
        columns = task_columns(board, rows)
        yield _ranking(title, rows, columns, [*columns[:1], GAIN, *STANDING], task_notes(rows))


def rank_text(row: Row, rows: pd.DataFrame) -> str:
    rank = row["shared_rank"]
    return "-" if pd.isna(rank) else "=" * int((rows["shared_rank"] == rank).sum() > 1) + str(rank)


def cells_text(row: Row) -> str:
    return "{cells}/{planned}".format(**row) if row["cells"] < row["planned"] else str(row["cells"])


def _ranking(
    title: str, rows: pd.DataFrame, columns: list[str], bracketed: list[str], notes: list[str]
) -> Page:
    marks = [name for name in ("flags", "pareto") if name in rows and rows[name].any()]
    counts = ["failed", *(["undefined"] if rows["undefined"].any() else [])]
    body = [
        [
            rank_text(row, rows),
            f"{row['generator']}{' (control)' * row['control']}",
            *({True: "yes", False: ""}.get(row[mark], row[mark]) for mark in marks),
            *(_measure(row, name, name in bracketed) for name in columns),
            cells_text(row),
            *(str(row[count]) for count in counts),
        ]
        for row in rows.to_dict("records")
    ]
    header = [
        name.replace("_", " ") for name in ["rank", "generator", *marks, *columns, "cells", *counts]
    ]
    notes = [*notes, _BRACKET_NOTE, *[_ERROR_NOTE] * ("coverage" in columns)]
    return Page(title, header, body, " ".join(notes), labels=2)


def measured(row: Row, name: str) -> tuple[str, list[str]]:
    """The value, and its Monte Carlo error or its two limits, if it has any."""
    style = _STYLES.get(name, ".3f")
    keys = [name + MC_ERROR] if name + MC_ERROR in row else [f"{name}_low", f"{name}_high"]
    spread = [format(row[key], style) for key in keys if not pd.isna(row.get(key))]
    return number_text(row[name], style), spread


def _measure(row: Row, name: str, interval: bool = True) -> str:
    value, spread = measured(row, name)
    return f"{value} ({', '.join(spread)})" if len(spread) == 1 or (spread and interval) else value


def flag_pages(board: Board, every: bool = False) -> Iterator[Page]:
    """By default, the strongest evidence for each flag."""
    rows = board.flags
    if not every:
        rows = rows[rows["raised"]]
        rows = rows.assign(excess=(rows["value"] - rows["expected"]).abs())
        rows = rows.loc[rows.groupby(["generator", rows["flag"] == INFLATES])["excess"].idxmax()]
    if len(rows) or every:
        header = ["generator", "flag", "dataset", "r", "metric", "value", "expected", "raised"]
        body = [
            [
                *(str(row[name]) for name in header[:5]),
                *(number_text(row[name], ".3f") for name in header[5:7]),
                "yes" if row["raised"] else "no",
            ][: None if every else -1]
            for row in rows.to_dict("records")
        ]
        note = "" if every else "The largest excess behind each flag."
        yield Page("flags", header[: None if every else -1], body, note, labels=1)


def pair_pages(board: Board) -> Iterator[Page]:
    for (task, variant), rows in board.pairs.groupby(["task", "variant"], sort=False):
        body = [
            [
                row["generator"],
                row["opponent"],
                number_text(row["score_difference"], "+.3f"),
                number_text(row["win_rate"], ".2f"),
                number_text(row["p_adjusted"], ".2g"),
                "clear win" if row["clear"] else "tie",
            ]
            for row in rows.to_dict("records")
        ]
        header = ["generator", "opponent", "score difference", "win rate", "adjusted p", "verdict"]
        title = f"pairs: {event_title(str(task), str(variant))}"
        yield Page(title, header, body, "P-values are adjusted by Holm's method.", 2)


def trial_pages(trials: pd.DataFrame) -> Iterator[Page]:
    if len(trials):
        yield Page(
            "full trials",
            ["trial", "patients", "withheld", "effect", "estimate (CI)", "arm x order (CI)"],
            [_trial(row, trials["dataset"]) for row in trials.to_dict("records")],
            "Arm x order: how the effect differs between the first patient recruited and the last.",
            labels=1,
        )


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


def _trial(row: Row, datasets: pd.Series[str]) -> list[str]:
    several = (datasets == row["dataset"]).sum() > 1
    intervals = (
        interval_text([row[name], row[f"{stem}_ci_low"], row[f"{stem}_ci_high"]], row["effect"])
        for name, stem in (("full_estimate", "full"), ("order_interaction", "order_interaction"))
    )
    name = f"{row['dataset']}: {row['analysis']}" if several else row["dataset"]
    return [name, str(row["patients"]), row["withheld"], row["effect"], *intervals]


VIEWS: dict[str, Callable[[Board], Iterable[Page]]] = {
    "tasks": board_pages,
    "overall": lambda board: [overall_page(board)],
    "pairs": pair_pages,
    "flags": lambda board: flag_pages(board, every=True),
    "error_rates": lambda board: error_pages(board.error_rates),
}
