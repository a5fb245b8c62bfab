"""Hashes of settings, tables and live code that are the same in every process."""

import dis
import hashlib
import inspect
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from .sources import Sources, is_library

_BOOKKEEPING = {"__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__"}
_ANNOTATIONS = {"__annotate_func__", "__annotations_cache__"}
"""The second appears when they are first read."""
_CACHES = {"_abc_impl", "__slotnames__", "__dataclass_fields__", "__dataclass_params__"}


def fingerprint(*values: object) -> str:
    """A short hash of the content of `values`."""
    digest = hashlib.blake2b(digest_size=12)
    for piece in _pieces(values, ()):
        digest.update(piece if isinstance(piece, bytes) else piece.encode(errors="replace"))
        digest.update(b"\0")
    return digest.hexdigest()


def _pieces(value: Any, parents: tuple[int, ...]) -> Iterator[str | bytes]:
    if value is None or isinstance(value, str | bytes | int | float | complex | np.generic):
        yield repr(value)
    elif id(value) in parents:
        yield "<cycle>"
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"{value.dtype}{value.shape}"
        yield value.tobytes()
    elif isinstance(value, set | frozenset):
        yield from sorted(fingerprint(item) for item in value)
    else:
        yield f"<{type(value).__name__}"
        for part in _parts(value):
            yield from _pieces(part, (*parents, id(value)))
        yield ">"


def _parts(value: Any) -> list[Any]:
    """What defines a compound value. The user's own code is opened; a library's is named."""
    if isinstance(value, list | tuple | np.ndarray):
        return list(value)
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(getattr(value, "fingerprint", None), str):  # A plug-in, less its paths.
        return [value.fingerprint]
    if isinstance(value, BaseModel):
        # Without defaults, so that a new optional key leaves stored results current.
        return [value.model_dump(exclude_defaults=True)]
    if isinstance(value, pd.DataFrame | pd.Series):
        labels = list(value.columns) if isinstance(value, pd.DataFrame) else []
        return [labels, pd.util.hash_pandas_object(value).to_numpy()]
    if isinstance(value, types.CodeType):
        imports = (i.argval for i in dis.get_instructions(value) if i.opname == "IMPORT_NAME")
        imported = [Sources.importable(module).texts for module in imports if module]
        return [value.co_code, value.co_consts, value.co_names, imported]
    if isinstance(value, types.ModuleType):
        return [value.__name__, Sources.importable(value.__name__).texts]
    if isinstance(value, property):
        return [value.fget]
    if hasattr(value, "__func__"):
        return [value.__func__]
    if inspect.isclass(value) or inspect.isroutine(value):
        module = getattr(value, "__module__", None)
        if is_library(module or "builtins"):
            return [module, getattr(value, "__qualname__", None)]
        if inspect.isclass(value):
            ignored = _BOOKKEEPING | _ANNOTATIONS | _CACHES
            members = {k: v for k, v in vars(value).items() if k not in ignored}
            return [value.__bases__, members]
        if inspect.isfunction(value):
            used = {k: value.__globals__[k] for k in _names(value.__code__) & {*value.__globals__}}
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, used, closure]
    if hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    try:
        state = value.__reduce_ex__(4)
    except TypeError:  # A lock, an open file: it has no content.
        return []
    if isinstance(state, str):
        return [state]
    return [*state[:3], *(list(items or ()) for items in state[3:5])]


def _names(code: types.CodeType) -> set[str]:
    inner = (const for const in code.co_consts if isinstance(const, types.CodeType))
    return set(code.co_names).union(*map(_names, inner))
