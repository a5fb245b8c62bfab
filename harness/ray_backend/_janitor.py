"""A script that cleans up after an embedded Ray, even if the driver is killed.

Ray's agents outlive a driver that gets SIGKILL, and its folder may hold patient rows. This waits
until the driver writes to its standard input or dies, then ends the processes that inherited the
environment variable NAME=FOLDER, and deletes FOLDER.
"""

import contextlib
import shutil
import sys

import psutil

MOST_ROUNDS = 50


def marked(name: str, folder: str) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.environ().get(name) == folder:
                found.append(process)
    return found


def clean_up(name: str, folder: str) -> None:
    for _ in range(MOST_ROUNDS):  # A process may start another just before it ends.
        processes = marked(name, folder)
        if not processes:
            break
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(processes, timeout=0.1)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.buffer.read(1)
    clean_up(*sys.argv[1:])
