"""What the gate found, for people and for CI."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from ..render import Page, as_markdown, escaped, number_text, printable

FEWEST_SEEDS = 5
TIME, UNDEFINED = "time", "undefined values"
_TEXTS = ["generator", "task", "variant", "dataset", "kind", "metric", "outcome", "note"]
COLUMNS = [*_TEXTS, "baseline", "new", "tolerance", "seeds", "p_adjusted"]
_FIGURE = ["generator", "task", "variant", "kind", "metric"]
_MOST_LISTED = 50

Finding = dict[str, Any]
"""Some of `COLUMNS`, and what a test needs until it is judged."""


class Outcome(StrEnum):
    OK = "ok"
    WITHIN_NOISE = "within noise"
    """Worse by more than the tolerance, but that may be chance."""
    TOO_FEW_SEEDS = "too few seeds"
    REGRESSION = "regression"


@dataclass(frozen=True)
class Verdict:
    findings: pd.DataFrame = field(repr=False)
    """One row for each thing checked. An empty `dataset` stands for all together."""
    cells: int
    against: str | None
    notes: list[str]

    def __post_init__(self) -> None:
        self.findings[_TEXTS] = self.findings[_TEXTS].fillna("").astype(str)

    def having(self, outcome: Outcome) -> pd.DataFrame:
        return self.findings[self.findings["outcome"] == outcome]

    @property
    def regressions(self) -> pd.DataFrame:
        return self.having(Outcome.REGRESSION)

    @property
    def undecided(self) -> bool:
        """Whether nothing failed, but there were too few seeds to tell."""
        return self.regressions.empty and not self.having(Outcome.TOO_FEW_SEEDS).empty

    @property
    def passed(self) -> bool:
        return self.regressions.empty and not self.undecided

    def summary(self) -> list[str]:
        """The verdict first."""
        basis = f"{self.cells:,} paired cells" + f", against {self.against}" * bool(self.against)
        if len(failed := self.regressions):
            lines = [f"FAILED: {len(failed):,} of {len(self.findings):,} checks ({basis})."]
            # What fails over all datasets is not said again for each.
            pooled = failed.groupby(_FIGURE)["dataset"].transform("min") == ""
            listed = failed[~pooled | (failed["dataset"] == "")][:_MOST_LISTED]
            lines += [f"- {_sentence(row)}" for row in listed.to_dict("records")]
        elif self.undecided:
            fewest = self.having(Outcome.TOO_FEW_SEEDS).sort_values("seeds").to_dict("records")[0]
            why = (
                f"the scores differ, and {fewest['seeds']:.0f} paired seeds are too few to tell. "
                f"Run both with {FEWEST_SEEDS} or more; 10 are better"
            )
            lines = [f"UNDECIDED: {why if fewest['seeds'] else _sentence(fewest)}."]
        else:
            lines = [f"PASSED: no regression in {len(self.findings):,} checks ({basis})."]
        if len(unclear := self.having(Outcome.WITHIN_NOISE)):
            lines.append(
                f"Worse than their tolerance but within noise: {len(unclear)}. "
                "More seeds would tell."
            )
            undefined = unclear[unclear["kind"] == UNDEFINED][:_MOST_LISTED]
            lines += [f"- {_sentence(row)}" for row in undefined.to_dict("records")]
        return lines + self.notes

    def pages(self) -> Iterator[Page]:
        """For each generator, its figures over all datasets."""
        rows = self.findings[(self.findings["dataset"] == "") & (self.findings["metric"] != "")]
        for name, own in rows.drop_duplicates(_FIGURE).groupby("generator", sort=False):
            body = [
                [
                    _joined(", ", row, "task", "variant"),
                    row["metric"],
                    *(number_text(row[key], ".4g") for key in ("baseline", "new")),
                    _tolerance(row),
                    row["outcome"],
                ]
                for row in own.to_dict("records")
            ]
            header = ["task", "metric", "baseline", "new", "tolerance", "outcome"]
            yield Page(str(name), header, body, labels=2)

    def as_markdown(self) -> str:
        verdict, *rest = self.summary()
        lines = [f"- {escaped(line.removeprefix('- '))}" for line in rest]
        parts = [
            f"## {escaped(verdict)}\n",
            "\n".join([*lines, ""]),
            *map(as_markdown, self.pages()),
        ]
        return "\n".join(filter(None, parts))

    def as_json(self) -> str:
        findings = json.loads(self.findings.to_json(orient="records", double_precision=15))
        whole = {"passed": self.passed, "undecided": self.undecided, "summary": self.summary()}
        return json.dumps({**whole, "findings": findings}, indent=1)

    def as_junit(self) -> str:
        """A suite for each generator. A check with too few seeds is an error, as it is no pass."""
        tags = {Outcome.REGRESSION: "failure", Outcome.TOO_FEW_SEEDS: "error"}
        suites = ElementTree.Element("testsuites", name="synthgrid check")
        for name, own in self.findings.groupby("generator", sort=False):
            counts = {f"{tag}s": str((own["outcome"] == key).sum()) for key, tag in tags.items()}
            attributes = {"name": printable(str(name)), "tests": str(len(own)), **counts}
            suite = ElementTree.SubElement(suites, "testsuite", attributes)
            for row in own.to_dict("records"):
                group = _joined(".", row, "generator", "task", "variant")
                title = _joined(" ", row, "kind", "metric", "dataset")
                case = ElementTree.SubElement(suite, "testcase", classname=group, name=title)
                if row["outcome"] in tags:
                    ElementTree.SubElement(case, tags[row["outcome"]], message=_sentence(row))
        ElementTree.indent(suites)
        return ElementTree.tostring(suites, "unicode") + "\n"


def _joined(between: str, row: dict[Any, Any], *keys: str) -> str:
    return printable(between.join(row[key] for key in keys if row[key]))


def _tolerance(row: dict[Any, Any]) -> str:
    if row["tolerance"] == float("inf"):
        return "not gated"
    return number_text(row["tolerance"], "g") + ("x" if row["kind"] == TIME else "")


def _sentence(row: dict[Any, Any]) -> str:
    where = _joined(", ", row, "generator", "task", "variant", "dataset")
    if not row["metric"]:
        return printable(f"{where}: {row['kind']}, {row['note']}")
    why = row["note"] or f"tolerance {_tolerance(row)}, {row['seeds']:.0f} seeds"
    what = f"{row['metric']} went from {row['baseline']:.4g} to {row['new']:.4g} ({why})"
    label = row["outcome"] if row["outcome"] != Outcome.REGRESSION else f"{row['kind']} regression"
    return printable(f"{where}: {label}, {what}")
