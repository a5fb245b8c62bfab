"""A user's study and generator, loaded and checked before any work starts."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ...data import Dataset, Ints
from ...data.dataset import load_with_identifiers
from ...data.redaction import masking
from ...tasks import Trainer
from ..entries import CardLike, Table, check_seed, dataset_entry, one_generator
from ..progress import fitting_bar
from ..recipes import Recipe

DEFAULT_GENERATOR = "bootstrap"


@dataclass(frozen=True, eq=False)
class Study:
    dataset: Dataset
    identifiers: pd.DataFrame
    """For each row, what lets the user find it again."""
    generator: Recipe
    source: Path | None

    @classmethod
    def load(
        cls, data: Table, card: CardLike, keys: Mapping[str, Any], generator: Any, seed: int
    ) -> Self:
        check_seed(seed)
        entry, folder = dataset_entry(data, card, keys)
        recipe = one_generator(generator)
        return cls(*load_with_identifiers(entry, folder), recipe, entry.get("path"))

    @contextmanager
    def training(self, shown: bool) -> Iterator[Trainer]:
        with fitting_bar(shown) as context, masking(self.generator.name, self.dataset.frame):
            yield Trainer(self.generator.make, context)

    def identified(self, rows: pd.DataFrame, real: Ints, patient: Ints) -> pd.DataFrame:
        """`rows` with the identifiers of the `real` rows. At -1, `patient` gives a number."""
        known = rows_at(self.identifiers, real)
        if name := self.dataset.id:
            fresh = np.char.add("synthetic-", (patient + 1).astype(str))
            known[name] = np.where(real < 0, fresh, known[name].astype(str))
        return pd.concat([known, rows.reset_index(drop=True)], axis=1)

    @property
    def omissions(self) -> list[str]:
        names = ", ".join(name for name in self.dataset.ignored if name not in self.identifiers)
        return [f"Left out of the tables, as they identify patients: {names}."] if names else []

    @property
    def confidentiality(self) -> str:
        copies = " Those of bootstrap are copies of real patients." * self._default
        return f"The tables are as confidential as the input, synthetic rows too.{copies}"

    @property
    def _default(self) -> bool:
        default = one_generator(DEFAULT_GENERATOR)
        return self.generator.key == default.key

    @property
    def cautions(self) -> list[str]:
        if self._default:
            return []
        return [
            f"No interval sees a generator's own bias. Before you rely on {self.generator.name}, "
            "measure its error rates on simulated studies like yours."
        ]


def rows_at(frame: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    """Blank at -1. Integers stay whole."""
    whole = dict.fromkeys(frame.select_dtypes("integer"), "Int64")
    nullable = frame.astype(whole | dict.fromkeys(frame.select_dtypes(bool), "boolean"))
    return nullable.reindex(rows).reset_index(drop=True)
