"""The kinds of figure in the report. Each draws on the axes that it is given."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..html.axes import GREY, label_rows, log_scale, shortened
from ..recipes import CONTROLS

_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#999933"]
_MARKS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}
_ROW_INCHES = 0.24
_REFERENCE = {"color": "#9db1c4", "linewidth": 2, "zorder": 1}


class Style(NamedTuple):
    colour: str
    marker: str = ""
    dashes: str = "-"

    @property
    def glyph(self) -> str:
        return _MARKS.get(self.marker, "")


Styles = Mapping[str, Style]


def styles(generators: Sequence[str]) -> dict[str, Style]:
    """A colour and a marker for each, so that neither has to be read alone. Controls are lines."""
    others = [name for name in generators if name not in CONTROLS]
    marks = list(_MARKS)
    found = {
        n: Style(_COLOURS[i % len(_COLOURS)], marks[i % len(marks)]) for i, n in enumerate(others)
    }
    return found | dict(zip(CONTROLS, (Style("#222222"), Style(GREY, dashes="--")), strict=True))


def _line(style: Style) -> dict[str, Any]:
    return {"color": style.colour, "linestyle": style.dashes, "linewidth": 1, "zorder": 1.5}


def _point(style: Style) -> dict[str, Any]:
    return {"color": style.colour, "marker": style.marker, "markersize": 5, "clip_on": False}


def dots(table: pd.DataFrame, look: Styles, label: str, axes: Any, log: bool = False) -> None:
    """A row for each generator, from the columns `value`, `low` and `high`."""
    table = table.reindex(columns=["value", "low", "high"]).dropna(subset="value")
    rows = table.drop(list(CONTROLS), errors="ignore")
    for name in table.index.intersection(list(CONTROLS)):
        axes.axvline(table.loc[name, "value"], **_line(look[name]))
    for at, (name, (value, low, high)) in enumerate(zip(rows.index, rows.to_numpy(), strict=True)):
        axes.plot([low, high], [at, at], color=look[name].colour, linewidth=1.5)
        axes.plot(value, at, **_point(look[name]))
    if log:
        log_scale(axes)
    label_rows(axes, [*map(shortened, rows.index)] or [""], _ROW_INCHES)
    axes.set_xlabel(label)


def forest(
    table: pd.DataFrame, look: Styles, full: Sequence[float], effect: str, axes: Any
) -> None:
    """`full` is the estimate and limits to compare with. All are on the model's scale."""
    ratio = effect.endswith("ratio")
    scale: Any = (lambda values: np.exp(np.clip(values, -50, 50))) if ratio else np.asarray
    estimate, low, high = scale(full)
    axes.axvspan(low, high, color="#e8edf2", linewidth=0, zorder=0)
    axes.axvline(estimate, **_REFERENCE)
    shown = pd.DataFrame(scale(table.to_numpy()), table.index, table.columns)
    dots(shown, look, effect.capitalize(), axes, log=ratio)
    if effect != "mean" and axes.get_xlim()[0] < ratio < axes.get_xlim()[1]:
        axes.axvline(int(ratio), color=GREY, linewidth=0.8, linestyle=":")


def against_nominal(
    table: pd.DataFrame, look: Styles, label: str, nominal: float, axes: Any
) -> None:
    axes.axvline(nominal, **_REFERENCE)
    dots(table, look, label, axes)
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    axes.locator_params(axis="x", nbins=5)


def curves(table: pd.DataFrame, look: Styles, label: str, axes: Any) -> None:
    """`table` is generators by r."""
    for name, values in table.iterrows():
        style = look[str(name)]
        marks = {} if name in CONTROLS else _point(style) | {"markersize": 4, "zorder": 3}
        axes.plot(table.columns, values, **_line(style) | marks)
    axes.set(xlabel="Patients withheld (r)", ylabel=label)
    if table.max(axis=None) == 1:  # A share, which a flat line would centre on.
        axes.set_ylim(min(axes.get_ylim()[0], 0.9), 1.005)
    axes.set_xticks(table.columns[:: -(-len(table.columns) // 6)])
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")


def trade_off(table: pd.DataFrame, look: Styles, labels: Sequence[str], axes: Any) -> None:
    """From the columns `x` and `y` with their limits, and `pareto`."""
    for name, row in table.iterrows():
        style = look[str(name)]
        if name in CONTROLS:
            axes.axhline(row["y"], **_line(style))
            continue
        faint = {"color": style.colour, "linewidth": 1, "alpha": 0.35}
        axes.plot([row["x_low"], row["x_high"]], [row["y"]] * 2, **faint)
        axes.plot([row["x"]] * 2, [row["y_low"], row["y_high"]], **faint)
        axes.plot(row["x"], row["y"], **_point(style) | {"markersize": 6})
        if row["pareto"]:
            ring = {"markersize": 13, "markerfacecolor": "none", "markeredgewidth": 0.8}
            axes.plot(row["x"], row["y"], **_point(style) | {"marker": "o", **ring})
    axes.axvline(0.5, **_REFERENCE)
    axes.set(xlabel=labels[0], ylabel=labels[1])


def heat_map(table: pd.DataFrame, merit: pd.DataFrame, axes: Any) -> None:
    """Both are generators by datasets. `merit`, from 0 to 1, gives the colour."""
    values, least = table.to_numpy(float), min(np.nanmin(merit, initial=1), 0.8)
    # The darker half of the scale stays unused, so that every number can be read.
    shades = {"cmap": "Blues", "vmin": least - 0.02, "vmax": 1 + 0.8 * (1 - least)}
    axes.pcolormesh(merit.to_numpy(float), **shades, edgecolors="white", linewidth=1)
    for row, column in zip(*np.nonzero(np.isfinite(values) & (values.shape[1] <= 12)), strict=True):
        text = f"{values[row, column]:.2f}"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=8.5)
    axes.set_xticks(np.arange(values.shape[1]) + 0.5, [shortened(name, 16) for name in table])
    axes.set_yticks(np.arange(len(values)) + 0.5, [*map(shortened, table.index)])
    axes.tick_params(length=0)
    axes.tick_params(axis="x", labelrotation=40, labelrotation_mode="xtick")
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()
    axes.figure.set_size_inches(max(4, 1.6 + 0.38 * values.shape[1]), 0.8 + 0.25 * len(values))
