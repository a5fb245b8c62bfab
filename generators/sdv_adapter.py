"""A single-table synthesizer of the SDV package.

Left alone, SDV samples from a fixed seed, and its transformers from streams that the first rows
decide. Here the seeds reach both. It is told each column's kind, since its own detection would
replace what it takes for personal data with fakes.
"""

import importlib.util
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..data import InputError, Schema
from ..data.errors import located, suggest
from ..data.settings import check_params, signature_of
from .contract import ADAPTERS, Context, Traits

_SUFFIX = "Synthesizer"
_TABLE = "patients"


@ADAPTERS.declare("sdv")
@dataclass
class SDV:
    """A synthesizer of the SDV package, with `options` for its constructor."""

    traits: ClassVar[Traits] = Traits(imports=("torch._dynamo", f"{__package__}._sdv"), seconds=10)

    synthesizer: str = "GaussianCopula"
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if importlib.util.find_spec("sdv") is None:
            raise InputError("SDV is not installed. Install synthgrid with its extra `sdv`.")
        self.synthesizer = self.synthesizer.removesuffix(_SUFFIX)
        cls = self._class()
        with located("options"):
            for key in sorted(self.options.keys() & {"metadata", "enable_gpu"}):
                raise InputError(f"synthgrid sets `{key}`. Take it out.")
            check_params(cls, {"metadata": None, **self.options})

    def _class(self) -> Any:
        from ._sdv import single_table

        classes = {
            name.removesuffix(_SUFFIX): cls
            for name, cls in vars(single_table).items()
            if hasattr(cls, "_set_random_state")
        }
        if self.synthesizer not in classes:
            mend = suggest(self.synthesizer, classes)
            raise InputError(f"SDV has no synthesizer '{self.synthesizer}' to fit. {mend}")
        return classes[self.synthesizer]

    def fit(
        self, data: pd.DataFrame, schema: Schema, seed: int, context: Context | None = None
    ) -> None:
        from ._sdv import Metadata

        # Another order of rows gives the transformers other streams.
        values = np.random.default_rng(seed).permutation(schema.encode(data))
        columns, kinds = {}, {}
        for column, x in zip(schema.modelled, values.T, strict=True):
            if len(np.unique(x)) > 1:
                label = schema.is_label(column)
                columns[column.name] = x.astype(str).astype(object) if label else x
                kinds[column.name] = {"sdtype": "categorical" if label else "numerical"}
        self._schema = schema
        self._constants = np.where([name in columns for name in schema.position], 0, values[0])
        self._model: Any = None
        if not columns:
            return
        cls, options = self._class(), dict(self.options)
        if "enable_gpu" in signature_of(cls).parameters:  # Only if the cell was given one.
            options["enable_gpu"] = context is not None and context.device.startswith("cuda")
        with _contained(seed):
            metadata = Metadata.load_from_dict({"tables": {_TABLE: {"columns": kinds}}})
            self._model = cls(metadata, **options)
            self._model.fit({_TABLE: pd.DataFrame(columns)})

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        values = np.tile(self._constants, (n, 1))
        if n and self._model is not None:
            rng = np.random.default_rng(seed)
            with _contained(seed):
                self._model._set_random_state(int(rng.integers(2**31)))  # It has no public way.
                for transformer in filter(None, self._model.get_transformers().values()):
                    state = np.random.RandomState(rng.integers(2**31))
                    transformer.set_random_state(state, "reverse_transform")
                for name, column in self._model.sample(n)[_TABLE].items():
                    values[:, self._schema.position[name]] = column.astype(float)
        return self._schema.decode(values)


@contextmanager
def _contained(seed: int) -> Iterator[None]:
    """Seeded global states, which are put back, one process, and no warnings that quote rows."""
    import joblib
    import torch
    from ctgan.synthesizers.base import set_random_states

    states = np.random.RandomState(seed % 2**32), torch.Generator().manual_seed(int(seed))
    with (
        set_random_states(states, lambda after: None),
        joblib.parallel_config(backend="sequential"),
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(sys.stderr),
    ):
        yield
