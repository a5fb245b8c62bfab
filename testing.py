"""For the test suites of those who write generators."""

from typing import Any

from .harness.gate import Verdict, check
from .harness.results import Folder


def assert_no_regression(new: Folder, baseline: Folder | None = None, **options: Any) -> Verdict:
    """Fail the test unless `synthgrid.check`, which takes the same arguments, passes."""
    __tracebackhide__ = True  # pytest then shows the caller's line.
    verdict = check(new, baseline, **options)
    if not verdict.passed:
        raise AssertionError("\n".join(verdict.summary()))
    return verdict
