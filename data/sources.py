"""The user's own source files: finding those that a plug-in imports, and running them in private.

A plug-in runs from the very text that its key hashes, as a package of its own. So an edit during a
run cannot reach its cells, two plug-ins may each have a `helper.py`, and workers need no files.
"""

import ast
import builtins
import importlib
import site
import sys
import sysconfig
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self

_LIBRARY_FOLDERS = [
    *site.getsitepackages(),
    site.getusersitepackages(),
    sysconfig.get_path("stdlib"),
]


class Source(NamedTuple):
    file: str
    text: str


def is_library(module: str) -> bool:
    """Whether a module comes with Python, a library or synthgrid, and so is on every worker."""
    top = module.partition(".")[0]
    if top == __name__.partition(".")[0] or top in sys.stdlib_module_names:
        return top != "__main__"
    file = getattr(sys.modules.get(module), "__file__", None)
    if file:
        return any(Path(file).is_relative_to(folder) for folder in _LIBRARY_FOLDERS)
    return PathFinder.find_spec(top, _LIBRARY_FOLDERS) is not None


def files_of(module: str, root: Path) -> dict[str, Path]:
    """By module name, the source files under `root` of the top-level package of `module`."""
    top = root / module.partition(".")[0]
    single = top.with_name(f"{top.name}.py")
    files = [single] if single.is_file() else sorted(top.rglob("*.py"))
    names = (".".join(file.relative_to(root).with_suffix("").parts) for file in files)
    return {name.removesuffix(".__init__"): file for name, file in zip(names, files, strict=True)}


@dataclass(frozen=True, eq=False)
class Sources:
    """Modules by name: some files, and all that they import from their own folder."""

    modules: Mapping[str, Source]

    @classmethod
    def read(cls, files: Mapping[str, Path], root: Path) -> Self:
        modules, pending = {}, dict(files)
        while pending:
            name, path = pending.popitem()
            if name not in modules:
                modules[name] = Source(str(path), decode_source(path.read_bytes()))
                for imported in _imports(modules[name]):
                    if (files := files_of(imported, root)) and not is_library(imported):
                        pending |= files
        return cls(modules)

    @classmethod
    def importable(cls, module: str) -> Self:
        """Those of a module on Python's path; none, if it is a library's or cannot be found."""
        top = module.partition(".")[0]
        if is_library(module):
            return cls({})
        found = PathFinder.find_spec(top)
        file = getattr(sys.modules.get(top), "__file__", None) or (found and found.origin)
        folders = [Path(folder) for folder in (found and found.submodule_search_locations) or ()]
        if file and file.endswith(".py"):
            folders = [Path(file).parent if Path(file).stem == "__init__" else Path(file)]
        root = folders[0].parent if folders else Path()
        return cls.read(files_of(top, root) if folders else {}, root)

    @property
    def texts(self) -> list[str]:
        return sorted(source.text for source in self.modules.values())

    def load(self, module: str, package: str) -> ModuleType:
        """Import one of the modules, as part of the private package named `package`."""
        if package not in sys.modules:
            sys.meta_path.insert(0, _PrivateImporter(package, self.modules))
        return importlib.import_module(f"{package}.{module}")


def _imports(source: Source) -> Iterable[str]:
    for node in ast.walk(ast.parse(source.text, source.file)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module


class _PrivateImporter:
    """A finder and loader, whose modules' import statements reach one another."""

    def __init__(self, package: str, modules: Mapping[str, Source]) -> None:
        self._package = package
        self._sources = {f"{package}.{name}": source for name, source in modules.items()}
        self._tops = {name.partition(".")[0] for name in modules}

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        source = self._sources.get(name)
        folder = any(other.startswith(f"{name}.") for other in self._sources)
        if not (source or folder):
            return None
        spec = ModuleSpec(name, self, origin=source and source.file, is_package=folder)  # type: ignore[arg-type]
        spec.has_location = source is not None
        if source and Path(source.file).stem == "__init__":  # For its compiled parts.
            spec.submodule_search_locations = [str(Path(source.file).parent)]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if source := self._sources.get(module.__name__):
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._import}
            exec(compile(source.text, source.file, "exec"), vars(module))

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or top not in self._tops:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self._package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self._package}.{top}"]
