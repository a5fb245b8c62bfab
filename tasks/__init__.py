"""Study protocols, and the analyses that they refit."""

from .analyses import analyse
from .protocol import TASKS, Score, Slot, Status, Task, task
from .sampling import Sampler
from .split import RecruitedLast, Split, Withholding, stream

__all__ = [
    "TASKS",
    "RecruitedLast",
    "Sampler",
    "Score",
    "Slot",
    "Split",
    "Status",
    "Task",
    "Withholding",
    "analyse",
    "stream",
    "task",
]
