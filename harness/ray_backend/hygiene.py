"""Keeping a worker's process from leaving patient rows or children behind, or filling its node."""

import os
import resource
import secrets
import subprocess
from functools import cache

import psutil

from .start import start_janitor

MOST_GROWTH = 1e9
MOST_CHILDREN = 16
"""A library's pool of processes is left alone."""
_MARK = "SYNTHGRID_WORKER"


@cache
def seal(gpu: bool) -> subprocess.Popen[bytes]:
    """For the life of this process, which lasts as long as the cache holds its janitor's pipe."""
    # Ray would keep what is printed in files that outlive the run, as a core dump would.
    with open(os.devnull, "wb") as nowhere:
        for stream in (1, 2):
            os.dup2(nowhere.fileno(), stream)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not gpu:  # Ray shows a task with no GPU all of them.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    mark = secrets.token_hex(8)
    janitor = start_janitor(_MARK, mark)
    janitor.wait()  # It has forked, and so is no child.
    os.environ[_MARK] = mark
    return janitor


class Litter:
    """The memory and the children that fits have left in this process."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._grown = self._held = 0

    def resume(self) -> None:
        """What was taken since the last look, for code and data, is no fit's."""
        self._held = self._process.memory_info().rss

    def too_much(self, memory_gb: float | None) -> bool:
        before = self._held
        self.resume()
        self._grown = max(self._grown + self._held - before, 0)
        most = min(MOST_GROWTH, memory_gb * 1e9) if memory_gb else MOST_GROWTH
        return self._grown > most or self._children() > MOST_CHILDREN

    def _children(self) -> int:
        if hasattr(os, "waitid"):  # To list them takes a scan of all processes.
            try:
                os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            except ChildProcessError:
                return 0
        return len(self._process.children(recursive=True))
