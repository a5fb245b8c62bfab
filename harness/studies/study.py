"""A user's study and generator, loaded and checked before any work starts."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import Progress

from ...data import Dataset, InputError, Ints, SynthgridError, card_names
from ...data.dataset import load_with_identifiers
from ...data.errors import located
from ...data.redaction import describe_error
from ...data.settings import validating
from ...generators import Context
from ...tasks import Trainer
from ..entries import CardLike, Table, card_keys, check_seed, origin_of
from ..recipes import Recipe, generator_recipes
from ..spec import GeneratorEntry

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
        entry, folder = card_keys(card, keys)
        for key in sorted({"path", "data", "source", "use"}.intersection(entry)):
            raise InputError(f"the table is the first argument. Leave out `{key}`.")
        built_in = isinstance(data, str) and data in card_names() and not os.path.isfile(data)
        entry |= {"use": data} if built_in else origin_of(data)
        if "data" in entry:
            entry.setdefault("name", "study")
        with located("generator"):
            with validating():
                chosen = GeneratorEntry.model_validate(generator)
            recipe = next(generator_recipes(chosen, Path.cwd()))
            if chosen.sweep or recipe.maker is None:
                raise InputError("name one generator, such as sequential-trees.")
        return cls(*load_with_identifiers(entry, folder), recipe, entry.get("path"))

    @contextmanager
    def training(self, shown: bool) -> Iterator[Trainer]:
        """An error of the generator's may quote patients, so it is passed on masked."""
        console = Console(stderr=True)
        with Progress(
            console=console, transient=True, disable=not (shown and console.is_terminal)
        ) as bar:
            task = bar.add_task("fitting", total=1)
            context = Context(progress=lambda share: bar.update(task, completed=share))
            try:
                yield Trainer(self.generator.make, context)
            except InputError:
                raise
            except Exception as error:
                reason = describe_error(error, self.dataset.frame)
                raise SynthgridError(f"{self.generator.name} failed: {reason}") from None

    def identified(self, rows: pd.DataFrame, real: Ints, patient: Ints) -> pd.DataFrame:
        """`rows` with the identifiers of the `real` rows. At -1, `patient` gives a number."""
        known = self.identifiers.convert_dtypes().reindex(real).reset_index(drop=True)
        if name := self.dataset.id:
            fresh = np.char.add("synthetic-", (patient + 1).astype(str))
            known[name] = np.where(real < 0, fresh, known[name].astype(str))
        return pd.concat([known, rows.reset_index(drop=True)], axis=1)

    @property
    def confidentiality(self) -> str:
        copies = " Those of bootstrap are copies of real patients." * self._default
        return f"The tables are as confidential as the input, synthetic rows too.{copies}"

    @property
    def _default(self) -> bool:
        default = next(generator_recipes(GeneratorEntry(use=DEFAULT_GENERATOR), Path()))
        return self.generator.key == default.key

    @property
    def cautions(self) -> list[str]:
        if self._default:
            return []
        return [
            f"No interval sees a generator's own bias. Before you rely on {self.generator.name}, "
            "measure its error rates on simulated studies like yours."
        ]
