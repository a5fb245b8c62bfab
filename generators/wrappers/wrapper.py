"""What a wrapper is, and how one is declared."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pandas as pd

from ...data import Floats, InputError, Schema, SynthgridError
from ...data.registry import Registry
from ...data.settings import construct
from ..contract import Context, Generator, report_of, traits_of


class Wrapper(ABC):
    """A dataclass, whose fields are its parameters."""

    version: ClassVar[int] = 1
    """Raise it when the output changes, so that stored scores are superseded."""
    inner: Generator

    @property
    def imports(self) -> tuple[str, ...]:
        """As in `Traits`."""
        return ()

    def first_stage(self) -> Wrapper | None:
        """A wrapper that fits the inner generator as this one does, and samples it unchanged.

        Wrappers with equal first stages can share one fit, through `after`.
        """
        return None

    def after(self, stage: Generator) -> Self:
        """Round its first stage, which is fitted already. Only the rest is left to fit."""
        return self.around(_Fitted(stage))

    def around(self, inner: Generator) -> Self:
        check_wrappable(inner)
        wrapped = copy.copy(self)
        wrapped.inner = inner
        return wrapped

    @abstractmethod
    def fit(
        self, data: pd.DataFrame, schema: Schema, seed: int, context: Context | None = None
    ) -> None: ...

    @abstractmethod
    def sample(self, n: int, seed: int) -> pd.DataFrame: ...


@dataclass
class _Fitted:
    generator: Generator

    def fit(self, data: pd.DataFrame, schema: Schema, seed: int) -> None:
        pass

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        return self.generator.sample(n, seed)

    def report(self) -> dict[str, float]:
        return report_of(self.generator)


def check_wrappable(inner: object) -> None:
    if traits_of(inner).private:
        raise InputError(
            "wrappers read the real rows without paying, so a private generator takes none."
        )


def encoded_sample(inner: Generator, schema: Schema, n: int, seed: int) -> Floats:
    """An unknown level is an error, since decoding would pass it off as a gap."""
    values = schema.encode(inner.sample(n, seed))
    for column, codes in zip(schema.modelled, values.T, strict=True):
        if column.discrete and (codes >= len(column.levels)).any():
            raise SynthgridError(
                f"the wrapped generator gave a level that column '{column.name}' does not have"
            )
    return values


WRAPPERS: Registry[type[Wrapper]] = Registry("wrapper", __package__)

wrapper = WRAPPERS.declare


def wrap(inner: Generator, name: str, /, **params: Any) -> Generator:
    """A generator that is not yet fitted, inside the wrapper of this name."""
    return construct(WRAPPERS[name], params).around(inner)
