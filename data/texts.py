"""A column of text as its distinct values, so that cleaning never loops over rows in Python."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .errors import InputError

_FIRST_LOOK = 100
_INVISIBLE = r"[\x00\x{200b}\x{200e}\x{200f}\x{feff}]"


class Texts:
    """An array of strings. Patterns are RE2's, match a whole string and ignore case."""

    def __init__(self, array: Any) -> None:
        self._array = array

    @classmethod
    def tidy(cls, values: Any) -> Texts:
        """`values` as text in one Unicode form, with no padding and single spaces."""
        array = pa.array(pd.array(values, dtype="string[pyarrow]")).cast(pa.large_string())
        if not pc.all(pc.string_is_ascii(array), min_count=0).as_py():
            array = pc.utf8_normalize(array, "NFKC")
        array = cls(array).replace(_INVISIBLE, "")._array
        return cls(pc.utf8_trim_whitespace(array)).replace(r"\s{2,}|[\t\n\r]", " ")

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, chosen: NDArray[np.bool_]) -> Texts:
        return self if chosen.all() else Texts(self._array.filter(chosen))

    def first(self) -> str:
        return str(self._array[0].as_py())

    def strings(self) -> NDArray[np.object_]:
        return np.asarray(self._array.to_numpy(zero_copy_only=False))

    def numbers(self) -> NDArray[np.float64]:
        return np.asarray(self._array.cast(pa.float64()).to_numpy(zero_copy_only=False))

    def lower(self) -> Texts:
        return Texts(pc.utf8_lower(self._array))

    def replace(self, pattern: str, by: str) -> Texts:
        if not pc.any(pc.match_substring_regex(self._array, pattern)).as_py():
            return self
        return Texts(pc.replace_substring_regex(self._array, pattern, by))

    def among(self, words: Collection[str]) -> NDArray[np.bool_]:
        return np.asarray(pc.is_in(self._array, pa.array(list(words), pa.large_string())), bool)

    def match(self, pattern: str) -> NDArray[np.bool_]:
        found = pc.match_substring_regex(self._array, f"^(?:{pattern})$", ignore_case=True)
        return np.asarray(found, dtype=bool)

    def all_match(self, pattern: str) -> bool:
        if len(self) > _FIRST_LOOK and not Texts(self._array[:_FIRST_LOOK]).all_match(pattern):
            return False
        return bool(self.match(pattern).all())


def as_floats(series: pd.Series[Any]) -> NDArray[np.float64]:
    """Numbers as float64. A float32 stands for its shortest decimal, so 0.1 stays equal to 0.1."""
    if series.dtype.kind == "f" and getattr(series.dtype, "itemsize", 8) == 4:
        return Texts(pa.array(series).cast(pa.string())).numbers()
    return series.to_numpy(float, na_value=np.nan)


class TextColumn:
    """`texts` holds the distinct values, and `positions` says which one each row has.

    `filled` marks the texts that are none of `gap_words`, and `gaps` holds those that occur.
    """

    def __init__(self, series: pd.Series[Any], gap_words: Collection[str]) -> None:
        self.name, self._index = str(series.name), series.index
        self.categorical = isinstance(series.dtype, pd.CategoricalDtype)
        try:
            self.positions, seen = pd.factorize(series)
            self.texts = Texts.tidy(seen)
        except UnicodeError:
            raise InputError(
                f"column '{self.name}' holds bytes that are not UTF-8. Decode it, or `drop` it."
            ) from None
        except TypeError, pa.ArrowException:
            raise InputError(
                f"column '{self.name}' holds lists or records. Flatten it, or `drop` it."
            ) from None
        self.words = self.texts.lower()
        self.filled = ~self.words.among({"", *gap_words})
        self.values = self.texts[self.filled]
        self.gaps = set(self.words[~self.filled].strings())
        if (self.positions < 0).any():
            self.gaps.add("")

    def spread(self, values: Any, chosen: NDArray[np.bool_]) -> pd.Series[Any]:
        """The column with `values` in place of the `chosen` texts, and gaps for the others."""
        at = np.append(np.where(chosen, np.cumsum(chosen) - 1, -1), -1)[self.positions]
        taken = pd.api.extensions.take(values, at, allow_fill=True)
        return pd.Series(taken, index=self._index, name=self.name)

    def refuse(self, fitting: NDArray[np.bool_], what: str) -> InputError:
        """The error for `values` that are not all `what`. It names rows, never their text."""
        odd = np.isin(self.positions, np.flatnonzero(self.filled)[~fitting])
        return InputError(
            f"column '{self.name}' holds {what}, but not in row {self._index[odd][0]} "
            f"({odd.sum()} such rows). Correct the value, list its text under `missing`, or "
            f"declare `columns: {{{self.name}: categorical}}`."
        )
