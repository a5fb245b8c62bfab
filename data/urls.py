"""URLs of fsspec. One may hold a password or a signature, which is never shown or stored."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any

_URL = re.compile(r"(\w+::)*[A-Za-z][\w+.-]*://")
_USER = re.compile(r"(?<=://)([^/]*:(?!:).*|[^/]*)@")  # A password may hold a slash.
_QUERY = re.compile(r"\?.*")


def is_url(text: object) -> bool:
    return isinstance(text, str) and bool(_URL.match(text))


def without_secrets(text: str) -> str:
    return _QUERY.sub("", _USER.sub("", text)) if is_url(text) else text


class Url:
    """A file elsewhere. As text it lacks its secrets."""

    def __init__(self, whole: str) -> None:
        self._whole = whole
        name = PurePosixPath(next(part for part in str(self).split("::") if "://" in part))
        self.stem, self.suffix = name.stem, name.suffix

    def __repr__(self) -> str:
        return without_secrets(self._whole)

    def looked_up(self) -> tuple[int, bool]:
        """Its size, if the server tells, and whether it is a folder."""
        with self.opened() as (system, path):
            found = system.info(path)
        return found["size"] or 0, found["type"] == "directory"

    def read_bytes(self) -> bytes:
        with self.opened() as (system, path):
            return bytes(system.cat_file(path))

    @contextmanager
    def opened(self) -> Iterator[tuple[Any, str]]:
        """Its file system and its path there."""
        import fsspec

        with as_os_errors(quote=str(self) == self._whole):
            yield fsspec.url_to_fs(self._whole)


@contextmanager
def as_os_errors(quote: bool = True) -> Iterator[None]:
    """Each store's library has errors of its own. Their text may repeat the URL."""
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(0, "there is no such file, bucket or server") from None
    except FileExistsError:
        raise
    except ImportError as error:
        raise OSError(0, f"a library is missing: {error}") from None
    except Exception as error:
        text = str(error) if quote else ""
        raise OSError(0, text or type(error).__name__) from None
