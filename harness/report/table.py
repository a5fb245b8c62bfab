"""The HTML form of `score`. Its figures show groups of patients, and never one."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...data import Column, Floats, Kind
from ...metrics import Comparison
from ...metrics.pairs import Pairs
from .. import html, scorecard
from ..html.axes import BLUE, GREY, label_rows, shortened
from ..scoring import Scorecard

FEWEST = 5
"""No bar or label stands for fewer real rows."""
MOST_COLUMNS, MOST_LEVELS, MOST_MAPPED = 60, 10, 40
_REAL = {"color": GREY, "alpha": 0.45, "linewidth": 0}

Draw = Callable[[Any], None]


def as_html(card: Scorecard, tables: Comparison) -> str:
    shapes = card.details.query("metric == 'column_shapes'").set_index("part")["value"]
    columns = list(enumerate(tables.schema.modelled))
    if len(columns) > MOST_COLUMNS:
        columns.sort(key=lambda item: shapes.get(item[1].name, 1))
    distributions = []
    for j, column in columns[:MOST_COLUMNS]:
        real, synthetic = tables.real.values[:, j], tables.synthetic.values[:, j]
        draw = (_levels if column.discrete else _numbers)(column, real, synthetic)
        gaps = [np.isnan(values).mean() for values in (real, synthetic)]
        title = column.name + " (missing: {:.0%} real, {:.0%} synthetic)".format(*gaps) * any(gaps)
        distributions.append((title, draw and html.figure(draw, (html.PANEL[0], 1.9))))
    return html.render(
        "score.html",
        summary=[line.removeprefix("- ") for line in scorecard.summary(card) if line],
        pages=list(scorecard.pages(card, details=False)),
        distributions=distributions,
        omitted=max(len(columns) - MOST_COLUMNS, 0),
        maps=[(title, html.figure(draw, html.PANEL)) for title, draw in _maps(tables)],
        fewest=FEWEST,
    )


def _levels(column: Column, real: Floats, synthetic: Floats) -> Draw | None:
    present = [values[~np.isnan(values)].astype(int) for values in (real, synthetic)]
    counts = np.bincount(present[0], minlength=1)
    common = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    common = np.sort(common[counts[common] >= FEWEST])
    if 0 < len(present[0]) - counts[common].sum() < FEWEST and len(common):
        common = np.delete(common, counts[common].argmin())  # Or the rest would be too few.
    if not len(common):
        return None
    shares = np.array(
        [(codes[:, None] == common).sum(axis=0) / max(len(codes), 1) for codes in present]
    )
    names = [shortened(str(column.levels[code])) for code in common]
    if (
        rest := [len(codes) and 1 - own.sum() for codes, own in zip(present, shares, strict=True)]
    ) and max(rest) > 1e-9:
        shares, names = np.column_stack([shares, rest]), [*names, "all others"]

    def draw(axes: Any) -> None:
        rows = np.arange(len(names))
        axes.barh(rows, shares[0], 0.75, **_REAL)
        axes.barh(rows, shares[1], 0.3, color=BLUE)
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
        label_rows(axes, names, 0.24, margin=0.4)

    return draw


def _numbers(column: Column, real: Floats, synthetic: Floats) -> Draw | None:
    """Round edges, and tails that are pooled, keep patients' own values out of the file."""
    from matplotlib.ticker import MaxNLocator

    real, synthetic = (values[~np.isnan(values)] for values in (real, synthetic))
    if len(real) < 2 * FEWEST:
        return None
    trimmed = max(FEWEST - 1, len(real) // 200)
    low, high = np.sort(real)[[trimmed, -1 - trimmed]]
    whole = column.kind is Kind.INTEGER
    bins = int(np.clip(len(real) // 20, 4, 20))
    ticks = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole).tick_values(
        low, high + (whole or low == high)
    )
    edges = _joined(np.asarray(ticks) - 0.5 * whole, real)
    dated = column.kind is Kind.DATE

    def draw(axes: Any) -> None:
        for values, style in (
            (real, {**_REAL, "fill": True}),
            (synthetic, {"color": BLUE, "linewidth": 1.4}),
        ):
            axes.stairs(
                _counts(values, edges) / max(len(values), 1) / np.diff(edges), edges, **style
            )
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        axes.locator_params(axis="x", nbins=3 if dated else 5, integer=whole)
        if dated:
            axes.xaxis.set_major_formatter(lambda days, _: str(np.datetime64(int(days), "D")))

    return draw


def _counts(values: Floats, edges: Floats) -> Floats:
    return np.histogram(np.clip(values, edges[0], edges[-1]), edges)[0].astype(float)


def _joined(edges: Floats, real: Floats) -> Floats:
    """With each bin of too few rows joined to its neighbour."""
    while len(edges) > 2 and len(
        few := np.flatnonzero(((n := _counts(real, edges)) > 0) & (n < FEWEST))
    ):
        edges = np.delete(edges, min(few[0] + 1, len(edges) - 2))
    return edges


def _maps(tables: Comparison) -> Iterator[tuple[str, Draw]]:
    names = [column.name for column in tables.schema.modelled]
    if len(names) < 2 or len(tables.real) < 2 * FEWEST:
        return
    pairs, maps = tables.once(Pairs), np.zeros((2, len(names), len(names)))
    for whole, strengths in zip(maps, pairs.associations(pairs.pearson), strict=True):
        whole[pairs.first, pairs.second] = whole[pairs.second, pairs.first] = strengths
    real, synthetic = (pd.DataFrame(whole, names, names) for whole in maps)
    worst = (real - synthetic).abs().max().nlargest(MOST_MAPPED).index
    kept = [name for name in names if name in worst]
    for title, table in (
        ("Real", real),
        ("Synthetic", synthetic),
        ("Synthetic less real", synthetic - real),
    ):
        yield title, partial(_association_map, table.loc[kept, kept])


def _association_map(table: pd.DataFrame, axes: Any) -> None:
    values = np.where(np.eye(len(table), dtype=bool), np.nan, table)
    image = axes.imshow(values, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none")
    names, size = [shortened(name, 14) for name in table], min(8, 190 / len(table))
    axes.set_xticks(range(len(names)), names, rotation=90, size=size)
    axes.set_yticks(range(len(names)), names, size=size)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.figure.colorbar(image, shrink=0.6, ticks=[-1, 0, 1]).outline.set_visible(False)
    axes.figure.set_figheight(3.5)
