"""A script that makes a private folder, and removes it even if its caller is killed.

It prints the folder's name, and waits until its standard input closes. Then it ends the process
groups whose numbers it has read there, and removes the folder.
"""

import contextlib
import os
import signal
import sys
import tempfile
import time

MOST_TRIES = 50

if __name__ == "__main__":
    if os.fork():  # Ray kills the children of a worker that it ends.
        os._exit(0)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A job's scheduler sends it to every process.
    folder = tempfile.TemporaryDirectory(prefix="synthgrid-command-", dir=sys.argv[1])
    os.write(1, os.fsencode(os.path.basename(folder.name) + "\n"))
    for group in sys.stdin.read().split():
        with contextlib.suppress(OSError):
            os.killpg(int(group), signal.SIGKILL)
    for _ in range(MOST_TRIES):  # A dying process may still add a file.
        with contextlib.suppress(OSError):
            folder.cleanup()
            break
        time.sleep(0.1)
