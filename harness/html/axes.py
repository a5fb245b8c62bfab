"""What the figures of all the pages have in common."""

import math
from typing import Any

from ..render import printable

GREY, BLUE, GREEN, ORANGE = "#7a7a7a", "#0072b2", "#009e73", "#d55e00"


def shortened(text: object, longest: int = 24) -> str:
    """Cut in the middle, since the names of a sweep differ at the end."""
    half, name = longest // 2, printable(str(text))
    return name if len(name) <= longest else f"{name[: half - 1]}…{name[-half:]}"


def label_rows(axes: Any, labels: list[str], inches: float, margin: float = 0.9) -> None:
    axes.set(yticks=range(len(labels)), yticklabels=labels, ylim=(len(labels) - 0.5, -0.5))
    axes.tick_params(axis="y", length=0, pad=8)
    axes.figure.set_figheight(margin + inches * len(labels))


def log_scale(axes: Any) -> None:
    """For x, with plain numbers."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    axes.set_xscale("log")
    decades = math.log10(axes.get_xlim()[1] / axes.get_xlim()[0])
    ticks: Any = LogLocator(
        subs=(1, 3) if decades < 2.5 else (1,), numticks=9 if decades < 2.5 else 4
    )
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]) if decades < 0.8 else ticks
    axes.xaxis.set(major_locator=ticks, minor_locator=NullLocator(), major_formatter="{x:g}")
