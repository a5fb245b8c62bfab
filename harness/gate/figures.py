"""The gated figures of both runs, side by side."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ...data import Floats
from ..error_rates import rates
from ..results import Results
from .pairing import Pairing
from .tolerances import Gauge, gauges


class Figure(NamedTuple):
    """Its arrays are the baseline and the new run, by lines, by seeds."""

    gauge: Gauge
    variant: str
    values: Floats
    """An undefined one counts as the worst. NaN where either run did not score the cell."""
    undefined: Floats
    """The share of each cell's analyses."""


def figures(pairing: Pairing, task: str, own: Mapping[str, float]) -> Iterator[Figure]:
    """Those that the baseline has for this task. `own` changes or adds tolerances."""
    runs = pairing.old, pairing.new
    cells = pairing.sound & (pairing.old.lines["task"] == task).to_numpy()[:, None]

    def paired(old: Floats, new: Floats) -> Floats:
        return np.where(cells, [old, pairing.moved(new, np.nan)], np.nan)

    for variant in pairing.old.manifest["tasks"][task]["variants"]:
        old_rates, new_rates = (rates(results, variant) for results in runs)
        for gauge in gauges(pairing.old, task, own):
            if not gauge.rate:
                read = (_read(results, gauge, variant) for results in runs)
                values, undefined = map(paired, *read, strict=True)
            elif gauge.metric in old_rates:
                absent = np.full(pairing.new.planned.shape, np.nan)
                values = paired(old_rates[gauge.metric], new_rates.get(gauge.metric, absent))
                undefined = 0 * values
            else:
                continue
            if not np.isnan(values[0]).all():
                yield Figure(gauge, variant, values, undefined)


def _read(results: Results, gauge: Gauge, variant: str) -> tuple[Floats, Floats]:
    """Each cell's mean over its analyses, and the share of them that are undefined."""
    at = results.rows_of(gauge.metric, variant)
    value, cell = results.rows["value"].to_numpy()[at], results.cell[at]
    lacking = ~np.isfinite(value)
    value[lacking] = gauge.worst
    counts, sums, gaps = (
        np.bincount(cell, weights, results.planned.size).reshape(results.planned.shape)
        for weights in (None, value, lacking)
    )
    with np.errstate(invalid="ignore"):
        return sums / counts, gaps / counts
