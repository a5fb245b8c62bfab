"""Any program that reads and writes Parquet, as a generator.

Nothing stays on disk between calls. Each gets a new private folder, and what the fit leaves in
`{model}` is kept in memory, so a fitted generator can be copied like any other.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field, ValidationInfo

from ..data import Column, InputError, Schema
from ..data.errors import suggest
from ..data.levels import find_levels
from ..data.settings import Several
from .contract import ADAPTERS, Traits
from .program import Program, Workspace, carried, merged, workspace

FIT_PLACEHOLDERS = ("train", "schema", "model", "seed")
PLACEHOLDERS = (*FIT_PLACEHOLDERS, "rows", "out")


def _argument(item: object) -> str:
    if isinstance(item, dict) and [*item.values()] == [None]:  # YAML's reading of a bare {out}.
        [name] = item
        if name not in PLACEHOLDERS:
            raise InputError(f"unknown placeholder {{{name}}}. {suggest(name, PLACEHOLDERS)}")
        return f"{{{name}}}"
    if not isinstance(item, str | int | float | Path) or "\0" in str(item):
        raise InputError("each argument is text or a number. Quote it.")
    return json.dumps(item) if isinstance(item, bool) else str(item)


def _program(items: object, info: ValidationInfo) -> Program | None:
    if items is None and info.field_name == "fit_command":
        return None
    if not (isinstance(items, list | tuple) and items):
        raise InputError("no shell runs it, so write a list, as in [Rscript, draw.R, '{out}'].")
    return Program.read([*map(_argument, items)], info.context or Path.cwd())


def _files(names: tuple[str, ...], info: ValidationInfo) -> dict[str, bytes]:
    return merged(*(carried(name, info.context or Path.cwd()) for name in names))


@ADAPTERS.declare("command")
@dataclass
class Command:
    """Any program that reads and writes Parquet files."""

    traits: ClassVar[Traits] = Traits(imports=("pyarrow.parquet",), seconds=20)

    sample_command: Annotated[Any, AfterValidator(_program)]
    fit_command: Annotated[Any, AfterValidator(_program)] = None
    files: Annotated[Several[str], AfterValidator(_files), Field(validate_default=True)] = ()

    def __post_init__(self) -> None:
        sampling = self.sample_command.placeholders
        fitting = self.fit_command.placeholders if self.fit_command else set()
        for name in ("out", "rows"):
            if name not in sampling:
                raise InputError(f"sample_command needs '{{{name}}}' among its arguments.")
            if name in fitting:
                raise InputError(f"'{{{name}}}' has no value in fit_command. Take it out.")
        if self.fit_command and "model" not in fitting & sampling:
            raise InputError("only '{model}' lasts from the fit. Give it to both commands.")
        if "train" not in fitting | sampling:
            raise InputError("no command reads the training rows. Add '{train}' to one.")
        for program in filter(None, [self.fit_command, self.sample_command]):
            merged(*program.files.items(), *self._extra.items())

    @property
    def _extra(self) -> dict[str, bytes]:
        return dict(self.files)  # type: ignore[arg-type]

    def fit(self, data: pd.DataFrame, schema: Schema, seed: int) -> None:
        self._schema, self._model = schema, dict[str, bytes]()
        table = pd.DataFrame({c.name: _storable(c, data[c.name]) for c in schema.modelled})
        self._inputs = {"train": table.to_parquet(index=False), "schema": _described(schema)}
        if self.fit_command:
            with workspace() as space:
                model = self._call(space, self.fit_command, seed)
                files = (path for path in model.rglob("*") if path.is_file())
                self._model = {str(path.relative_to(model)): path.read_bytes() for path in files}

    def sample(self, n: int, seed: int) -> pd.DataFrame:
        if n == 0:
            return self._schema.decode(np.empty((0, len(self._schema.modelled))))
        with workspace() as space:
            out = space.folder / "sample.parquet"
            self._call(space, self.sample_command, seed, rows=n, out=out)
            try:
                rows = pd.read_parquet(out).reset_index(drop=True)
            except OSError, ValueError, NotImplementedError:
                fault = "wrote no readable Parquet file to '{out}'."
                raise space.fault(self.sample_command, fault) from None
        for column in self._schema.modelled:
            if column.discrete and column.name in rows:
                rows[column.name] = _as_levels(column, rows[column.name])
        return rows

    def _call(self, space: Workspace, program: Program, seed: int, **values: object) -> Path:
        """Run a program, and return its model's folder."""
        for name, file in (("train", "train.parquet"), ("schema", "schema.json")):
            if name in program.placeholders:
                (space.folder / file).write_bytes(self._inputs[name])
                values[name] = space.folder / file
        model = space.write("model", self._model)
        space.run(program, self._extra, {**values, "model": model, "seed": seed % 2**31})
        return model


def _storable(column: Column, series: pd.Series[Any]) -> pd.Series[Any]:
    """A Parquet column has one type, so mixed levels go as text."""
    mixed = len({type(level) for level in column.levels}) > 1
    return series.astype(object).map(str, na_action="ignore") if mixed else series


def _described(schema: Schema) -> bytes:
    columns = [
        {"name": c.name, "kind": c.kind, "nullable": c.nullable, "levels": c.levels}
        | {key: None if np.isnan(end) else end for key, end in (("min", c.min), ("max", c.max))}
        for c in schema.modelled
    ]
    return json.dumps({"columns": columns, "roles": asdict(schema.roles)}, default=str).encode()


def _as_levels(column: Column, series: pd.Series[Any]) -> Any:
    """R returns the level 1 as "1". One that the column lacks stays, and is scored as invalid."""
    codes, seen = pd.factorize(series)
    exact = {str(level): level for level in column.levels}
    values = [exact.get(str(value), value) for value in seen.tolist()]
    found = find_levels(column.levels, values)
    levels = [value if level is None else level for value, level in zip(values, found, strict=True)]
    return pd.Series([*levels, None], dtype=object).take(codes).infer_objects().to_numpy()
