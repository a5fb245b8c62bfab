"""Reading YAML and validating settings, with messages that name the key at fault."""

import inspect
import re
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from .errors import InputError, suggest

MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 1_000_000
MAX_NAME_LENGTH = 200


_LAYOUT = re.compile("(^|[:,-])[ \xa0]+", re.MULTILINE)
_YAML_MENDS = {
    "character '\\t'": "Indent with spaces, not tabs.",
    "character '`'": "Remove the code fence.",
    "escape": "Write a path with forward slashes, or in single quotes.",
    "mapping values": "Check the indentation, and quote a value that holds a colon.",
}


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple | range) else [value]


def _printable(name: str) -> str:
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
        raise ValueError(f"a name is 1 to {MAX_NAME_LENGTH} printable characters")
    return name


type Several[T] = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
"""A list, which may be written as its only item."""

Name = Annotated[str, AfterValidator(_printable)]


class Settings(BaseModel):
    """A frozen block of a spec that refuses unknown keys."""

    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def expand(cls, value: object) -> object:
        """The mapping that a short form, such as a bare name, stands for."""
        return value

    @classmethod
    def respell(cls, keys: Mapping[str, Any]) -> Mapping[str, Any]:
        """The fields that another way of writing the block stands for."""
        return keys

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: object) -> object:
        if not isinstance(value, Mapping | cls):
            value = cls.expand(value)
        if isinstance(value, Mapping):
            value = cls.respell(value)
            for key in value:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(key, cls.model_fields)}")
        return value


@contextmanager
def validating() -> Iterator[None]:
    """Turn pydantic's errors into one input error. Its own text would quote the input."""
    try:
        yield
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            key = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in fault["loc"])
            message = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "missing":
                message = "this key is required"
            elif fault["input"] is None and fault["type"].endswith("_type"):
                message = "it has no value. Give one, or leave it out; the word null needs quotes"
            elif fault["type"] == "model_type":
                message = "expected keys and values, as in {key: value}"
            elif fault["type"] == "too_short" and error.error_count() > 1:
                continue  # The list is short only because its items were refused.
            lines.append(f"{key.lstrip('.')}: {message}" if key else message)
        raise InputError("\n".join(lines)) from None


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """A plug-in's annotations may name what it imports for type checkers alone."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def check_params(function: Callable[..., object], params: Mapping[str, Any]) -> None:
    """Refuse parameters that the signature of a class or function does not take."""
    try:
        signature = signature_of(function)
    except ValueError:  # Compiled code may have none.
        return
    if not any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values()):
        for key in params:
            if key not in signature.parameters:
                raise InputError(f"unknown parameter '{key}'. {suggest(key, signature.parameters)}")
    try:
        signature.bind(**params)
    except TypeError as error:
        raise InputError(f"{error}. Give it under `params`.") from None


def construct[T](cls: type[T], params: Mapping[str, Any], folder: Path | None = None) -> T:
    """An instance of a dataclass, with its fields validated by their annotations.

    Validators get `folder`, to which any paths are relative, as their context.
    """
    check_params(cls, params)
    with validating():
        return TypeAdapter(cls).validate_python(dict(params), context=folder)


def read_yaml(path: Path) -> object:
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise InputError(f"a spec is at most {MAX_YAML_BYTES:,} bytes. Is this a data file?")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read it ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as UTF-8.") from None
    # Text that is copied from a web page is laid out with no-break spaces.
    return parse_yaml(_LAYOUT.sub(lambda spaces: spaces[0].replace("\xa0", " "), text))


def parse_yaml(text: str) -> object:
    """YAML 1.2, in which `yes` is text and a repeated key is an error."""
    try:
        document = YAML(typ="safe", pure=True).load(text)
    except RecursionError:
        raise InputError("it is nested too deeply. Flatten it.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f" on line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", "it holds a control character")
        mend = next((f". {m}" for sign, m in _YAML_MENDS.items() if sign in str(problem)), "")
        raise InputError(f"not valid YAML{line}: {problem}{mend}") from None
    except ValueError as error:
        raise InputError(f"a date or number is not valid ({error}). Correct or quote it.") from None
    pending, count = [document], 0
    while pending:  # Aliases can make a small file stand for a huge one.
        value = pending.pop()
        if isinstance(value, dict | list):
            pending.extend(value.values() if isinstance(value, dict) else value)
            count += len(value)
        if count > MAX_YAML_VALUES:
            raise InputError(f"its aliases expand to over {MAX_YAML_VALUES:,} values. Use fewer.")
    return document
