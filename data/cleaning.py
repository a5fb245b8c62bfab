"""From columns of text, as people and spreadsheets write them, to typed columns."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from .dates import DATE, all_dates, parse_dates
from .errors import InputError, noting
from .kinds import FALSE_WORDS, TRUE_WORDS, ColumnSpec, Kind
from .texts import TextColumn, Texts, as_floats

ALWAYS_MISSING = frozenset({"", "n/a", "#n/a", "nan", "null", "#null!", ".", "<na>", "nat", r"\n"})
MISSING_AMONG_NUMBERS = ALWAYS_MISSING | {"na", "none", "?", "-", "--", "\u2013", "\u2014"}
WORDED_GAPS = frozenset(
    {"missing", "unknown", "unk", "nk", "n/k", "n.a.", "n.a", "#na"}
    | {f"not {word}" for word in ("known", "available", "applicable", "done", "recorded")}
    | {f".{letter}" for letter in ascii_lowercase}
)
"""Missing among many numbers or dates. Beside a few codes, Unknown is a level like them."""
_SAFE_TO_FOLD = ["y", "n", "no", "m", "f"]
_FEW_LEVELS = 5

_SPACERS = " '\u2019"
_GROUPING = {".": ",", ",": "."}
_NUMBER = {
    point: rf"[-+{chr(0x2212)}]?((\d+|[1-9]\d{{0,2}}([{group}{_SPACERS}]\d{{3}})+)([{point}]\d*)?"
    rf"|[{point}]\d+)(e[-+]?\d+)?"
    for point, group in _GROUPING.items()
}
_ANY_NUMBER = "|".join(_NUMBER.values())
_WHICH_MARK = (
    "is the {} in column '{}' a decimal mark or a thousands separator? "
    'Say `decimal: ","` or `decimal: "."`.'
)
_WITH_UNIT = re.compile(r"([$€£¥] ?)?[-+\d.,]+( ?[^\d\s.,+:-]\S*)?")


@dataclass(frozen=True)
class Spelling:
    """What a spec says about how a table is written; None leaves it to the table."""

    missing: Collection[str] | None = None
    decimal: str | None = None
    worded_gaps: bool = True


def clean(
    frame: pd.DataFrame,
    declared: Mapping[str, ColumnSpec],
    spelling: Spelling,
    analysed: Collection[str] = (),
    refusals: dict[str, str] | None = None,
) -> pd.DataFrame:
    """Type every column of text, and drop empty rows. Messages name rows by their index.

    `analysed` names the columns in which a missing value and a level give different results.
    Given `refusals`, a column that would be refused is left as it came, and noted there.
    """
    gap_words = MISSING_AMONG_NUMBERS if spelling.missing is None else spelling.missing
    specs = {name: declared.get(name, ColumnSpec()) for name in frame.columns}
    texts = {}
    for name in frame.columns:
        if frame[name].dtype.kind not in "iufbmM":
            with noting(name, refusals):
                texts[name] = TextColumn(frame[name], gap_words)
                if spelling.missing is None and spelling.worded_gaps:
                    texts[name] = _without_worded_gaps(frame[name], texts[name], specs[name])
    marks = {name: _decimal_marks(column.values) for name, column in texts.items()}
    voters = (name for name, column in texts.items() if not _coded(column, specs[name]))
    certain = {marks[name][0] for name in voters if len(marks[name]) == 1}
    table = _Table(
        spelling,
        point=spelling.decimal or (certain.pop() if len(certain) == 1 else None),
        gaps={gap for name, column in texts.items() if marks[name] for gap in column.gaps}
        - WORDED_GAPS,
    )
    typed = {name: frame[name] for name in frame.columns}
    for name, spec in specs.items():
        with noting(name, refusals):
            if name in texts:
                typed[name] = _typed(texts[name], spec, marks[name], table, name in analysed)
            elif spec.format and frame[name].dtype.kind in "iuf":  # Such as 20201227.
                digits = frame[name].map("{:.0f}".format, na_action="ignore")
                typed[name] = _dates(TextColumn(digits, gap_words), spec)
            elif frame[name].dtype.kind in "iufbmM":
                typed[name] = _standard(frame[name], spelling)
    cleaned = pd.DataFrame(typed, index=frame.index)
    return cleaned.dropna(how="all") if all(c.hasnans for c in typed.values()) else cleaned


@dataclass(frozen=True)
class _Table:
    """What the numeric columns show of a table's decimal mark and its words for missing."""

    spelling: Spelling
    point: str | None
    gaps: set[str]


def _coded(column: TextColumn, spec: ColumnSpec) -> bool:
    """Whether the user has said that the values are labels, however much they look like numbers."""
    return spec.kind in (Kind.CATEGORICAL, Kind.IDENTIFIER) or (
        column.categorical and not spec.kind
    )


def _without_worded_gaps(
    series: pd.Series[Any], column: TextColumn, spec: ColumnSpec
) -> TextColumn:
    if _coded(column, spec) or not column.words.among(WORDED_GAPS).any():
        return column
    bare = TextColumn(series, MISSING_AMONG_NUMBERS | WORDED_GAPS)
    many = len(bare.values) > max(_FEW_LEVELS, len(column.values) / 2)
    declared = spec.kind in (Kind.CONTINUOUS, Kind.INTEGER, Kind.DATE)
    return bare if declared or (many and bare.values.all_match(f"{_ANY_NUMBER}|{DATE}")) else column


def _decimal_marks(values: Texts) -> list[str]:
    """The marks under which all of `values` are numbers."""
    return [point for point, pattern in _NUMBER.items() if values.all_match(pattern)]


def _standard(series: pd.Series[Any], spelling: Spelling) -> pd.Series[Any]:
    """A column that came typed, in one dtype for its kind, with codes such as -99 made missing."""
    if series.dtype.kind == "M":
        dates = pd.to_datetime(series, utc=True).dt.tz_localize(None)
        beyond = (dates.dt.year <= pd.Timestamp.min.year) | (dates.dt.year >= pd.Timestamp.max.year)
        if beyond.any():
            raise InputError(
                f"column '{series.name}' has a date before 1678 or after 2261 in row "
                f"{series.index[beyond][0]}. Correct the value, or make it missing."
            )
        return dates.dt.as_unit("ns")
    if series.dtype.kind == "b":
        return series.astype("boolean" if series.hasnans else bool)
    if series.dtype.kind == "m":
        series = pd.to_timedelta(series).dt.total_seconds() / 86_400
    values = as_floats(series)
    if np.isinf(values).any():
        raise InputError(
            f"column '{series.name}' is infinite in row {series.index[np.isinf(values)][0]}. "
            "Correct the value, or make it missing."
        )
    codes = [float(code) for code in spelling.missing or () if re.fullmatch(r"-?\d+\.?\d*", code)]
    values = np.where(np.isin(values, codes), np.nan, values) if codes else values
    whole = np.array_equal(values, np.rint(values))
    if whole and (series.dtype.kind in "iu" or (np.abs(values) < 2**53).all()):
        return series.astype(np.int64)
    return pd.Series(values, series.index, name=series.name)


def _typed(
    column: TextColumn, spec: ColumnSpec, marks: list[str], table: _Table, analysed: bool
) -> pd.Series[Any]:
    values = column.values
    if spec.kind is Kind.IDENTIFIER:
        present = ~column.texts.among({""})
        return column.spread(column.texts[present].strings(), present)
    if spec.kind is Kind.DATE:
        return _dates(column, spec)
    numeric = spec.kind in (Kind.CONTINUOUS, Kind.INTEGER)
    guessed = spec.kind is None and not column.categorical and len(values) > _FEW_LEVELS
    if not marks and (numeric or guessed):
        values = _without_unit(values)
        marks = _decimal_marks(values)
    if numeric or (marks and not values.match(r"0\d+").any()):  # 007 is a code.
        if not (_coded(column, spec) and len(values)):
            return _numbers(column, values, marks, table)
        point = "." if values.match(r".*\..*").any() else table.point or "."
        if values.all_match(rf"-?\d+([{point}]\d+)?"):
            numbers = _numbers(column, values, [point], replace(table, point=point))
            # 1 and 1.0 are one code. The diagnoses 250.1 and 250.10 are two.
            fractions = values[~values.match(rf"-?\d+([{point}]0+)?")].strings()
            if len(set(fractions)) == len({text.rstrip("0") for text in fractions}):
                return numbers.astype("category") if column.categorical else numbers
    if spec.kind is None and all_dates(values):
        return _dates(column, spec)
    for pattern, what in ((_ANY_NUMBER, "numbers"), (DATE, "dates")) if guessed else ():
        fitting = values.match(pattern)
        if max(_FEW_LEVELS, len(values) / 2) < fitting.sum() < len(values):
            raise column.refuse(fitting, what)
    return _levels(column, spec, table, analysed)


def _without_unit(values: Texts) -> Texts:
    """Without the currency or unit, such as kg or %, if every value has the same one."""
    found = _WITH_UNIT.fullmatch(values.first())
    before, after = (
        (re.escape((unit or "").strip()) for unit in found.groups()) if found else ("", "")
    )
    pattern = f"{before} ?({_ANY_NUMBER}) ?{after}"
    if (before or after) and values.all_match(pattern):
        return values.replace(f"(?i)^{pattern}$", r"\1")
    return values


def _numbers(column: TextColumn, values: Texts, marks: list[str], table: _Table) -> pd.Series[Any]:
    # Other columns' commas do not make 1.234 a thousand: they may be lists, as 1,2 is.
    doubtful = table.point == "," and not table.spelling.decimal and len(marks) > 1
    if doubtful and values.match(r".*\..*").any():
        raise InputError(_WHICH_MARK.format("point", column.name))
    if table.point in marks:
        marks = [table.point]
    elif table.spelling.decimal or not marks:
        raise column.refuse(values.match(_NUMBER[table.point or "."]), "numbers")
    if len(marks) > 1 and values.match(".*,.*").any():
        raise InputError(_WHICH_MARK.format("comma", column.name))
    plain = values.replace(f"[{_GROUPING[marks[0]]}{_SPACERS}]|^[+]", "")
    plain = plain.replace(",", ".").replace("\u2212", "-")
    return _standard(column.spread(plain.numbers(), column.filled), table.spelling)


def _dates(column: TextColumn, spec: ColumnSpec) -> pd.Series[Any]:
    dates = parse_dates(column.values, column.name, spec.format)
    if dates.hasnans:
        raise column.refuse(np.asarray(dates.notna()), "dates")
    return column.spread(dates.to_numpy(), column.filled)


def _levels(column: TextColumn, spec: ColumnSpec, table: _Table, analysed: bool) -> pd.Series[Any]:
    """Categories, each in its declared spelling or else its commonest."""
    declared = [str(level) for level in spec.levels or ()]
    yes_no = _key(column.values).among(TRUE_WORDS | FALSE_WORDS).all()
    missing = column.gaps
    if table.spelling.missing is None and not yes_no:
        # NA and None are real levels in some tables. The table's other gaps tell which this is.
        missing = missing & (ALWAYS_MISSING | table.gaps) - set(map(str.lower, declared))
        if analysed and "na" in column.gaps - missing and not (table.gaps or missing or declared):
            raise InputError(
                f"is NA in column '{column.name}' a level or a missing value? "
                "Say `missing: []` or `missing: [NA]`."
            )
    present = ~column.words.among(missing)
    counts = np.bincount(column.positions[column.positions >= 0], minlength=len(present))[present]
    texts = Texts.tidy([*declared, *column.texts[present].strings()])
    names, keys = texts.strings(), _key(texts)
    # N, F and T are three arms, not two ways to say no and one to say yes.
    initials = keys.among(["y", "n"]).any() and keys.among(["t", "f"]).any()
    synonyms = yes_no and not initials and not _coded(column, spec)
    group = pd.factorize(keys.among(TRUE_WORDS) if synonyms else keys.strings())[0]
    by_claim = np.argsort(-np.append(np.full(len(declared), np.inf), counts), kind="stable")
    usual = names[by_claim[np.unique(group[by_claim], return_index=True)[1]]][group]
    if not (declared or yes_no):
        short = keys.match("..?") & ~keys.among(_SAFE_TO_FOLD)
        if (usual != names)[short].any():
            raise InputError(  # Genotypes such as AA and Aa differ in case alone.
                f"column '{column.name}' has short levels that differ only in letter case. "
                f"List the true ones: `columns: {{{column.name}: {{kind: categorical, "
                "levels: [...]}}`."
            )
    levels = np.where(texts.among(declared), names, usual)[len(declared) :]
    if yes_no and {level.lower() for level in levels} <= {"true", "false"}:
        flags = pd.array([level.lower() == "true" for level in levels], dtype="boolean")
        return _standard(column.spread(flags, present), table.spelling)
    codes, categories = pd.factorize(levels)
    return column.spread(pd.Categorical.from_codes(codes, pd.Index(categories)), present)


def _key(texts: Texts) -> Texts:
    """What the spellings of one level have in common."""
    keys = texts.lower()  # The class of all letters takes a millisecond to compile.
    return keys.replace(r"(\pL)\.$", r"\1") if keys.match(r".*\.").any() else keys
