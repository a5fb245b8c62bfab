"""The commands `augment` and `match`. Their options spell the keys of a dataset entry."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..exits import FAILED, reporting_errors

if TYPE_CHECKING:
    from .findings import Findings


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


Data = Annotated[str, typer.Argument(metavar="DATA", help="A CSV or Parquet file, or a built-in.")]
Out = Annotated[str | None, _option("DIR", "The folder for the tables and the report.")]
CardFile = Annotated[Path | None, _option("FILE", "YAML with the keys of a dataset entry.")]
Arm = Annotated[str | None, _option("COLUMN", "Who was treated.")]
Treated = Annotated[list[str] | None, _option("LEVEL", "The arm's level, unless it is 1 or yes.")]
Control = Annotated[list[str] | None, _option("LEVEL", "Needed if there are over two arms.")]
Model = Annotated[str | None, _option("NAME", "Such as logistic or linear. With --time: cox.")]
Outcome = Annotated[str | None, _option("COLUMN[=LEVEL]", "The outcome, if it is no time.")]
Time = Annotated[str | None, _option("COLUMN", "The time to the event, or to censoring.")]
Event = Annotated[str | None, _option("COLUMN[=LEVEL]", "Whether the event was seen.")]
Covariates = Annotated[list[str] | None, _option("A,B", "What the model adjusts for.")]
Id = Annotated[list[str] | None, _option("COLUMN", "The patient's identifier.", "--id")]
Generator = Annotated[str, _option("NAME", "A built-in generator, or file.py:Class.")]
Params = Annotated[list[str] | None, _option("KEY=VALUE", "For the generator.", "--param")]
Published = Annotated[
    bool, typer.Option("--published", help="Also the paper's rule, whose intervals are too narrow.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def augment(
    data: Data,
    target_size: Annotated[int, _option("N", "How many patients the trial was to recruit.")],
    allocation: Annotated[
        str | None, _option("RATIO", "As planned: 2:1, or drug=2,placebo=1. Default: equal arms.")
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
    order: Annotated[str | None, _option("COLUMN", "Dates or numbers of recruitment.")] = None,
    strata: Annotated[list[str] | None, _option("A,B", "The strata of randomisation.")] = None,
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
    _run(augment, options, **own, **_given(order=order, strata=_names(strata)))


def match(
    data: Data,
    out: Out = None,
    card: CardFile = None,
    arm: Arm = None,
    treated: Treated = None,
    control: Control = None,
    confounders: Annotated[list[str] | None, _option("A,B", "What the score is made of.")] = None,
    model: Model = None,
    outcome: Outcome = None,
    time: Time = None,
    event: Event = None,
    covariates: Covariates = None,
    id: Id = None,
    thresholds: Annotated[
        list[str] | None, _option("COLUMN=NUMBER", "Binarise a confounder here.", "--threshold")
    ] = None,
    generator: Generator = "bootstrap",
    params: Params = None,
    caliper: Annotated[float | None, _option("SD", "Of the score. Default: 0.25.")] = None,
    pool: Annotated[int | None, _option("N", "Synthetic patients to choose partners from.")] = None,
    resamples: Annotated[int | None, _option("B", "For the calibrated intervals.")] = None,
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
        roles = _given(confounders=_names(confounders), thresholds=_assigned(thresholds))
    settings = _given(caliper=caliper, pool=pool, resamples=resamples, partial=partial)
    _run(match, options, **roles, **settings)


def _run(method: Callable[..., "Findings"], options: Mapping[str, Any], **own: Any) -> None:
    from .. import render

    with reporting_errors():
        generator = {"use": options["generator"], "params": _assigned(options["params"]) or {}}
        shared = {key: options[key] for key in ("out", "card", "published", "seed")}
        findings = method(options["data"], generator=generator, **shared, **_keys(options), **own)
    if options["as_json"]:
        typer.echo(findings.as_json())
    else:
        render.print_lines([findings.title, *findings.summary])
        for page in findings.pages():
            render.print_page(page)
        if findings.warnings:
            render.print_lines(f"Warning: {warning}" for warning in findings.warnings)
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

    arm = _given(column=options["arm"], treated=options["treated"], control=options["control"])
    if arm and "column" not in arm:
        raise InputError("--treated and --control name levels of a column. Name it with --arm.")
    analysis = _given(
        model=options["model"] or (options["time"] and "cox"),
        time=options["time"],
        covariates=_names(options["covariates"]),
        **{key: _variable(options[key]) for key in ("event", "outcome")},
    )
    if analysis and "model" not in analysis:
        raise InputError("say how the outcome is analysed: --model logistic, linear or poisson.")
    return _given(arm=arm or None, analysis=analysis or None, id=_names(options["id"]))


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _names(lists: list[str] | None) -> list[str] | None:
    return lists and [name.strip() for text in lists for name in text.split(",") if name.strip()]


def _variable(text: str | None) -> dict[str, str] | None:
    column, _, level = (text or "").partition("=")
    return _given(column=column.strip(), value=level.strip() or None) if text else None


def _assigned(texts: list[str] | None) -> dict[str, Any] | None:
    """Values are read as YAML, as they would be in a spec."""
    from ...data import InputError
    from ...data.errors import located
    from ...data.settings import parse_yaml

    assigned = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        with located(text):
            if not equals:
                raise InputError("write it as name=value.")
            assigned[key.strip()] = parse_yaml(value)
    return assigned or None
