"""Running the checks of the contract on one generator."""

import dataclasses
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ...data import InputError
from ...data.errors import located
from ...data.plugins import Plugin
from ...data.redaction import describe_error
from ...data.settings import validating
from ...generators.program import ProgramError
from ..recipes import Recipe, generator_recipes
from ..spec import GeneratorEntry, read_spec
from .checks import CHECKS, Caution, Subject

SHORT_FITS: dict[str, dict[str, int | None]] = {
    "updates": {"updates": 20, "epochs": None},
    "epochs": {"epochs": 2},
}


class Outcome(NamedTuple):
    status: Literal["passed", "warning", "failed", "skipped"]
    reason: str = ""
    output: str = ""
    """The end of what a failed command printed."""


@dataclass(frozen=True)
class Checked:
    """The outcome of each check, by name. It is true if none failed."""

    generator: str
    checks: dict[str, Outcome]

    @property
    def failed(self) -> list[str]:
        return [name for name, outcome in self.checks.items() if outcome.status == "failed"]

    @property
    def headline(self) -> str:
        return f"{self.generator}: {len(self.failed) or 'none'} of {len(self.checks)} checks failed"

    def __bool__(self) -> bool:
        return not self.failed

    def __repr__(self) -> str:
        return "; ".join([self.headline, *(f"{n}: {self.checks[n].reason}" for n in self.failed)])


def check_generator(generator: Any, /, **params: Any) -> Checked:
    """Check a generator against the contract, on made-up tables and in this process.

    `generator` is a name, `file.py:Class`, a class, or a spec's entry. `params` join the entry's.
    """
    with located("generator"), validating():
        entry = GeneratorEntry.model_validate(generator)
    entry = entry.model_copy(update={"params": entry.params | params})
    recipes = _recipes(entry, Path.cwd())
    if len(recipes) != 1:
        raise InputError("name one generator, such as sequential-trees.")
    return judge(recipes[0])


def recipes_in(spec: str) -> list[Recipe]:
    read, folder = read_spec(spec)
    recipes = [recipe for entry in read.generators for recipe in _recipes(entry, folder)]
    if not recipes:
        raise InputError(f"{spec} names no generator to check.")
    return recipes


def _recipes(entry: GeneratorEntry, folder: Path) -> list[Recipe]:
    with located(f"generator '{entry.label}'"):
        recipes = [recipe for recipe in generator_recipes(entry, folder) if recipe.maker]
    budgeted = SHORT_FITS.keys() & {*entry.params, *entry.sweep}
    return recipes if budgeted else [*map(_shortened, recipes)]


def _shortened(recipe: Recipe) -> Recipe:
    """A built-in network keeps the contract whatever its budget, so a token one will do."""
    for key, budget in SHORT_FITS.items():
        if key in recipe.params and not isinstance(recipe.maker, Plugin):
            return dataclasses.replace(
                recipe, params={k: budget.get(k, v) for k, v in recipe.params.items()}
            )
    return recipe


def judge(recipe: Recipe) -> Checked:
    subject, outcomes = Subject(recipe), dict[str, Outcome]()
    for name, check in CHECKS.items():
        needed = outcomes.get(check.needs or "", Outcome("passed"))
        if needed.status == "skipped":
            outcomes[name] = needed
        elif needed.status == "failed":
            outcomes[name] = Outcome("skipped", f"it needs `{check.needs}` to pass")
        else:
            outcomes[name] = _outcome(name, subject)
    return Checked(recipe.name, outcomes)


def _outcome(name: str, subject: Subject) -> Outcome:
    subject.table = ""
    try:
        with redirect_stdout(sys.stderr):
            return Outcome("passed", CHECKS[name].run(subject) or "")
    except Caution as caution:
        return Outcome("warning", str(caution))
    except (Exception, SystemExit) as error:  # The rows are made up, so nothing is masked.
        if isinstance(error, ProgramError):
            reason, output = error.summary, error.output
        else:
            reason, output = describe_error(error), ""
        return Outcome("failed", ": ".join(filter(None, [subject.table, reason])), output)
