"""A first spec for a table. What is only a guess is written as a comment."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..data import Card, InputError, Kind
from ..data.errors import located
from ..data.settings import parse_yaml, validating
from ..data.urls import Url
from .entries import origin_of
from .grid import build_grid
from .new_file import new_path, write_new
from .options import given
from .spec import read_spec
from .survey import FEW_VALUES, Survey

_OPENING = """\
# Written by `synthgrid init`. It runs as it is:
#     synthgrid run THIS_FILE --out results
# Check the kinds of the columns. The lines that are commented out are guesses from their names.

generators: [sequential-trees, gaussian-copula]  # `synthgrid list generators` has the others.
seeds: 3

tasks:
  - quality
  # - prediction  # It needs a `target` or an `analysis`.
  # - accrual  # It needs an `arm` and an `analysis`.

datasets:
"""
_PLAIN = re.compile(r"[^\W\d_][\w./-]*( [\w./-]+)*")
_RESERVED = {"true", "false", "null"}


def init(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Path:
    """Write a commented spec for the table at a path or URL, and return the spec's path.

    `out` names a new file; by default the table's name with `.yaml`, in the current folder.
    """
    source = origin_of(data).get("path")
    if source is None:
        raise InputError("a spec names its table's file. Save the DataFrame, and give the path.")
    path = new_path(out or f"{source.stem}.yaml")
    reading = given(path=source, sheet=sheet, encoding=encoding, catalog=_catalog_beside(source))
    with validating():
        card = Card.model_validate(reading)
    with located(f"dataset '{card.label}'"):
        survey = Survey.of(card, Path.cwd())
    first, *rest = [*_origin(reading, path, str(source) != str(data)), *_entry(survey)]
    text = _OPENING + "\n".join([f"  - {first}", *(f"    {line}" for line in rest), ""])
    spec: Any = parse_yaml(text)
    spec["datasets"][0] |= reading
    build_grid(*read_spec(spec))
    write_new(path, text.encode())
    return path


def _catalog_beside(source: Path | Url) -> Path | None:
    if isinstance(source, Url) or source.suffix.lower() != ".sas7bdat":
        return None
    names = (source.with_suffix(".sas7bcat"), source.with_name("formats.sas7bcat"))
    return next(filter(Path.is_file, names), None)


def _origin(reading: Mapping[str, Any], spec: Path, secret: bool) -> Iterator[str]:
    for key, value in reading.items():
        if isinstance(value, Path):
            folder, place = spec.parent.resolve(), value.parent.resolve() / value.name
            value = (place.relative_to(folder) if folder in place.parents else place).as_posix()
        remark = "Add its user, password or signature." if isinstance(value, Url) and secret else ""
        yield _line(f"{key}: {_scalar(str(value))}", remark)


def _entry(survey: Survey) -> Iterator[str]:
    patient, visit = survey.patient
    if patient:
        yield _line(f"id: {_scalar(patient)}", "It is never modelled.")
    if visit:
        yield _line(f"visit: {_scalar(visit)}", "A patient has several rows.")
    yield from (f"# {line}" for line in _roles(survey))
    if kinds := {name: kind for name, kind in survey.kinds.items() if name != patient}:
        yield "columns:"
    for name, kind in kinds.items():
        yield _line(f"  {_scalar(name)}: {kind}", _remark(survey, name, kind))
    if survey.free_text or survey.refusals:
        yield "drop:"
    for name in survey.free_text:
        yield _line(f"  - {_scalar(name)}", "Likely free text.")
    for name, question in survey.refusals.items():
        yield _line(f"  - {_scalar(name)}", f"Left out until this is settled: {question}")


def _remark(survey: Survey, name: str, kind: Kind) -> str:
    series = survey.table[name]
    count = series.nunique()
    if kind is Kind.IDENTIFIER and count < series.count():
        return "Likely, and it repeats. If a patient has several rows, name the `id` and `visit`."
    if kind is Kind.IDENTIFIER:
        return "Likely, so it is not modelled. If it is a measurement, give its kind."
    if kind is Kind.INTEGER and 1 < count <= FEW_VALUES:
        return "Few values. If they are codes, say categorical."
    if kind is Kind.CATEGORICAL and count > FEW_VALUES:
        return "Many levels."
    return "" if count else "It is empty."


def _roles(survey: Survey) -> Iterator[str]:
    """Which level is treated, or the event, is left to the user: a wrong guess would run too."""
    roles = survey.roles()
    names = {role: _scalar(name) for role, name in roles.items()}

    def coded(role: str, keys: str) -> tuple[str, str]:
        if role in roles and survey.kinds[roles[role]] is Kind.BOOLEAN:
            return names[role], ""
        levels = ", ".join(map(_scalar, survey.shared_levels(roles[role]))) if role in roles else ""
        return f"{{column: {names.get(role, '...')}, {keys}}}", levels and f"Levels: {levels}."

    arm, arms = coded("arm", "treated: ..., control: ...")
    event, events = coded("event", "value: ...")
    yield _line(f"order: {names.get('order', '...')}", "Dates or numbers of recruitment.")
    yield _line(f"arm: {arm}", arms)
    if "strata" in names:
        yield f"strata: [{names['strata']}]"
    model = f"cox, time: {names['time']}, event" if "time" in names else "logistic, outcome"
    yield _line(f"analysis: {{model: {model}: {event}}}", events)
    yield f"target: {names.get('event', '...')}"
    if "sensitive" in names:
        yield f"sensitive: [{names['sensitive']}]"


def _line(text: str, remark: str) -> str:
    return f"{text}  # {_escaped(remark)}" if remark else text


def _scalar(value: Any) -> str:
    """As YAML on one line. Text stays text, whatever it holds."""
    if not isinstance(value, str):
        return str(value).removesuffix(".0")
    if _PLAIN.fullmatch(value) and value.lower() not in _RESERVED:
        return value
    return '"' + _escaped(re.sub(r'["\\]', r"\\\g<0>", value)) + '"'


def _escaped(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
