"""An under-accrued trial, filled to its target size with synthetic patients."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...data import Dataset, InputError, Ints
from ...data.errors import located
from ...data.levels import match_levels
from ...data.redaction import masking
from ...data.settings import construct
from ...metrics import Interval
from ...tasks import Split, Status, stream
from ...tasks.accrual import Accrual
from ...tasks.analyses import Analyser, effect_of
from ...tasks.augmented import Augmented
from ...tasks.combining import attempt
from ...tasks.recruitment import FEWEST_IN_AN_ARM, FEWEST_PATIENTS, order_interaction
from ...tasks.refill import Places, apportion
from ...tasks.split import nobody
from ..entries import CardLike, Table
from ..render import Page, interval_text
from . import plots
from .findings import PUBLISHED, Findings, Line, Section, flagged
from .output import Output
from .study import DEFAULT_GENERATOR, Study

MOST_GROWTH = 100
Allocation = str | Sequence[float] | Mapping[Any, float] | None


def augment(
    data: Table,
    target_size: int,
    allocation: Allocation = None,
    *,
    out: str | os.PathLike[str] | None = None,
    generator: Any = DEFAULT_GENERATOR,
    m: int = Accrual.m,
    published: bool = False,
    seed: int = 0,
    card: CardLike = None,
    progress: bool = True,
    **keys: Any,
) -> Findings:
    """Fill a trial to `target_size` patients `m` times, and combine the analyses of them.

    `allocation` is the planned ratio: treated to control, as in "2:1", or a share for each level
    of the arm. By default the arms are equal. `keys`, or `card`, are those of a spec's dataset
    entry, and `generator` is a generator entry. `out` gets the tables and the report.
    """
    task = construct(Accrual, {"m": m})
    study = Study.load(data, card, keys, generator, seed)
    dataset = study.dataset
    with located(f"dataset '{dataset.name}'"):
        task.check(dataset, ())
        arms, arm_of, shares = _arms(dataset, allocation)
        observed = np.bincount(arm_of)
        wanted = _shortfall(observed, shares, target_size)
    output = Output.claim(out, study.source)

    split = Split(dataset, nobody(dataset, 0, seed))
    places = Places.planned(split, arm_of, wanted)
    with study.training(progress) as trainer:
        sampler = trainer.fit(split.frame.copy(), split.schema, stream("augment", seed))
        synthetic = places.fill(sampler, sampler.draw(dataset.patients), task.m, task.patience)
    with masking("the analysis", dataset.frame):
        trial = Augmented(split, places, synthetic, task.m)
        sections = [_section(dataset, name, trial, published) for name in dataset.analyses]
        warnings = [*_warnings(dataset, sections), *study.cautions, *[PUBLISHED] * published]
    if len(arms) > 1 and _unlikely(observed, shares):
        warnings.append("The arms' sizes so far do not fit the planned allocation. Check it.")
    if 2 * dataset.patients < target_size:
        warnings.append("Most of each augmented trial is synthetic, and tells nothing new.")
    sizes = [
        [arm, *(f"{count:,}" for count in (real, added, real + added))]
        for arm, real, added in zip(arms, observed, wanted, strict=True)
    ]
    page = Page("Patients", ["arm", "real", "synthetic", "total"], sizes)
    findings = Findings(
        title=f"{dataset.name}, augmented to {target_size:,} patients",
        summary=[
            f"{dataset.patients:,} real patients and {wanted.sum():,} synthetic ones from "
            f"{study.generator.name}, drawn {task.m} times (seed {seed}).",
            *study.omissions,
        ],
        warnings=warnings,
        sections=[*sections[:-1], sections[-1]._replace(pages=[page])],
        tables=dict(_tables(study, split, trial, task.m)),
        method=[
            "Synthetic patients fill each arm to its planned size, with its strata in the "
            "proportions seen so far. The analysis is refitted on each augmented trial, and the "
            "results are combined (El Kababji et al. 2025).",
            "The calibrated interval counts only the real patients. Synthetic ones are made from "
            "them and add no evidence, so it is about as wide as that of the real patients alone.",
            study.confidentiality,
        ],
    )
    output.write(findings)
    return findings


def _arms(dataset: Dataset, allocation: Allocation) -> tuple[list[str], Ints, list[float]]:
    """The arms' names, each patient's arm, and the arms' planned shares."""
    if dataset.arm is None:
        if allocation is not None:
            raise InputError("an allocation needs an `arm`.")
        return ["all"], np.zeros(dataset.patients, np.intp), [1.0]
    arm = dataset.arm
    column, series = dataset.schema[arm.column], dataset.frame[arm.column]
    present = [level for level in column.levels if series.eq(level).any()]
    groups: list[tuple[Any, ...]] = [(level,) for level in present]
    shares = _ratio(allocation) if allocation is not None else dict.fromkeys(present, 1.0)
    if isinstance(shares, Mapping):
        with located("allocation"):
            groups = [match_levels(series, [level]) for level in shares]
        shares = [*shares.values()]
    elif len(shares) == 2:
        groups = [arm.treated, arm.control]
    else:
        groups = []
    members = np.array([column.among(dataset.per_patient(arm.column), group) for group in groups])
    if not groups or (members.sum(axis=0) != 1).any():
        raise InputError(
            f"'{arm.column}' has {len(present)} arms. Give each one's share of the allocation "
            "once, as in high=1,low=1,placebo=2."
        )
    return [" or ".join(map(str, group)) for group in groups], members.argmax(axis=0), shares


def _ratio(allocation: Allocation) -> dict[Any, float] | list[float]:
    parts: Any = allocation
    try:
        if isinstance(allocation, str):
            named = [part.rpartition("=") for part in re.split("[,;]", allocation)]
            parts = {name.strip(): share for name, _, share in named}
            parts = parts if "=" in allocation else re.split("[:/]", allocation)
        shares = [*map(float, parts.values() if isinstance(parts, Mapping) else parts)]
    except TypeError, ValueError:
        shares = [0.0]
    if not all(1e-6 <= share <= 1e9 for share in shares):
        raise InputError(
            "write the allocation as treated:control, such as 2:1, or as drug=2,placebo=1."
        )
    return dict(zip(parts, shares, strict=True)) if isinstance(parts, Mapping) else shares


def _shortfall(observed: Ints, shares: list[float], target: int) -> Ints:
    """An arm that has outgrown its plan keeps its patients, and the others get fewer places."""
    patients = int(observed.sum())
    if patients < FEWEST_PATIENTS or observed.min() < FEWEST_IN_AN_ARM:
        raise InputError(
            f"a trial needs {FEWEST_PATIENTS} patients, and {FEWEST_IN_AN_ARM} in each arm. "
            "Leave a smaller arm out with `where`."
        )
    if not (isinstance(target, int | np.integer) and patients < target <= MOST_GROWTH * patients):
        raise InputError(
            f"the trial has {patients:,} patients, so its target size is a whole number from "
            f"{patients + 1:,} to {MOST_GROWTH * patients:,}."
        )
    planned = apportion(target, np.rint(np.divide(shares, sum(shares)) * 1e9).astype(np.intp))
    return apportion(target - patients, np.maximum(planned - observed, 0))


def _unlikely(observed: Ints, shares: list[float]) -> bool:
    """By the chi-squared test, at the 1% level."""
    from scipy.special import chdtrc

    expected = observed.sum() * np.divide(shares, sum(shares))
    return bool(chdtrc(len(shares) - 1, np.sum((observed - expected) ** 2 / expected)) < 0.01)


def _section(dataset: Dataset, name: str, trial: Augmented, published: bool) -> Section:
    analysis = dataset.analyses[name]
    real, results = Analyser.of(dataset, analysis), trial.combined(analysis)
    patients = sum(map(len, real.patients(np.ones(len(dataset.frame), dtype=bool))))
    lines = [Line("real", "Real patients alone", attempt(real.interval), patients)]
    for rule in ("calibrated", "published")[: 1 + published]:
        lines.append(Line(rule, f"Augmented, {rule}", results[rule], patients))
    if not (analysis.time and analysis.arm and real.rows):
        return Section(name, analysis, lines)
    draw = partial(plots.survival, trial.analyser(analysis), trial.source[trial.patient])
    caption = "Kaplan-Meier curves of the real patients, and the mean over the augmented trials."
    return Section(name, analysis, lines, plots=[(caption, draw)])


def _warnings(dataset: Dataset, sections: list[Section]) -> Iterator[str]:
    untested: dict[str, None] = {}
    for name, analysis, (real, calibrated, *_), *_ in sections:
        where = f"In {name}, t" if len(sections) > 1 else "T"
        change, _, low, high = order_interaction(dataset, name)
        if change.status != Status.OK:
            untested[change.reason] = None
        elif low.value > 0 or high.value < 0:
            shown = interval_text([change.value, low.value, high.value], effect_of(analysis))
            by = "a factor of " if effect_of(analysis).endswith("ratio") else ""
            yield (
                f"{where}he effect changes over recruitment, by {by}{shown} from the first patient "
                "to the last. Those recruited so far cannot stand in for later ones."
            )
        results = [line.result for line in (real, calibrated)]
        if len({result.decision for result in results if isinstance(result, Interval)}) > 1:
            yield (
                f"{where}he real patients alone lead to another decision than the augmented "
                "trial. Synthetic patients add no evidence, so go by the real ones."
            )
    for reason in untested:
        yield f"Whether the effect changes over recruitment was not tested: {reason}."


def _tables(
    study: Study, split: Split, trial: Augmented, m: int
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each augmented trial whole. Real rows are as they were read, and not decoded."""
    real, source = study.dataset.frame, trial.source[trial.patient]
    for refill in range(m):
        own = source == refill
        rows = pd.concat([real, split.row_schema.decode(trial.rows[own])], ignore_index=True)
        at = np.arange(len(rows))
        patient = np.unique(trial.patient[own], return_inverse=True)[1]
        number = np.concatenate([np.zeros(len(real), np.intp), patient])
        rows = study.identified(rows, np.where(at < len(real), at, -1), number)
        yield (
            f"augmented-{refill + 1:0{len(str(m))}}",
            flagged({"synthetic": at >= len(real)}, rows),
        )
