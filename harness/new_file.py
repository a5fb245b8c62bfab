"""A file that a command writes for the user, and never over another."""

import os
from pathlib import Path

from ..data import InputError


def new_path(out: str | os.PathLike[str]) -> Path:
    """Refuse, before the work, a name that cannot be written."""
    path = Path(os.path.expanduser(out))
    if os.path.lexists(path):
        raise InputError(f"{path} exists. Name a new file.")
    if not os.access(path.absolute().parent, os.W_OK):
        raise InputError(f"cannot write to {path.parent}. Make that folder, or name another.")
    return path


def write_new(path: Path, content: bytes) -> None:
    try:
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        if not isinstance(error, FileExistsError):
            path.unlink(missing_ok=True)
        raise InputError(f"cannot write {path} ({error.strerror}).") from None
