"""The files of a results folder, here or at a URL. A kill at any moment leaves each one whole."""

import io
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

import filelock

from ..data import InputError
from ..data.urls import has_secrets, is_url, without_secrets
from . import remote

SCORES, ARCHIVE, DAMAGED, TABLES = "scores", "archive", "damaged", "tables"
LEADERBOARD = "leaderboard.parquet"
_LOCK = ".lock"
_DRAFT = ".synthgrid-draft"
_leases: set[remote.Lease] = set()


def local_folder(out: str | os.PathLike[str]) -> Path:
    if "://" in str(out):
        raise InputError("results go to a folder of this machine, not to a URL.")
    return Path(os.path.expanduser(out))


def results_folder(folder: str | os.PathLike[str]) -> Path:
    """Where a run's results are. For a URL it is a UPath, which stands in for a Path."""
    if "upath" in sys.modules and isinstance(folder, sys.modules["upath"].UPath):
        folder = str(folder) if folder.protocol in ("", "file", "local") else folder
        if not isinstance(folder, str):
            return cast(Path, folder)
    text = re.sub("^(file|local)://", "", os.fspath(folder))
    if not is_url(text):
        return local_folder(text)
    shown = without_secrets(text)
    if has_secrets(text):
        raise InputError(
            f"the URL of {shown} holds a password or a query, which others could read in a list "
            "of processes. Put credentials in the environment, or in fsspec's configuration."
        )
    if "::" in text.partition("[")[0]:
        raise InputError(f"results cannot go through a cache or an archive. Unchain {shown}.")
    with _explained(f"cannot open {shown}"):
        return cast(Path, remote.folder_at(text))


def names(folder: Path) -> list[str]:
    """Of what is in a folder, which need not exist."""
    with _explained(f"cannot read {folder}"), suppress(FileNotFoundError, NotADirectoryError):
        return os.listdir(folder) if _is_local(folder) else remote.names(folder)
    return []


def read(path: Path) -> bytes:
    """A missing file is the caller's to explain."""
    with _explained(f"cannot read {path}"), suppress(FileNotFoundError, NotADirectoryError):
        return path.read_bytes() if _is_local(path) else remote.read(path)
    raise FileNotFoundError(path)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete, for its owner alone."""
    with _changing(path):
        if not _is_local(path):
            yield (content := io.BytesIO())
            _confirm(path)
            remote.write(path, content.getvalue())
            return
        _make(path.parent)
        # Parquet readers pass over names that start with a dot.
        number, draft = tempfile.mkstemp(_DRAFT, ".", path.parent)
        try:
            with open(number, "wb") as file:
                yield file
                file.flush()
                os.fsync(number)
            os.replace(draft, path)
        finally:
            Path(draft).unlink(missing_ok=True)
        _sync(path.parent)


def remove(path: Path) -> None:
    with _changing(path):
        if _is_local(path):
            path.unlink(missing_ok=True)
        else:
            _confirm(path)
            remote.remove(path)


def move(path: Path, to: Path) -> None:
    with replacing(to) as file:
        file.write(read(path))
    remove(path)


def clear_drafts(folder: Path) -> None:
    """Those that a killed run left."""
    for name in names(folder) if _is_local(folder) else ():
        if name.endswith(_DRAFT):
            remove(folder / name)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make the folder, and hold it against other runs. The claim does not outlast its process."""
    with ExitStack() as held:
        try:
            if _is_local(folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                # The short wait outlasts a `status` command that is looking at the lock.
                held.enter_context(filelock.FileLock(folder / _LOCK, timeout=0.5, mode=0o600))
            else:
                lease = remote.Lease(folder)
                held.enter_context(lease.held())
                _leases.add(lease)
                held.callback(_leases.remove, lease)
        except filelock.Timeout, remote.Taken:
            raise InputError(
                f"another run is writing to {folder}. Wait for it, stop it, or use another folder."
            ) from None
        except OSError as error:
            raise InputError(
                f"cannot write to {folder} ({error.strerror}). Mend that, or use another folder."
            ) from None
        clear_drafts(folder)
        yield


def is_claimed(folder: Path) -> bool:
    try:
        if not _is_local(folder):
            return remote.Lease(folder).is_held()
        if not (folder / _LOCK).exists():  # One that a reader made could lock out the owner.
            return False
        with filelock.FileLock(folder / _LOCK, blocking=False, mode=0o600):
            return False
    except filelock.Timeout:
        return True
    except OSError:  # A read-only copy.
        return False


def _is_local(path: object) -> bool:
    return isinstance(path, Path)


def _confirm(path: Path) -> None:
    for lease in [*_leases]:
        if lease.folder in path.parents:
            lease.confirm()


def _make(folder: Path) -> None:
    if not folder.is_dir():
        _make(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    """Or a power cut could keep the removal of merged parts and lose their successor."""
    with suppress(OSError):  # Not every file system can.
        number = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(number)
        finally:
            os.close(number)


def _changing(path: Path) -> AbstractContextManager[None]:
    mend = "Nothing stored is lost. Mend that and run the same command"
    return _explained(f"cannot write {path}", mend)


@contextmanager
def _explained(what: str, mend: str = "Mend that and run the same command") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{what} ({error.strerror or error}). {mend}.") from None
