"""A script that cleans up after a driver or a worker, even one that is killed.

Ray's agents outlive a driver that gets SIGKILL, and its folder may hold patient rows. A generator's
child may leave its worker's process group. This waits until its parent writes to its standard input
or dies, then ends the processes that inherited the variable NAME=VALUE, and deletes any FOLDERs.
"""

import contextlib
import os
import shutil
import sys

import psutil

MOST_ROUNDS = 50


def marked(name: str, value: str) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.environ().get(name) == value:
                found.append(process)
    return found


def clean_up(name: str, value: str, *folders: str) -> None:
    for _ in range(MOST_ROUNDS):  # A process may start another just before it ends.
        processes = marked(name, value)
        if not processes:
            break
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(processes, timeout=0.1)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    if not sys.argv[3:] and os.fork():  # A worker of Ray kills its children as it exits.
        sys.exit()
    sys.stdin.buffer.read(1)
    clean_up(*sys.argv[1:])
