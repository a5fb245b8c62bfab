"""The files of a results folder, written so that a kill at any moment leaves each one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import filelock

from ..data import InputError

SCORES, ARCHIVE, LEADERBOARD = "scores", "archive", "leaderboard.parquet"
_LOCK = ".lock"


def local_folder(out: str | os.PathLike[str]) -> Path:
    if "://" in os.fspath(out):
        raise InputError("results go to a folder of this machine, not to a URL.")
    return Path(os.path.expanduser(out))


def results_folder(folder: str | os.PathLike[str]) -> Path:
    """Where a run's results are."""
    return local_folder(folder)


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. A private one is its owner's."""
    # Parquet readers pass over names that start with a dot.
    draft = path.with_name(".draft")
    try:
        with draft.open("wb") as file:
            if private:
                draft.chmod(0o600)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"cannot write {path} ({error.strerror or error}). Mend that and run the same command."
        ) from None


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make the folder, and hold it against other runs. The lock dies with its process."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The short wait outlasts a `status` command that is looking at the lock.
        lock = filelock.FileLock(folder / _LOCK, timeout=0.5).acquire()
    except filelock.Timeout:
        raise InputError(
            f"another run is writing to {folder}. Wait for it, stop it, or use another folder."
        ) from None
    except OSError as error:
        raise InputError(f"cannot write to {folder} ({error.strerror}). Use another.") from None
    with lock:
        yield


def is_claimed(folder: Path) -> bool:
    try:
        with filelock.FileLock(folder / _LOCK, blocking=False):
            return False
    except filelock.Timeout:
        return True
    except OSError:  # A read-only copy.
        return False
