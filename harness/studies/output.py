"""The folder of a study's tables and report."""

import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from ...data import InputError
from ...data.readers import is_parquet
from .. import files, html
from ..render import as_csv
from . import plots
from .findings import Findings

REPORT, RESULT = "report.html", "result.json"
_TABLE = re.compile(r"(augmented-\d+|matched-(ordinary|partial|full)(-\d+)?)\.(csv|parquet)")


@dataclass(frozen=True)
class Output:
    folder: Path | None
    parquet: bool

    @classmethod
    def claim(cls, out: str | os.PathLike[str] | None, source: Path | None) -> Self:
        """Refuse, before the work, a folder in which anything would be overwritten."""
        if out is None:
            return cls(None, False)
        output = cls(files.local_folder(out), source is not None and is_parquet(source))
        assert output.folder is not None
        with files.claimed(output.folder):
            output._check_free(output.folder)
        return output

    @staticmethod
    def _check_free(folder: Path) -> None:
        for path in sorted(folder.iterdir()):
            if path.name in (REPORT, RESULT) or _TABLE.fullmatch(path.name):
                raise InputError(f"{folder} already has a {path.name}. Use another folder.")

    def write(self, findings: Findings) -> None:
        if self.folder is None:
            return
        with files.claimed(self.folder):
            self._check_free(self.folder)
            for name, table in findings.tables.items():
                suffix = "parquet" if self.parquet else "csv"
                with files.replacing(self.folder / f"{name}.{suffix}") as file:
                    if self.parquet:
                        table.to_parquet(file, index=False)
                    else:
                        file.write(as_csv(table).encode())
            for name, text in ((RESULT, findings.as_json()), (REPORT, report(findings))):
                with files.replacing(self.folder / name) as file:
                    file.write(text.encode())


def report(findings: Findings) -> str:
    """One HTML page that needs no network, and holds no patient rows."""
    sections = []
    for section in findings.sections:
        drawn: list[tuple[str, Any]] = [
            ("The estimates.", partial(plots.forest, section)),
            *section.plots,
        ]
        figures = [(caption, html.figure(draw)) for caption, draw in drawn]
        sections.append((section.page(len(findings.sections) > 1), figures, section.pages))
    return html.render("study.html", findings=findings, sections=sections)
