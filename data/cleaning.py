"""From columns of text, as people and spreadsheets write them, to typed columns."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .dates import looks_like_date, parse_dates
from .errors import InputError
from .kinds import ColumnSpec, Kind, truth
from .schema import Ints

ALWAYS_MISSING = frozenset({"", "n/a", "#n/a", "nan", "null", ".", "<na>", "nat", r"\n"})
MISSING_AMONG_NUMBERS = ALWAYS_MISSING | {"na", "none", "?", "-", "--", "\u2013", "\u2014"}
_SAFE_TO_FOLD = frozenset({"y", "n", "no", "m", "f"})
_FEW_LEVELS = 5


def _number(point: str, group: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group} '\u2019\u00a0\u202f]\d{{3}})+)"
    return re.compile(rf"[-+\u2212]?({whole}([{point}]\d*)?|[{point}]\d+)([eE][-+]?\d+)?")


_NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
_TO_PLAIN = {
    point: str.maketrans(f"{point}\u2212", ".-", f"{group} '\u2019\u00a0\u202f")
    for point, group in (".,", ",.")
}
_PADDED_CODE = re.compile(r"0\d+")


@dataclass(frozen=True)
class Spelling:
    """What a spec says about how a table is written; None leaves it to the table."""

    missing: Collection[str] | None = None
    decimal: str | None = None


class _TextColumn:
    """A column's distinct texts, and which one each row holds."""

    def __init__(self, series: "pd.Series[Any]", declared: ColumnSpec, spelling: Spelling) -> None:
        self.name, self.index, self.declared = str(series.name), series.index, declared
        try:
            positions, seen = pd.factorize(series)
        except TypeError:
            raise InputError(
                f"column '{self.name}' holds lists or records. Flatten it, or `drop` it."
            ) from None
        self.texts = [*(" ".join(str(value).split()) for value in seen), ""]
        self.positions: Ints = np.where(positions < 0, len(seen), positions)
        self.folded = [text.casefold() for text in self.texts]
        gaps = MISSING_AMONG_NUMBERS if spelling.missing is None else {"", *spelling.missing}
        self.filled = [i for i, word in enumerate(self.folded) if word not in gaps]
        self.gaps = {self.folded[i] for i in np.unique(self.positions)}.intersection(gaps)
        self.coded = isinstance(series.dtype, pd.CategoricalDtype)
        self.numbers = {
            point: [i for i in self.filled if shape.fullmatch(self.texts[i])]
            for point, shape in _NUMBER.items()
        }

    def all_numbers(self, point: str) -> bool:
        return len(self.numbers[point]) == len(self.filled)

    def spread(self, values: Any) -> "pd.Series[Any]":
        return pd.Series(values[self.positions], index=self.index, name=self.name)

    def refuse(self, fitting: Collection[int], what: str) -> InputError:
        odd = np.isin(self.positions, list(set(self.filled) - set(fitting)))
        return InputError(
            f"column '{self.name}' holds {what}, but not in row {self.index[odd][0]} "
            f"({odd.sum()} such rows). Correct the value, list its text under `missing`, or "
            f"declare `columns: {{{self.name}: categorical}}`."
        )


def clean(
    frame: pd.DataFrame,
    declared: Mapping[str, ColumnSpec],
    spelling: Spelling,
    analysed: Collection[str] = (),
) -> pd.DataFrame:
    """Type every column of text, and drop empty rows. Messages name rows by their index.

    `analysed` names the columns in which a missing value and a level give different results.
    """
    texts = {
        name: _TextColumn(frame[name], declared.get(name, ColumnSpec()), spelling)
        for name in frame.columns
        if frame[name].dtype.kind not in "iufbM"
    }
    numeric = [c for c in texts.values() if c.all_numbers(".") or c.all_numbers(",")]
    points = {p for c in numeric for p, other in (".,", ",.") if not c.all_numbers(other)}
    gaps = {gap for column in numeric for gap in column.gaps}
    typed = {}
    for name in frame.columns:
        if name in texts:
            point = spelling.decimal or (next(iter(points)) if len(points) == 1 else None)
            typed[name] = _typed(texts[name], point, spelling, gaps, name in analysed)
        elif name in declared and declared[name].format and frame[name].dtype.kind != "M":
            digits = frame[name].astype("Int64").astype("string")
            typed[name] = _dates(_TextColumn(digits, declared[name], spelling))
        else:
            typed[name] = _without_codes(frame[name], spelling)
    return pd.DataFrame(typed, index=frame.index).dropna(how="all")


def _without_codes(series: "pd.Series[Any]", spelling: Spelling) -> "pd.Series[Any]":
    """A column that came typed, with codes such as -99 made missing, in a NumPy dtype."""
    if series.dtype.kind == "M":
        return pd.to_datetime(series, utc=True).dt.tz_localize(None).dt.as_unit("ns")
    if series.dtype.kind == "b":
        return series.astype("boolean" if series.hasnans else bool)
    codes = [float(code) for code in spelling.missing or () if _NUMBER["."].fullmatch(code)]
    values = series.to_numpy(float, na_value=np.nan)
    if np.isinf(values).any():
        raise InputError(
            f"column '{series.name}' is infinite in row {series.index[np.isinf(values)][0]}. "
            "Correct the value, or make it missing."
        )
    values = np.where(np.isin(values, codes), np.nan, values)
    if np.array_equal(values, np.rint(values)) and series.dtype.kind in "iu":
        return series.astype(np.int64)
    whole = np.array_equal(values, np.rint(values)) and bool((np.abs(values) < 2**53).all())
    return pd.Series(values.astype(np.int64) if whole else values, series.index, name=series.name)


def _typed(
    column: _TextColumn, point: str | None, spelling: Spelling, gaps: set[str], analysed: bool
) -> "pd.Series[Any]":
    kind = column.declared.kind
    texts = [column.texts[i] for i in column.filled]
    if kind is Kind.IDENTIFIER:
        return column.spread(np.array([text or None for text in column.texts], dtype=object))
    if kind is Kind.DATE:
        return _dates(column)
    fitting = max(column.numbers.values(), key=len)
    if kind in (Kind.CONTINUOUS, Kind.INTEGER):
        return _numbers(column, point, spelling)
    if len(fitting) == len(texts) and not any(map(_PADDED_CODE.fullmatch, texts)):
        numbers = _numbers(column, point, spelling)
        return numbers.astype("category") if column.coded and texts else numbers
    if kind is None:
        dates = [i for i in column.filled if looks_like_date(column.texts[i])]
        if texts and len(dates) == len(texts):
            return _dates(column)
        for fit, what in ((fitting, "numbers"), (dates, "dates")):
            if max(_FEW_LEVELS, len(texts) / 2) < len(fit) < len(texts) and not column.coded:
                raise column.refuse(fit, what)
    return _levels(column, spelling, gaps, analysed)


def _numbers(column: _TextColumn, point: str | None, spelling: Spelling) -> "pd.Series[Any]":
    possible = [p for p in spelling.decimal or ".," if column.all_numbers(p)]
    if not possible:
        raise column.refuse(column.numbers[point or "."], "numbers")
    if point in possible:
        possible = [point]
    if len(possible) > 1 and any("," in column.texts[i] for i in column.filled):
        raise InputError(
            f"is the comma in column '{column.name}' a decimal mark or a thousands separator? "
            'Say `decimal: ","` or `decimal: "."`.'
        )
    values = np.full(len(column.texts), np.nan)
    plain = _TO_PLAIN[possible[0]]
    values[column.filled] = [float(column.texts[i].translate(plain)) for i in column.filled]
    return _without_codes(column.spread(values), spelling)


def _dates(column: _TextColumn) -> "pd.Series[Any]":
    texts = [column.texts[i] for i in column.filled]
    parsed = parse_dates(texts, column.name, column.declared.format)
    if parsed.hasnans:
        raise column.refuse(np.array(column.filled)[parsed.notna()].tolist(), "dates")
    values = np.full(len(column.texts), np.datetime64("NaT"), dtype="datetime64[ns]")
    values[column.filled] = parsed.to_numpy()
    return column.spread(values)


def _levels(
    column: _TextColumn, spelling: Spelling, gaps: set[str], analysed: bool
) -> "pd.Series[Any]":
    """Categories. `gaps` holds the ways in which the table's numeric columns say missing."""
    declared = [str(level) for level in column.declared.levels or ()]
    yes_no = all(truth(column.texts[i]) is not None for i in column.filled)
    missing = column.gaps
    if spelling.missing is None and not yes_no:
        # NA and None are real levels in some tables. The table's other gaps tell which this is.
        missing = missing & (ALWAYS_MISSING | gaps)
        if analysed and "na" in column.gaps - missing and not (gaps or missing or declared):
            raise InputError(
                f"is NA in column '{column.name}' a level or a missing value? "
                "Say `missing: []` or `missing: [NA]`."
            )
    counts = np.bincount(column.positions, minlength=len(column.texts))
    spellings: dict[str, Counter[str]] = {}
    for text, word, count in zip(column.texts, column.folded, counts, strict=True):
        if word not in missing and count:
            spellings.setdefault(word, Counter())[text] += count
    usual = {word: seen.most_common(1)[0][0] for word, seen in spellings.items()}
    for word, seen in spellings.items():
        if len(seen) > 1 and len(word) <= 2 and word not in _SAFE_TO_FOLD and not declared:
            raise InputError(  # Genotypes such as AA and Aa differ in case alone.
                f"column '{column.name}' has short levels that differ only in letter case. "
                f"List the true ones: `columns: {{{column.name}: {{kind: categorical, "
                "levels: [...]}}`."
            )
    usual |= {level.casefold(): level for level in declared}
    levels: list[Any] = [
        text if text in declared else usual.get(word)
        for text, word in zip(column.texts, column.folded, strict=True)
    ]
    if yes_no:  # One spelling each for yes and for no.
        word_for = {truth(level): level for level in [*reversed(usual.values()), *declared]}
        if set(map(str.casefold, word_for.values())) == {"true", "false"}:
            says = [None if level is None else truth(level) for level in levels]
            return _without_codes(column.spread(pd.array(says, dtype="boolean")), spelling)
        levels = [level and word_for[truth(level)] for level in levels]
    return column.spread(pd.Categorical(levels)).cat.remove_unused_categories()
