"""Dataset and generator entries, made from the arguments of a function that takes one of each."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ..data import InputError, card_names
from ..data.card import names_function
from ..data.errors import located
from ..data.installed import installed_names
from ..data.settings import read_yaml, validating
from ..data.urls import Url, is_url
from .recipes import Recipe, generator_recipes
from .spec import GeneratorEntry

Table = pd.DataFrame | str | os.PathLike[str]
CardLike = Mapping[str, Any] | str | os.PathLike[str] | None


def card_keys(card: CardLike, keys: Mapping[str, Any]) -> tuple[dict[str, Any], Path]:
    """The card's keys, with `keys` over them, and the folder that their paths are relative to."""
    if card is None or isinstance(card, Mapping):
        return {**(card or {}), **keys}, Path.cwd()
    with located(str(card)):
        read = read_yaml(Path(card))
        if not isinstance(read, dict):
            raise InputError("a card is a YAML mapping, such as {target: died}.")
    return {**read, **keys}, Path(card).parent


def origin_of(table: Table) -> dict[str, Any]:
    if isinstance(table, pd.DataFrame):
        return {"data": table}
    if not isinstance(table, str | os.PathLike):
        raise InputError(f"a table is a DataFrame or a path, not a {type(table).__name__}.")
    return {
        "path": Url(str(table)) if is_url(table) else Path(os.path.expanduser(table)).absolute()
    }


def dataset_entry(
    data: Table, card: CardLike, keys: Mapping[str, Any]
) -> tuple[dict[str, Any], Path]:
    """As `card_keys`, with `data` as the table. It may name a built-in one or a plug-in."""
    entry, folder = card_keys(card, keys)
    for key in sorted({"path", "data", "source", "use"}.intersection(entry)):
        raise InputError(f"the table is the first argument. Leave out `{key}`.")
    entry |= {"use": data} if _names_dataset(data) else origin_of(data)
    return ({"name": "study"} if "data" in entry else {}) | entry, folder


def _names_dataset(data: Table) -> bool:
    if not isinstance(data, str) or os.path.isfile(data):
        return False
    return data in card_names() or names_function(data) or data in installed_names("dataset")


def one_generator(entry: Any) -> Recipe:
    with located("generator"):
        with validating():
            chosen = GeneratorEntry.model_validate(entry)
        recipe = next(generator_recipes(chosen, Path.cwd()))
        if chosen.sweep or recipe.maker is None:
            raise InputError("name one generator, such as sequential-trees.")
    return recipe


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise InputError("the seed must be from 0 to 2**31 - 1.")
