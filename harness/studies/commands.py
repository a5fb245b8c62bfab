"""The commands `augment` and `match`. Their options spell the keys of a dataset entry."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..exits import FAILED, reporting_errors
from ..options import CardFile, Data, Id, Json, Params, assigned, given, names, option

if TYPE_CHECKING:
    from .findings import Findings


Out = Annotated[str | None, option("DIR", "The folder for the tables and the report.")]
Arm = Annotated[str | None, option("COLUMN", "Who was treated.")]
Treated = Annotated[list[str] | None, option("LEVEL", "The arm's level, unless it is 1 or yes.")]
Control = Annotated[list[str] | None, option("LEVEL", "Needed if there are over two arms.")]
Model = Annotated[str | None, option("NAME", "Such as logistic or linear. With --time: cox.")]
Outcome = Annotated[str | None, option("COLUMN[=LEVEL]", "The outcome, if it is no time.")]
Time = Annotated[str | None, option("COLUMN", "The time to the event, or to censoring.")]
Event = Annotated[str | None, option("COLUMN[=LEVEL]", "Whether the event was seen.")]
Covariates = Annotated[list[str] | None, option("A,B", "What the model adjusts for.")]
Generator = Annotated[str, option("NAME", "A built-in generator, or file.py:Class.")]
Published = Annotated[
    bool, typer.Option("--published", help="Also the paper's rule, whose intervals are too narrow.")
]


def augment(
    data: Data,
    target_size: Annotated[int, option("N", "How many patients the trial was to recruit.")],
    allocation: Annotated[
        str | None, option("RATIO", "As planned: 2:1, or drug=2,placebo=1. Default: equal arms.")
    ] = None,
    out: Out = None,
    card: CardFile = None,
    arm: Arm = None,
    treated: Treated = None,
    control: Control = None,
    model: Model = None,
    outcome: Outcome = None,
    time: Time = None,
    event: Event = None,
    covariates: Covariates = None,
    id: Id = None,
    order: Annotated[str | None, option("COLUMN", "Dates or numbers of recruitment.")] = None,
    strata: Annotated[list[str] | None, option("A,B", "The strata of randomisation.")] = None,
    generator: Generator = "bootstrap",
    params: Params = None,
    refills: Annotated[int, typer.Option(min=2, max=1000, help="Augmented trials to draw.")] = 10,
    published: Published = False,
    seed: int = 0,
    as_json: Json = False,
) -> None:
    """Fill an under-accrued trial with synthetic patients, and estimate its effect."""
    from .augment import augment

    options = locals()
    own = {"target_size": target_size, "allocation": allocation, "m": refills}
    _run(augment, options, **own, **given(order=order, strata=names(strata)))


def match(
    data: Data,
    out: Out = None,
    card: CardFile = None,
    arm: Arm = None,
    treated: Treated = None,
    control: Control = None,
    confounders: Annotated[list[str] | None, option("A,B", "What the score is made of.")] = None,
    model: Model = None,
    outcome: Outcome = None,
    time: Time = None,
    event: Event = None,
    covariates: Covariates = None,
    id: Id = None,
    thresholds: Annotated[
        list[str] | None, option("COLUMN=NUMBER", "Binarise a confounder here.", "--threshold")
    ] = None,
    generator: Generator = "bootstrap",
    params: Params = None,
    caliper: Annotated[float | None, option("SD", "Of the score. Default: 0.25.")] = None,
    pool: Annotated[int | None, option("N", "Synthetic patients to choose partners from.")] = None,
    resamples: Annotated[int | None, option("B", "For the calibrated intervals.")] = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="Also partial hybrid matching, which may be biased.")
    ] = False,
    published: Published = False,
    seed: int = 0,
    as_json: Json = False,
) -> None:
    """Match a cohort with real and synthetic partners, and estimate its treatment effect."""
    from .match import match

    options = locals()
    with reporting_errors():
        roles = given(confounders=names(confounders), thresholds=assigned(thresholds))
    settings = given(caliper=caliper, pool=pool, resamples=resamples, partial=partial)
    _run(match, options, **roles, **settings)


def _run(method: Callable[..., Findings], options: Mapping[str, Any], **own: Any) -> None:
    from .. import terminal

    with reporting_errors():
        generator = {"use": options["generator"], "params": assigned(options["params"]) or {}}
        shared = {key: options[key] for key in ("out", "card", "published", "seed")}
        findings = method(options["data"], generator=generator, **shared, **_keys(options), **own)
    if options["as_json"]:
        typer.echo(findings.as_json())
    else:
        terminal.print_lines([findings.title, *findings.summary])
        for page in findings.pages():
            terminal.print_page(page)
        if findings.warnings:
            terminal.print_lines(f"Warning: {warning}" for warning in findings.warnings)
    out = options["out"]
    where = (
        f"The tables and report.html are in {out}. The tables hold real patients."
        if out
        else "--out writes tables and a report."
    )
    typer.echo(where, err=True)
    if findings.estimates["estimate"].hasnans:
        raise typer.Exit(FAILED)


def _keys(options: Mapping[str, Any]) -> dict[str, Any]:
    from ...data import InputError

    arm = given(column=options["arm"], treated=options["treated"], control=options["control"])
    if arm and "column" not in arm:
        raise InputError("--treated and --control name levels of a column. Name it with --arm.")
    analysis = given(
        model=options["model"] or (options["time"] and "cox"),
        time=options["time"],
        covariates=names(options["covariates"]),
        **{key: _variable(options[key]) for key in ("event", "outcome")},
    )
    if analysis and "model" not in analysis:
        raise InputError("say how the outcome is analysed: --model logistic, linear or poisson.")
    return given(arm=arm or None, analysis=analysis or None, id=names(options["id"]))


def _variable(text: str | None) -> dict[str, str] | None:
    column, _, level = (text or "").partition("=")
    return given(column=column.strip(), value=level.strip() or None) if text else None
