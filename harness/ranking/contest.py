"""The standings of some generators in one task, or in several at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...data import Floats, Ints
from ..error_rates import MC_ERROR, rates
from ..recipes import CONTROLS, INDEPENDENT, REAL
from .duels import clear_wins, duels, shared_ranks
from .flags import GRADES
from .panel import Panel, declared, signs
from .resampling import Totals, estimate, mean_of

GAIN = "gain_over_real"
RANKS = ["rank", "shared_rank"]
STANDING = ["mean_score", "mean_rank", "win_rate"]


@dataclass(frozen=True, eq=False)
class Event:
    """One variant of a task. The first of `metrics` decides it."""

    panel: Panel
    variant: str
    metrics: Sequence[str]

    def totals(self, metric: str) -> Totals:
        return self.panel.totals(self.panel.scores(metric, self.variant))

    @property
    def sign(self) -> int:
        return signs(self.panel.results, self.panel.task, self.metrics[0])

    @cached_property
    def merit(self) -> Floats:
        """More is better, and a failed cell is below any value. NaN where it cannot rank."""
        panel = self.panel
        merit = (self.sign or np.nan) * panel.scores(self.metrics[0], self.variant).round(12)
        return np.where(panel.spread(panel.results.failed) & ~np.isnan(merit), -np.inf, merit)

    @cached_property
    def ranks(self) -> Floats:
        """In each cell to which the metric applies for all; 1 is the best."""
        merit = self.merit.reshape(len(self.merit), -1)
        full, ranks = ~np.isnan(merit).any(axis=0), np.full(merit.shape, np.nan)
        ranks[:, full] = pd.DataFrame(merit[:, full]).rank(ascending=False).to_numpy()
        return ranks.reshape(self.merit.shape)

    def scaled(self) -> Floats:
        """The deciding metric, from 0 at its worst to 1 at its ideal."""
        metric = declared(self.panel.results, self.panel.task, self.metrics[0])
        values = self.panel.scores(metric.name, self.variant)
        if metric.ideal is None or metric.worst is None:
            return values * np.nan
        return np.clip((values - metric.worst) / (metric.ideal - metric.worst), 0, 1)

    def gain(self) -> Totals:
        """Cell by cell, how much better the deciding metric is than the `real` control's."""
        values, generators = self.panel.scores(self.metrics[0], self.variant), self.panel.generators
        real = values[generators.index(REAL)] if REAL in generators and self.sign else np.nan
        return self.panel.totals(self.sign * (values - real))

    def among(self, generators: list[str]) -> Event:
        return Event(self.panel.among(generators), self.variant, self.metrics)

    @property
    def contestants(self) -> list[str]:
        """Those to whom the deciding metric applies."""
        merits = zip(self.panel.generators, self.merit, strict=True)
        return [name for name, merit in merits if not np.isnan(merit).all()]


def pooled_rates(events: Sequence[Event]) -> dict[str, Floats]:
    """Over the simulated datasets and r. These share random numbers, so the seed is the unit."""
    found: dict[str, list[Floats]] = {}
    for event in events:
        for rate, values in rates(event.panel.results, event.variant).items():
            found.setdefault(rate, []).append(event.panel.spread(values, np.nan))
    columns: dict[str, Any] = {}
    for rate, parts in found.items():
        seeds = pd.DataFrame(mean_of(np.concatenate(parts, axis=1), axis=1).T)
        if seeds.notna().any(axis=None):
            columns |= {rate: seeds.mean().to_numpy(), rate + MC_ERROR: seeds.sem().to_numpy()}
    return columns


@dataclass(frozen=True, eq=False)
class Contest:
    """All of `events` have the same generators, and each counts alike."""

    events: Sequence[Event]
    flags: Mapping[str, list[str]] | None = None
    """With them, the order is by flag and then by win rate. Without, by the one event's mean."""

    @property
    def generators(self) -> list[str]:
        return self.events[0].panel.generators

    @cached_property
    def _duels(self) -> pd.DataFrame:
        return duels([(event.ranks, event.panel.totals) for event in self.events])

    @cached_property
    def standings(self) -> pd.DataFrame:
        """`RANKS` and `STANDING`, by generator."""
        events, count = self.events, len(self.generators)
        columns: dict[str, Any] = estimate(
            "mean_score", [e.panel.totals(e.scaled()) for e in events]
        )
        columns |= estimate("mean_rank", [e.panel.totals(e.ranks) for e in events])
        for end, other in (("", ""), ("_low", "_high"), ("_high", "_low")):
            columns[f"win_rate{end}"] = (count - columns[f"mean_rank{other}"]) / (
                count - 1 or np.nan
            )
        by_score = events[0].sign * events[0].totals(events[0].metrics[0]).mean
        merit = np.nan_to_num(by_score if self.flags is None else columns["win_rate"]).round(12)
        grades = self._grades(merit)
        failures = np.sum([np.isinf(event.merit).sum(axis=(1, 2)) for event in events], axis=0)
        order = pd.Series([*zip(grades, -merit, strict=True)]).rank(method="min").to_numpy()
        beats = clear_wins(merit, failures, self._duels)
        shared = shared_ranks(merit, grades, beats, np.isin(self.generators, CONTROLS))
        return pd.DataFrame(
            {"rank": order, "shared_rank": shared, **columns}, index=self.generators
        )

    def _grades(self, win_rate: Floats) -> Ints:
        raised = ((self.flags or {}).get(name, ()) for name in self.generators)
        grades = np.array([max(map(GRADES.__getitem__, flags), default=0) for flags in raised])
        # Shuffled columns, and all that is no better, pass every test by keeping nothing.
        floor = win_rate[np.array(self.generators) == INDEPENDENT].max(initial=-np.inf)
        grades[
            (grades == 0)
            & (win_rate <= floor)
            & (win_rate < win_rate[grades == 1].max(initial=-np.inf))
        ] = 1
        scored = np.any(
            [np.isfinite(event.merit).any(axis=(1, 2)) for event in self.events], axis=0
        )
        return np.where(scored, grades, max(GRADES.values()) + 1)

    @property
    def pairs(self) -> pd.DataFrame:
        """Each pair once, the one that wins more often first."""
        found, names = self._duels, np.array(self.generators, dtype=object)
        ahead, scores = found["win_rate"] >= 0.5, self.standings["mean_score"].to_numpy()
        winner, loser = (np.where(a, found["first"], found["second"]) for a in (ahead, ~ahead))
        table = pd.DataFrame({"generator": names[winner], "opponent": names[loser]}).assign(
            score_difference=scores[winner] - scores[loser],
            win_rate=found["win_rate"].where(ahead, 1 - found["win_rate"]),
            p=found["p"],
            p_adjusted=found["p_adjusted"],
        )
        order = self.standings["rank"].to_numpy()
        return table.iloc[np.lexsort((order[loser], order[winner]))]
