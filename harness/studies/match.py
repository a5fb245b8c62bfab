"""A cohort, matched with and without synthetic partners."""

import functools
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...data.errors import located
from ...data.settings import construct
from ...tasks import stream
from ...tasks.analyses import Undefined
from ...tasks.combining import attempt
from ...tasks.matching import Matching
from ...tasks.matching.cohort import eligible
from ...tasks.matching.procedure import Matched, Procedure
from ...tasks.matching.task import SHUFFLED, Variant, ordinary
from ..entries import CardLike, Table
from ..render import Page
from . import plots
from .findings import PUBLISHED, Findings, Line, Section, flagged
from .output import Output
from .study import DEFAULT_GENERATOR, Study, rows_at

IMBALANCE = plots.IMBALANCE
LABELS = {
    "ordinary": "Ordinary matching",
    "partial-calibrated": "Partial hybrid, calibrated",
    "full-calibrated": "Full hybrid, calibrated",
    "partial-published": "Partial hybrid, published",
    "full-published": "Full hybrid, published",
}
PARTIAL = (
    "Partial hybrid matching keeps the pairs of ordinary matching. Their scores tend to differ one "
    "way, and no interval allows for the bias of that."
)
SCORE_IMBALANCE, MANY_LOST, MANY_MISSING = 0.05, 0.05, 0.3
_MOST_NAMED = 5


def match(
    data: Table,
    *,
    out: str | os.PathLike[str] | None = None,
    generator: Any = DEFAULT_GENERATOR,
    caliper: float = Matching.caliper,
    pool: int | None = None,
    resamples: int = Matching.resamples,
    imputations: int = Matching.imputations,
    partial: bool = False,
    published: bool = False,
    weight: float = Matching.weight,
    seed: int = 0,
    card: CardLike = None,
    progress: bool = True,
    **keys: Any,
) -> Findings:
    """Estimate a cohort's treatment effect by ordinary and by full hybrid matching.

    `keys`, or `card`, are those of a spec's dataset entry, and `generator` is a generator entry.
    `out` gets the tables and the report. `partial` adds partial hybrid matching, and `published`
    the paper's intervals. The other parameters are those of the matching task.
    """
    settings = {"caliper": caliper, "pool": pool, "weight": weight, "resamples": resamples}
    task = construct(Matching, {**settings, "imputations": imputations})
    study = Study.load(data, card, keys, generator, seed)
    dataset = study.dataset
    with located(f"dataset '{dataset.name}'"):
        task.check(dataset, ())
    output = Output.claim(out, study.source)

    summary, warnings, sections, tables = [], [], [], {}
    several = len(dataset.analyses) > 1
    for number, (name, analysis) in enumerate(dataset.analyses.items(), start=1):
        procedure = attempt(task.procedure, dataset, name, stream("match", seed))
        if isinstance(procedure, Undefined):
            lines = [Line("ordinary", LABELS["ordinary"], procedure, 0)]
            sections.append(Section(name, analysis, lines))
            continue
        with study.training(progress) as trainer:
            variants = {"ordinary": ordinary(procedure), **task.hybrids(procedure, trainer)}
        variants = {k: v for k, v in variants.items() if partial or not k.startswith("partial")}
        shown = {k: v for k, v in variants.items() if published or not k.endswith("published")}
        methods = {
            variant.removesuffix("-calibrated"): found.matched
            for variant, found in variants.items()
            if found.matched and not variant.endswith("published")
        }
        sections.append(_section(name, procedure, shown, methods))
        where = f"{name}: " * several
        source = np.flatnonzero(eligible(dataset, analysis))
        gaps = dataset.frame[procedure.matchers[0].cohort.schema.names].iloc[source].isna()
        summary += [where + fact for fact in _facts(study, gaps, procedure)]
        warnings += [
            f"{where}{share:.0%} of {column} is imputed, as if it were missing at random."
            for column, share in gaps.mean().items()
            if share > MANY_MISSING
        ]
        warnings += [where + warning for warning in _warnings(methods)]
        for method, matched in methods.items():
            tables[f"matched-{method}" + f"-{number}" * several] = _table(study, gaps, matched)
    findings = Findings(
        title=f"{dataset.name}, matched on propensity scores",
        summary=[
            *summary,
            f"Synthetic partners come from {study.generator.name} (seed {seed}).",
            *study.omissions,
        ],
        warnings=[*warnings, *study.cautions, *[PARTIAL] * partial, *[PUBLISHED] * published],
        sections=sections,
        tables=tables,
        method=[
            "The score is a logistic regression on the confounders, fitted to the real patients. "
            f"Matching is greedy and without replacement, within {task.caliper:g} standard "
            "deviations of the score. It cannot correct for a confounder that was not measured.",
            "Ordinary matching estimates the effect in the patients who find a real partner. "
            "Full hybrid matching gives every patient a synthetic partner (Bouvarel et al. 2025), "
            "and so estimates it in all patients.",
            f"Calibrated intervals come from {task.resamples} resamples of the patients, in each "
            "of which the score, the generator, the matching and the model are made anew.",
            study.confidentiality,
        ],
    )
    output.write(findings)
    return findings


def _section(
    name: str, procedure: Procedure, variants: dict[str, Variant], methods: dict[str, Matched]
) -> Section:
    cohort = procedure.matchers[0].cohort
    lines = [
        Line(variant, LABELS[variant], result, len(cohort) * (1 - matched.lost) if matched else 0)
        for variant, (result, matched) in variants.items()
    ]
    stages = {"before": procedure.unmatched, **methods}
    balance = pd.DataFrame(
        {stage: matched.differences for stage, matched in stages.items()},
        index=[column.name for column in cohort.confounders],
    )
    rows = [[str(column), *(f"{d:z.3f}" for d in row)] for column, row in balance.iterrows()]
    rows.append(["(the score)", *(f"{m.score_difference:z.3f}" for m in stages.values())])
    rows.append(["(score overlap)", *(f"{matched.overlap:.3f}" for matched in stages.values())])
    note = f"Treated less control, in standard deviations. Beyond {IMBALANCE} counts as imbalance."
    histograms = {stage: matched.histograms for stage, matched in stages.items()}
    scores = np.concatenate([matcher.scores for matcher in procedure.matchers])
    drawn = [
        (
            "The confounders' balance, before and after matching.",
            functools.partial(plots.balance, balance),
        ),
        (
            "Propensity scores of the treated, above the line, and of the controls.",
            functools.partial(plots.overlap, histograms, (scores.min(), scores.max())),
        ),
    ]
    page = Page("Standardised differences", ["confounder", *stages], rows, note, labels=1)
    return Section(name, cohort.analysis, lines, [page], drawn)


def _facts(study: Study, gaps: pd.DataFrame, procedure: Procedure) -> Iterator[str]:
    cohort = procedure.matchers[0].cohort
    yield f"{cohort.treated.sum():,} treated patients and {np.sum(~cohort.treated):,} controls."
    if excluded := study.dataset.patients - len(cohort):
        yield f"{excluded:,} more are left out, as they have no outcome or are in neither arm."
    if len(procedure.matchers) > 1:
        shares = ", ".join(
            f"{column} {share:.1%}" for column, share in gaps.mean().items() if share
        )
        yield f"Gaps ({shares}) are imputed {len(procedure.matchers)} times, and results pooled."
    for column, threshold in study.dataset.thresholds.items():
        yield f"Of {column}, only whether it is at least {threshold:g} is matched on."
    if procedure.shuffled:
        yield f"{SHUFFLED.capitalize()}."


def _warnings(methods: dict[str, Matched]) -> Iterator[str]:
    for method, matched in methods.items():
        sizes, columns = np.abs(matched.differences), matched.matchers[0].cohort.confounders
        worst = [j for j in np.argsort(-sizes) if sizes[j] > IMBALANCE]
        words = "ordinary" if method == "ordinary" else f"{method} hybrid"
        if worst:
            named = ", ".join(f"{columns[j].name} ({sizes[j]:.2f})" for j in worst[:_MOST_NAMED])
            more = f" and {len(worst) - _MOST_NAMED} more" * (len(worst) > _MOST_NAMED)
            yield f"After {words} matching the arms differ in {named}{more}, a risk of bias."
        if abs(matched.score_difference) > SCORE_IMBALANCE:
            yield (
                f"After {words} matching the arms' scores differ by {matched.score_difference:.2f} "
                "standard deviations, a risk of bias. A smaller caliper would lessen it."
            )
        if method != "ordinary" and matched.lost > MANY_LOST:
            yield (
                f"In {words} matching, {matched.lost:.0%} of the patients find no partner, so its "
                "estimate is not for them."
            )


def _table(study: Study, gaps: pd.DataFrame, matched: Matched) -> pd.DataFrame:
    """The pairs of each complete table in turn. Only real patients have the columns not used."""
    dataset, tables = study.dataset, []
    cuts = {name: f"{name} >= {threshold:g}" for name, threshold in dataset.thresholds.items()}
    unused = dataset.frame.drop(columns=[name for name in gaps if name not in cuts])
    for table, pairs in enumerate(matched.pairs, start=1):
        synthetic = pairs.real < 0
        real = np.where(synthetic, -1, gaps.index[pairs.real])
        used = pairs.cohort.schema.decode(pairs.cohort.values).rename(columns=cuts)
        rows = pd.concat([used, rows_at(unused, real)], axis=1)
        added = {
            "synthetic": synthetic,
            "pair": np.arange(len(rows)) // 2 + 1,
            "pair_weight": pairs.weights(),
            "propensity": pairs.scores,
        }
        if len(matched.pairs) > 1:
            imputed = gaps.any(axis=1).to_numpy()[pairs.real] & ~synthetic
            added |= {"imputation": np.full(len(rows), table), "imputed": imputed}
        tables.append(flagged(added, study.identified(rows, real, np.cumsum(synthetic) - 1)))
    return pd.concat(tables, ignore_index=True)
