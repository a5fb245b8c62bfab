"""Study protocols, and the analyses that they refit."""

from .analyses import analyse
from .protocol import TASKS, BaseTask, RefittingTask, Score, Slot, Status, Task, task
from .sampling import Sampler, Trainer
from .split import RecruitedLast, Split, Withholding, stream

__all__ = [
    "TASKS",
    "BaseTask",
    "RecruitedLast",
    "RefittingTask",
    "Sampler",
    "Score",
    "Slot",
    "Split",
    "Status",
    "Task",
    "Trainer",
    "Withholding",
    "analyse",
    "stream",
    "task",
]
