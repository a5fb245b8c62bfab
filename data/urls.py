"""URLs of fsspec. One may hold a password or a signature, which is never shown or stored."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

_URL = re.compile(r"(\w+::)*[A-Za-z][\w+.-]*://")
_PASSWORD = re.compile(r"(?<=://)[^/:]*:(?!:|\d+/).*@")  # It may hold a slash, as keys of AWS do.
_USER = re.compile(r"(?<=://)[^/?]*@")
_QUERY = re.compile(r"\?.*")


def is_url(text: object) -> bool:
    return isinstance(text, str) and bool(_URL.match(text))


def has_secrets(url: str) -> bool:
    return bool(_PASSWORD.search(url) or _QUERY.search(url))


def without_secrets(text: str) -> str:
    """A user's name goes too, since it may be a token."""
    return _QUERY.sub("", _USER.sub("", _PASSWORD.sub("", text))) if is_url(text) else text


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


def _located(value: object) -> Path | Url:
    if isinstance(value, Url):
        return value
    if not isinstance(value, str | os.PathLike):
        raise ValueError("give a path or a URL")
    return Url(str(value)) if is_url(value) else Path(value)


Location = Annotated[Path | Url, PlainValidator(_located), PlainSerializer(lambda place: place)]
"""A setting that is a path or a URL."""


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
