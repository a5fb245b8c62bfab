"""Another program, with the files that it needs, and a private folder to run it in."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Self

from ..data import InputError, SynthgridError
from ..data.fingerprint import fingerprint

MAX_FILE_BYTES = 20_000_000
OUTPUT_BYTES = 4000
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class ProgramError(SynthgridError):
    """`output` is the end of what the program printed. It may quote rows, so no message has it."""

    summary = output = ""


def carried(text: str, folder: Path) -> tuple[str, bytes]:
    """A file's place in the working folder, and its content."""
    path = folder / os.path.expanduser(text)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(
                f"{text} is over {MAX_FILE_BYTES:,} bytes, too large to send to workers. "
                "Have the program find it, as with --option=/absolute/path."
            )
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}). Check the path.") from None
    inside = not (os.path.isabs(os.path.expanduser(text)) or ".." in Path(text).parts)
    return str(Path(text)) if inside else path.name, content


def merged(*pairs: tuple[str, bytes]) -> dict[str, bytes]:
    files = dict(pairs)
    for name, content in pairs:
        if files[name] != content:
            raise InputError(f"two of its files are called {name}. Rename one.")
    return files


@dataclass(frozen=True)
class Program:
    """A list of arguments, and the files that they name. `fingerprint` has no folder in it."""

    arguments: tuple[str, ...]
    files: Mapping[str, bytes] = field(repr=False)
    fingerprint: str

    @classmethod
    def read(cls, arguments: Sequence[str], folder: Path) -> Self:
        first, *rest = arguments
        path = (folder / os.path.expanduser(first)).absolute()
        if not shutil.which(path if os.sep in first else first):
            raise InputError(
                f"there is no program '{first}' to run. Install it, or give its path, as in "
                "./name, and make it executable. Each argument is an item of the list."
            )
        identity: object = first
        files = []
        if os.sep in first:
            content = path.read_bytes()
            # An interpreter, or a script that comes with one, needs the files round it.
            if content.startswith(b"#!") and path.parent.name != "bin":
                files.append(carried(first, folder))
            identity, first = fingerprint(content), f"./{files[0][0]}" if files else str(path)
        for i, text in enumerate(rest):
            if os.path.isfile(folder / os.path.expanduser(text)):
                files.append(carried(text, folder))
                rest[i] = files[-1][0]
        return cls((first, *rest), merged(*files), fingerprint(identity, rest, files))

    @property
    def placeholders(self) -> set[str]:
        return {name for text in self.arguments for name in _PLACEHOLDER.findall(text)}


@dataclass(frozen=True)
class Workspace:
    """A folder that only this user can enter."""

    folder: Path
    sweeper: IO[bytes]

    def write(self, place: str, files: Mapping[str, bytes]) -> Path:
        root = self.folder / place
        root.mkdir()
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
            (root / name).chmod(0o700)
        return root

    def run(
        self, program: Program, files: Mapping[str, bytes], values: Mapping[str, object]
    ) -> None:
        """Run it among its own files and `files`, with `values` in place of its placeholders."""
        arguments = [
            _PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), text)
            for text in program.arguments
        ]
        with (self.folder / "output").open("wb") as output:
            try:
                process = subprocess.Popen(
                    arguments,
                    cwd=self.write("work", {**files, **program.files}),
                    env={**os.environ, "TMPDIR": str(self.write("tmp", {}))},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,  # So that all that it starts can be ended with it.
                )
            except OSError as error:
                raise SynthgridError(
                    f"cannot start {arguments[0]} ({error.strerror}). "
                    "Install it on every machine that runs cells."
                ) from None
        self.sweeper.write(b"%d\n" % process.pid)
        if status := process.wait():
            how = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
            raise self.fault(program, f"{how}.")

    def fault(self, program: Program, what: str) -> ProgramError:
        summary = f"{Path(program.arguments[0]).name} {what}"
        error = ProgramError(
            f"{summary} Its output may quote patients, so only `synthgrid check-generator SPEC`, "
            "which makes up its rows, shows it."
        )
        error.summary = summary
        with (self.folder / "output").open("rb") as output:
            output.seek(max(output.seek(0, os.SEEK_END) - OUTPUT_BYTES, 0))
            error.output = output.read().decode(errors="replace")
        return error


@contextmanager
def workspace() -> Iterator[Workspace]:
    """When the block ends, or this process does, its programs are ended and its files removed."""
    parent = tempfile.gettempdir()
    with subprocess.Popen(
        [sys.executable, "-I", "-S", Path(__file__).with_name("_sweeper.py"), parent],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # Outside the worker's process group, and without the variable that marks Ray's processes.
        start_new_session=True,
        env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
    ) as sweeper:
        assert sweeper.stdin
        assert sweeper.stdout
        try:
            name = sweeper.stdout.readline().decode().strip()
            if not name:
                raise SynthgridError(f"cannot make a folder in {parent}. Set TMPDIR to another.")
            yield Workspace(Path(parent, name), sweeper.stdin)
        finally:
            sweeper.stdin.close()
            sweeper.stdout.read()  # It ends once the folder is gone.
