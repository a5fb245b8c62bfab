"""A table's file, here or at a URL, read as the end of its name says."""

import csv
import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from .delimited import read_delimited
from .errors import InputError, suggest
from .limits import MAX_FILE_BYTES, check_size
from .statistical import READERS, Labels, read_catalog, read_statistical
from .urls import Url
from .workbooks import WORKBOOKS, read_sheet

UTF_8 = "utf-8-sig"


@dataclass(frozen=True)
class Reading:
    """What a card says about how to read its file."""

    encoding: str = UTF_8
    decimal: str | None = None
    sheet: str | None = None
    catalog: Path | Url | None = None


def read_table(path: Path | Url, how: Reading | None = None) -> tuple[pd.DataFrame, Labels]:
    """The table, and the value labels of its columns. Under an unknown name it is delimited."""
    how, suffix = how or Reading(), path.suffix.lower()
    own = None if how.encoding == UTF_8 else how.encoding  # Else the file's header tells.
    formats: Labels = {}
    if how.catalog and suffix in READERS:
        with _opened(how.catalog, how.encoding):
            formats = read_catalog(how.catalog, own)
    with _opened(path, how.encoding) as folder:
        if suffix in READERS:
            return read_statistical(path, own, formats)
        if suffix in WORKBOOKS:
            return read_sheet(path, how.sheet, how.decimal), {}
        if is_parquet(path):
            return _read_folder(path) if folder else _read_parquet(path), {}
        return read_delimited(path, how.encoding), {}


def is_parquet(path: Path | Url) -> bool:
    return path.suffix.lower() in {".parquet", ".parq", ".pq"}


@contextmanager
def _opened(path: Path | Url, encoding: str) -> Iterator[bool]:
    """Whether it is a folder. The libraries' errors are reworded, as they may quote rows."""
    if isinstance(path, Path) and not path.exists():
        near = suggest(path.name, (file.name for file in path.parent.glob(f"*{path.suffix}")))
        raise InputError(f"there is no file {path}. {near}")
    try:
        size, folder = path.looked_up() if isinstance(path, Url) else _looked_up(path)
        if size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over {MAX_FILE_BYTES:,} bytes. Use a sample of it.")
        yield folder
    except UnicodeError, LookupError:
        raise InputError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its "
            "`encoding` (such as cp1252, or utf-16 for Excel's Unicode Text)."
        ) from None
    except pa.ArrowException, csv.Error:
        raise InputError(f"{path} is damaged or is no CSV or Parquet file. Save it anew.") from None
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror or error}).") from None


def _looked_up(path: Path) -> tuple[int, bool]:
    return path.stat().st_size, path.is_dir()


def _read_parquet(path: Path | Url) -> pd.DataFrame:
    source = io.BytesIO(path.read_bytes()) if isinstance(path, Url) else path
    metadata = pyarrow.parquet.read_metadata(source)
    check_size(metadata.num_rows, metadata.num_columns)
    return pd.read_parquet(source)


def _read_folder(path: Path | Url) -> pd.DataFrame:
    import pyarrow.dataset

    with _file_system(path) as (system, there):
        parts = pyarrow.dataset.dataset(there, filesystem=system)
        size = parts.count_rows(), len(parts.schema)
    check_size(*size)
    with _file_system(path) as (system, there):
        return pd.read_parquet(there, filesystem=system)


def _file_system(path: Path | Url) -> AbstractContextManager[tuple[Any, str]]:
    return path.opened() if isinstance(path, Url) else nullcontext((None, str(path)))
