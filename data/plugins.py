"""The user's own classes and functions, in a form that can be hashed and sent to a worker."""

import ast
import functools
import importlib
import inspect
import pickle
import sys
import types
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from typing import Any

import cloudpickle

from .errors import InputError, suggest
from .fingerprint import fingerprint, is_installed
from .redaction import describe_error


@dataclass(frozen=True)
class Plugin:
    """A reference to code. `fingerprint` changes when the code does."""

    name: str
    fingerprint: str
    module: str = ""
    file: str = ""
    source: str = ""
    pickled: bytes = b""

    def load(self) -> Any:
        if "target" not in vars(self):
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
            plugin = _from_file((folder / Path(place).expanduser()).resolve(), name)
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
    # The source travels with the reference: an edit during a run cannot reach its cells.
    source = decode_source(path.read_bytes())
    key = fingerprint(name, _with_local_imports([path], path.parent))
    return Plugin(name, key, file=str(path), source=source)


def _from_module(module: str, name: str) -> Plugin:
    file = Path(inspect.getfile(importlib.import_module(module)))
    if file.suffix != ".py":
        return Plugin(name, fingerprint(name, file.read_bytes()), module=module)
    root = file.parents[module.count(".") + (file.name == "__init__.py")]
    files = _files_of(module, root)
    if is_installed(module):
        return Plugin(name, fingerprint(module, name, [f.read_bytes() for f in files]), module)
    key = fingerprint(module, name, _with_local_imports(files, root))
    return Plugin(name, key, module=module, file=str(root / module))


def _from_object(target: Any) -> Plugin:
    if not callable(target):
        raise InputError("expected a name, file.py:Name, or a class or function (not an instance).")
    module = inspect.getmodule(target)
    name = getattr(target, "__name__", type(target).__name__)
    if module and is_installed(module.__name__) and getattr(module, name, None) is target:
        return _from_module(module.__name__, name)
    own = module is not None and not is_installed(module.__name__)
    try:
        if own:  # Workers cannot import a notebook or a test file, so it goes by value.
            cloudpickle.register_pickle_by_value(module)
        pickled = cloudpickle.dumps(target)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"{name} cannot be sent to workers ({describe_error(error)}). "
            "Put it in a file and name it as file.py:Name."
        ) from None
    finally:
        if own:
            cloudpickle.unregister_pickle_by_value(module)
    plugin = Plugin(name, fingerprint(target), pickled=pickled)
    # Unpickling a class in the process that defined it would overwrite the user's own methods.
    vars(plugin)["target"] = target
    return plugin


def _files_of(module: str, root: Path) -> list[Path]:
    """The source files under `root` of the top-level package that holds `module`."""
    top = root / module.partition(".")[0]
    single = top.with_name(f"{top.name}.py")
    return [single] if single.is_file() else sorted(top.rglob("*.py"))


def _with_local_imports(files: Iterable[Path], root: Path) -> list[bytes]:
    """The sources of `files` and of all that they import from `root`."""
    sources: dict[Path, bytes] = {}
    pending = list(files)
    while pending:
        path = pending.pop()
        if path in sources:
            continue
        sources[path] = path.read_bytes()
        for node in ast.walk(ast.parse(sources[path], str(path))):
            if isinstance(node, ast.Import):
                pending += [file for alias in node.names for file in _files_of(alias.name, root)]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                pending += _files_of(node.module, root)
    return list(sources.values())


@functools.cache
def _import(plugin: Plugin) -> Any:
    if plugin.file and (folder := str(Path(plugin.file).parent)) not in sys.path:
        sys.path.append(folder)  # Last, so that the user's files shadow no library.
    if plugin.module:
        module = importlib.import_module(plugin.module)
    else:
        module = types.ModuleType(f"synthgrid_plugin_{plugin.fingerprint}")
        module.__file__ = plugin.file
        sys.modules[module.__name__] = module
        exec(compile(plugin.source, plugin.file, "exec"), vars(module))
    if not hasattr(module, plugin.name):
        names = (name for name, value in vars(module).items() if callable(value))
        where = plugin.module or plugin.file
        raise InputError(f"{where} defines no '{plugin.name}'. {suggest(plugin.name, names)}")
    return getattr(module, plugin.name)
