"""The user's own classes and functions, in a form that can be hashed and sent to a worker."""

import importlib
import inspect
import os
import pickle
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from .errors import InputError, suggest
from .fingerprint import fingerprint
from .redaction import describe_error
from .sources import Sources, files_of, is_library


@dataclass(frozen=True)
class Plugin:
    """A reference to code. `fingerprint` changes when the code does."""

    name: str
    fingerprint: str
    module: str = ""
    sources: Sources | None = None
    pickled: bytes = b""
    path: tuple[str, ...] = ()
    """Where the modules that a pickled object uses were found."""

    def load(self) -> Any:
        if "target" not in vars(self):
            sys.path.extend([folder for folder in self.path if folder not in sys.path])
            vars(self)["target"] = pickle.loads(self.pickled) if self.pickled else _import(self)
        return vars(self)["target"]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "target"}


def is_reference(use: object) -> bool:
    """Whether `use` points to the user's code rather than naming something built in."""
    return not isinstance(use, str) or ":" in use or use.endswith(".py")


def find_plugin(use: object, folder: Path) -> Plugin:
    """Resolve `file.py:Name` (relative to `folder`), `package.module:Name` or a live object."""
    if not isinstance(use, str):
        return _from_object(use)
    place, _, name = use.rpartition(":")
    if not (place and name.isidentifier()):
        raise InputError(f"'{use}' names no class or function. Write it as file.py:Name.")
    try:
        if place.endswith(".py"):
            plugin = _from_file((folder / os.path.expanduser(place)).resolve(), name)
        else:
            plugin = _from_module(place, name)
        plugin.load()
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import '{place}': {describe_error(error)}") from None
    return plugin


def _from_file(path: Path, name: str) -> Plugin:
    if not path.is_file():
        near = suggest(path.name, (file.name for file in path.parent.glob("*.py")))
        raise InputError(f"there is no file {path}. {near}")
    # Under its own name it would hide a library that it wraps, as `ctgan.py` might.
    module = "_main" if is_library(path.stem) or not path.stem.isidentifier() else path.stem
    sources = Sources.read({module: path}, path.parent)
    return Plugin(name, fingerprint(name, sources.texts), module, sources)


def _from_module(module: str, name: str) -> Plugin:
    file = Path(inspect.getfile(importlib.import_module(module)))
    if file.suffix != ".py":
        return Plugin(name, fingerprint(name, file.read_bytes()), module)
    if not is_library(module):
        sources = Sources.importable(module)
        return Plugin(name, fingerprint(module, name, sources.texts), module, sources)
    files = files_of(module, file.parents[module.count(".") + (file.name == "__init__.py")])
    return Plugin(name, fingerprint(module, name, [f.read_bytes() for f in files.values()]), module)


def _from_object(target: Any) -> Plugin:
    if not callable(target):
        raise InputError("expected a name, file.py:Name, or a class or function (not an instance).")
    module = inspect.getmodule(target)
    name = getattr(target, "__name__", type(target).__name__)
    if module and is_library(module.__name__) and getattr(module, name, None) is target:
        return _from_module(module.__name__, name)
    own = module is not None and not is_library(module.__name__)
    try:
        if own:  # Workers cannot import a notebook or a test file, so it goes by value.
            cloudpickle.register_pickle_by_value(module)
        pickled = cloudpickle.dumps(target)
    except (NameError, TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"{name} cannot be sent to workers ({describe_error(error)}). "
            "Put it in a file and name it as file.py:Name."
        ) from None
    finally:
        if own:
            cloudpickle.unregister_pickle_by_value(module)
    plugin = Plugin(name, fingerprint(target), pickled=pickled, path=tuple(sys.path))
    # Unpickling a class in the process that defined it would overwrite the user's own methods.
    vars(plugin)["target"] = target
    return plugin


def _import(plugin: Plugin) -> Any:
    if plugin.sources:
        module = plugin.sources.load(plugin.module, f"synthgrid_plugin_{plugin.fingerprint}")
    else:
        module = importlib.import_module(plugin.module)
    if not hasattr(module, plugin.name):
        names = (name for name, value in vars(module).items() if callable(value))
        where = module.__file__ or plugin.module
        raise InputError(f"{where} defines no '{plugin.name}'. {suggest(plugin.name, names)}")
    target = getattr(module, plugin.name)
    if not callable(target):
        raise InputError(f"'{plugin.name}' is no class or function. Name one.")
    return target
