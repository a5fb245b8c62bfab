"""The scores of one synthetic table, for a reader who is new to them."""

import json
from collections.abc import Iterator

import pandas as pd

from ..metrics import Metric
from .render import Page
from .scoring import Scorecard

WEAKEST = 3
_TITLES = {
    "fidelity": "Fidelity: does it look like the real table?",
    "privacy": "Privacy: does it give away the patients that it was trained on?",
    "prediction": "Prediction: does a model trained on it work on held-out patients?",
    "own": "Your metrics",
    "sdmetrics": "As SDMetrics defines them, to compare with published tables",
}
_ATTACKS = {
    "membership_auc": "tells who was in the training rows",
    "attribute_inference": "infers the values of training patients",
    "singling_out": "singles out training patients",
    "linkability": "links the parts of training patients' records",
}


def as_json(card: Scorecard) -> str:
    details = {
        m: dict(rows[["part", "value"]].values) for m, rows in card.details.groupby("metric")
    }
    fields = ("scores", "holdout", "reasons", "rows", "ignored")
    return json.dumps({**{key: getattr(card, key) for key in fields}, "details": details}, indent=1)


def summary(card: Scorecard) -> Iterator[str]:
    yield "Rows: " + ", ".join(f"{count:,} {table}" for table, count in card.rows.items()) + "."
    if card.ignored:
        yield f"Not scored, as they identify or order patients: {', '.join(card.ignored)}."
    yield ""
    if (area := card.scores.get("detection_auc")) is not None:
        yield (
            f"- Shown a real and a synthetic row, a classifier picks the synthetic one {area:.0%} "
            "of the time. Guessing gets 50%."
        )
    if (new := card.scores.get("new_rows")) is not None:
        fresh = card.holdout.get("new_rows")
        by_chance = "" if fresh is None else f" So do {1 - fresh:.1%} of the holdout's, by chance."
        yield f"- {1 - new:.1%} of the synthetic rows repeat a training row.{by_chance}"
    attacks = [m for m in card.metrics if m.name in _ATTACKS and card.scores[m.name] is not None]
    working = [m for m in attacks if (card.scores[m.limits[0]] or 0) > (m.ideal or 0)]
    for attack in working:
        yield f"- An attack {_ATTACKS[attack.name]} better than chance: {_shown(card, attack)}."
    if attacks and not working:
        yield f"- None of {len(attacks)} attacks does better than chance. That proves no privacy."
    if (ratio := card.scores.get("utility_ratio")) is not None:
        yield f"- A model trained on it scores {ratio:.0%} of what one trained on real rows does."
    if "holdout" not in card.rows:
        yield "- With --holdout, attacks are run and each score is set beside that of real rows."


def pages(card: Scorecard, details: bool) -> Iterator[Page]:
    control = ["fresh real rows"] if card.holdout else []
    for group, title in _TITLES.items():
        rows, notes = [], dict[str, list[str]]()
        for metric in (metric for metric in card.metrics if metric.group == group):
            if metric.name in card.reasons:
                notes.setdefault(card.reasons[metric.name], []).append(metric.name)
            if card.scores[metric.name] is not None:
                fresh = [_number(card.holdout.get(metric.name))] if control else []
                ideal = "-" if metric.ideal is None else f"{metric.ideal:g}"
                value = _number(card.scores[metric.name])
                rows.append([metric.name, value, *fresh, ideal, metric.summary])
        lines = [
            f"{'No value for ' * (card.scores[names[0]] is None)}{', '.join(names)}: {reason}."
            for reason, names in notes.items()
        ]
        if rows or lines:
            header = ["metric", "synthetic", *control, "ideal", "meaning"]
            yield Page(title, header, rows, "\n".join(lines))
        if group == "fidelity":
            yield from _parts(card.details, details)


def _parts(parts: pd.DataFrame, everything: bool) -> Iterator[Page]:
    for metric, noun, others in (
        ("column_shapes", "columns", ["validity", "missing_rate_gap", "hellinger"]),
        ("pair_trends", "pairs", ["association_difference"]),
    ):
        chosen = parts[parts["metric"].isin([metric, *others])]
        table = chosen.pivot_table("value", "part", "metric")
        if metric in table:
            table = table[[name for name in (metric, *others) if name in table]].sort_values(metric)
            table = table if everything else table.head(WEAKEST)
            rows = [[str(part), *map(_number, values)] for part, values in table.iterrows()]
            title = noun.capitalize() if everything else f"The least faithful {noun}"
            yield Page(title, [noun[:-1], *table.columns.str.replace("_", " ")], rows, labels=1)


def _shown(card: Scorecard, metric: Metric) -> str:
    value, low, high = (_number(card.scores[name]) for name in (metric.name, *metric.limits))
    return f"{metric.name} is {value} (95% interval {low} to {high}; ideal {metric.ideal:g})"


def _number(value: float | None) -> str:
    return "-" if value is None or value != value else f"{value + 0.0:.3f}"
