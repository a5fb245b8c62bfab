"""The regression gate: is a generator worse than it was, or than another?"""

from .check import check
from .verdict import Verdict

__all__ = ["Verdict", "check"]
