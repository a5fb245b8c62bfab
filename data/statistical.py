"""The files of SAS, Stata and SPSS, with their value labels apart from the codes."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from .errors import InputError
from .limits import MAX_ROWS, check_size
from .urls import Url

Labels = Mapping[str, Mapping[Any, str]]
"""For each column, or each format of SAS, the label of each code."""

READERS = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
}
_NUMBERS = {"int8": float, "int16": float, "int32": float, "float": "float32"}
_BOXED = {"integer", "integer-na", "floating", "mixed-integer-float"}
_MEMBER = b"HEADER RECORD*******MEMB"
# pyreadstat knows the plain formats of dates. Under these it would give a count of days or seconds.
_DATE = re.compile(r"%-?t?d.*|(WORDDAT[EX]|MONYY|YYMMDDC|NLDATE|EURDFD[DE]|JULIAN|MOYR)[\d.]*")
_MOMENT = re.compile(r"%-?t[cC](?!HH:MM(:SS)?$).*|(NLDATM|E8601D[NZ])[\d.]*")


def read_statistical(
    path: Path | Url, encoding: str | None, catalog: Labels
) -> tuple[pd.DataFrame, Labels]:
    """Values that the file declares missing, such as Stata's `.a`, are gaps."""
    reader, content = READERS[path.suffix.lower()], path.read_bytes()
    if reader == "read_xport" and content.count(_MEMBER) > 1:  # The rest would be read as rows.
        raise InputError(f"{path} holds several tables. Export the one to a file of its own.")
    about = _parsed(reader, content, path, encoding=encoding, metadataonly=True)[1]
    check_size(about.number_rows or 0, about.number_columns)
    formats = {name: form for name, form in about.original_variable_types.items() if form}
    frame, about = _parsed(
        reader,
        content,
        path,
        encoding=encoding,
        row_limit=MAX_ROWS + 1,  # Not every header has the count.
        extra_date_formats=[*filter(_DATE.fullmatch, {*formats.values()})],
        extra_datetime_formats=[*filter(_MOMENT.fullmatch, {*formats.values()})],
    )
    for name, stored in about.readstat_variable_types.items():
        # Stata's integers come boxed if one is missing, and its 0.1 as 0.10000000149.
        if stored in _NUMBERS and pd.api.types.infer_dtype(frame[name]) in _BOXED:
            frame[name] = frame[name].astype(_NUMBERS[stored])
    labels = {name: catalog[_bare(f)] for name, f in formats.items() if _bare(f) in catalog}
    return frame, {**about.variable_value_labels, **labels}


def read_catalog(path: Path | Url, encoding: str | None) -> Labels:
    """SAS keeps its value labels, as formats, in a file of their own."""
    about = _parsed("read_sas7bcat", path.read_bytes(), path, encoding=encoding)[1]
    return {_bare(name): labels for name, labels in about.value_labels.items()}


def _bare(sas_format: str) -> str:
    """Its name, which never ends in a digit, without the width."""
    return sas_format.rstrip("0123456789.").upper()


def _parsed(reader: str, content: bytes, path: Path | Url, **options: Any) -> Any:
    import pyreadstat

    try:
        return getattr(pyreadstat, reader)(io.BytesIO(content), **options)
    except OverflowError:
        raise InputError(f"{path} has a date beyond the calendar. Make it missing.") from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        if "encoding" in str(error) or "character set" in str(error):
            raise UnicodeError from None
        raise InputError(f"{path} is damaged or is no {path.suffix} file. Save it anew.") from None
