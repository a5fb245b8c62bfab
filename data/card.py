"""A dataset as a spec describes it. Built-in cards have the same form."""

import functools
import re
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import Field, InstanceOf, ValidationInfo, field_validator, model_validator

from .errors import InputError, suggest
from .installed import find_installed, installed_names
from .kinds import ColumnSpec
from .plugins import Plugin, find_plugin, is_reference
from .redaction import describe_error
from .settings import Name, Settings, Several, check_params, construct, read_yaml
from .simulations import SOURCES, Simulation
from .urls import Location, without_secrets

CARD_FOLDER = Path(__file__).parent / "cards"
PRIMARY = "primary"


class Arm(Settings):
    """Which levels of a column are compared, and whether the model keeps any further arms."""

    column: str
    treated: Several[Any] = ()
    control: Several[Any] = ()
    others: Literal["keep", "omit"] = "keep"

    @classmethod
    def expand(cls, value: object) -> object:
        return {"column": value}


class Variable(Settings):
    """A column or, with `value`, the indicator of some of its levels."""

    column: str
    value: Several[Any] = ()

    @classmethod
    def expand(cls, value: object) -> object:
        return {"column": value}


class Analysis(Settings):
    """A model of treated against control. Each model declares which of the keys it takes."""

    model: Any
    arm: Arm | None = None
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    event: Variable | None = None
    outcome: Variable | None = None
    time: str | None = None
    offset: str | None = None
    covariates: Several[str] = ()
    strata: Several[str] = ()
    at: Annotated[float, Field(ge=0)] | None = None
    family: Literal["gaussian", "binomial", "poisson"] | None = None
    correlation: Literal["exchangeable", "independence"] | None = None

    @property
    def outcomes(self) -> list[str]:
        """The columns that are measured after randomisation, flags before times."""
        variables = [variable.column for variable in (self.event, self.outcome) if variable]
        return variables + [name for name in (self.time, self.offset) if name]

    @property
    def columns(self) -> list[str]:
        arm = [self.arm.column] if self.arm else []
        return [*arm, *self.outcomes, *self.covariates, *self.strata]


class Target(Settings):
    """What is predicted: a column, some of its levels, or the `time` to an event."""

    column: str
    value: Several[Any] = ()
    time: str | None = None

    @classmethod
    def expand(cls, value: object) -> object:
        return {"column": value}

    @classmethod
    def respell(cls, keys: Mapping[str, Any]) -> Mapping[str, Any]:
        """Survival is written as in an analysis, with `time` and `event`."""
        event = keys.get("event")
        if event is None:
            return keys
        if "time" not in keys:
            raise ValueError("`event` needs `time`")
        others = {key: value for key, value in keys.items() if key != "event"}
        return {**(event if isinstance(event, Mapping) else {"column": event}), **others}

    @classmethod
    def of(cls, analysis: Analysis) -> Self | None:
        variable = analysis.event or analysis.outcome
        if variable is None:
            return None
        time = analysis.time if analysis.event else None
        return cls(column=variable.column, value=variable.value, time=time)

    @property
    def columns(self) -> list[str]:
        return list(filter(None, [self.column, self.time]))


class Card(Settings):
    """Where a table is, how to read it, and what the study does with its columns."""

    name: Name | None = None
    use: str | None = None
    title: str = ""
    credit: str = ""
    notes: str = ""

    path: Location | None = None
    data: InstanceOf[pd.DataFrame] | None = Field(default=None, repr=False)
    source: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    sheet: str | None = None
    catalog: Location | None = None
    encoding: str = "utf-8-sig"
    decimal: Literal[".", ","] | None = None
    missing: Several[str] | None = None
    prepare: Any = None
    where: dict[str, Several[Any]] = Field(default_factory=dict)
    keep: Several[str] | None = None
    drop: Several[str] = ()
    columns: dict[str, ColumnSpec] = Field(default_factory=dict)

    id: Several[str] = ()
    visit: str | None = None
    order: str | None = None
    arm: Arm | None = None
    strata: Several[str] = ()
    analysis: Analysis | None = None
    analyses: dict[Name, Analysis] = Field(default_factory=dict)
    confounders: Several[str] = ()
    thresholds: dict[str, float] = Field(default_factory=dict)
    target: Target | None = None
    features: Annotated[Several[str], Field(min_length=1)] | None = None
    sensitive: Several[str] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_use(cls, value: Any, info: ValidationInfo) -> Any:
        """`use` starts from a built-in card or a plug-in's, and the entry's keys replace its own.

        The context is the folder that a plug-in's file is relative to.
        """
        if isinstance(value, str) or callable(value):
            value = {"use": value}
        if not isinstance(value, Mapping) or value.get("use") is None:
            return value
        use, name = value["use"], str(value["use"])
        if name in card_names():
            base = dict(_card_settings(name))
            if base["source"] in SOURCES:
                return _simulated(name, base, value)
        else:
            plugin = _plugin(use if callable(use) else name, info.context or Path.cwd())
            name = plugin.name if is_reference(use) else name
            base = _plugin_keys(plugin, value.get("params") or {})
            value = {**value, "use": use if isinstance(use, str) else f"<{name}>"}
        for alternatives in ({"analysis", "analyses"}, {"path", "data", "source"}):
            if alternatives & value.keys():
                base = {key: base[key] for key in base.keys() - alternatives}
        return {"name": name, **base, **value}

    @field_validator("missing", mode="before")
    @classmethod
    def _listed(cls, words: object) -> object:
        """A word that matches no value is no error, so a mistyped list would go unseen."""
        if re.search("[\u201c\u201d\u2018]", str(words)):
            raise ValueError("write straight quotes in place of curly ones")
        if isinstance(words, str) and ", " in words:
            raise ValueError("write several words as a list, as in [-99, NA]")
        return words

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(origin is not None for origin in (self.path, self.data, self.source)) != 1:
            raise ValueError("give one of `path` (a file), `data` (a DataFrame) or `use` (a card)")
        if self.name is None and self.path is None:
            raise ValueError("give the dataset a `name`")
        own = self.use and self.use not in card_names() and self.source not in SOURCES
        if (self.params or self.source in SOURCES) and not (own or (self.use and self.simulation)):
            raise ValueError("`params` is for a simulated study: {use: sim-h0a, params: {...}}")
        for name in self.thresholds.keys() - {*self.confounders}:
            raise ValueError(f"`thresholds` names '{name}', which is not among the `confounders`")
        if self.analysis and self.analyses:
            raise ValueError("give `analysis` or `analyses`, not both")
        if self.visit and not self.id:
            raise ValueError("`visit` needs `id`, to tell whose visit a row is")
        return self

    @property
    def simulation(self) -> Simulation | None:
        return construct(SOURCES[self.source], self.params) if self.source in SOURCES else None

    @property
    def label(self) -> str:
        return self.name or (self.path or Path()).stem

    @property
    def all_analyses(self) -> dict[str, Analysis]:
        """The analyses by name, each with its own arm or else the dataset's."""
        named = {PRIMARY: self.analysis} if self.analysis else self.analyses
        return {k: a.model_copy(update={"arm": a.arm or self.arm}) for k, a in named.items()}

    @property
    def arms(self) -> list[Arm]:
        return [a for a in (self.arm, *(x.arm for x in self.all_analyses.values())) if a]

    @property
    def analysed(self) -> list[str]:
        """The columns that have a role in the study, and so must be modelled."""
        analyses = [name for analysis in self.all_analyses.values() for name in analysis.columns]
        names = [*(arm.column for arm in self.arms), *self.strata, *analyses, *self.confounders]
        names += [*(self.target.columns if self.target else ()), *(self.features or ())]
        return list(dict.fromkeys(filter(None, [*names, *self.sensitive, self.visit])))

    @property
    def bookkeeping(self) -> list[str]:
        """The columns that identify and order patients, which are never modelled."""
        return list(dict.fromkeys(filter(None, [*self.id, self.order])))

    @property
    def variables(self) -> list[Variable | Target]:
        """The events, the outcomes and the target."""
        analysed = (v for a in self.all_analyses.values() for v in (a.event, a.outcome))
        return [v for v in (*analysed, self.target) if v]

    def levels_of(self, name: str) -> list[Any]:
        """The values of a column that the card names."""
        named = [v.value for v in self.variables if v.column == name]
        named += [(*arm.treated, *arm.control) for arm in self.arms if arm.column == name]
        named += [self.where.get(name, ()), self.columns.get(name, ColumnSpec()).levels or ()]
        return [value for values in named for value in values]


def _simulated(name: str, base: dict[str, Any], entry: Mapping[str, Any]) -> dict[str, Any]:
    """With other rows, roles or analyses, the study's known effect would no longer be true."""
    for key in sorted(entry.keys() - {"use", "name", "params"}):
        raise InputError(f"a simulated study takes only `name` and `params`. Leave out `{key}`.")
    params = entry.get("params") or {}
    if not isinstance(params, Mapping):
        raise InputError("`params` holds keys and values, as in {patients: 500}.")
    for key in sorted(params.keys() & {"outcome", "confounded"}):
        raise InputError(f"`{key}` is what tells the simulated studies apart. Use another of them.")
    changes = ", ".join(f"{key}={value}" for key, value in params.items())
    label = f"{name} ({changes})" if changes else name
    return {"name": label, **base, **entry, "params": {**base["params"], **params}}


def _plugin(use: Any, folder: Path) -> Plugin:
    if callable(use) or names_function(use):
        return find_plugin(use, folder)
    if plugin := find_installed("dataset", use):
        return plugin
    use = without_secrets(use)
    mend = suggest(use, [*card_names(), *installed_names("dataset")])
    if Path(use).suffix == ".py":
        mend = "Name its function too, as in file.py:function."
    elif Path(use).suffix:
        mend = f"For a file, write {{path: {use}, arm: ..., analysis: ...}}."
    raise InputError(f"unknown dataset '{use}'. {mend}")


def names_function(text: str) -> bool:
    """Whether it is `file.py:function` or `module:function`, and no path or URL of a table."""
    place, _, name = text.rpartition(":")
    return name.isidentifier() and (place.endswith(".py") or place.replace(".", "_").isidentifier())


def _plugin_keys(plugin: Plugin, params: Any) -> dict[str, Any]:
    """The dataset entry that a plug-in's function returns."""
    if not isinstance(params, Mapping):
        raise InputError("`params` holds keys and values, as in {year: 2020}.")
    check_params(plugin.load(), params)
    try:
        made = plugin.load()(**params)
    except InputError:
        raise
    except (ImportError, OSError) as error:
        raise InputError(f"{plugin.name} raised {describe_error(error)}") from None
    except (Exception, SystemExit) as error:  # With no table, there is nothing to mask it by.
        place = traceback.extract_tb(error.__traceback__)[:2][-1]
        raise InputError(
            f"{plugin.name} raised {type(error).__name__} ({Path(place.filename).name}, line "
            f"{place.lineno}). Call it yourself to read the message, which may quote patients."
        ) from None
    keys = {"data": made} if isinstance(made, pd.DataFrame) else made
    if not isinstance(keys, Mapping) or {"use", "params"} & keys.keys():
        raise InputError(
            f"{plugin.name} must return a DataFrame, or a dataset entry with `data` or `path`."
        )
    return dict(keys)


def card_names() -> list[str]:
    return sorted(path.stem for path in CARD_FOLDER.glob("*.yaml"))


def trial_names() -> list[str]:
    """The built-in cards of real randomised trials."""
    cards = {name: Card.model_validate(name) for name in card_names()}
    return [n for n, c in cards.items() if c.all_analyses and not (c.confounders or c.simulation)]


@functools.cache
def _card_settings(name: str) -> Any:
    return read_yaml(CARD_FOLDER / f"{name}.yaml")
