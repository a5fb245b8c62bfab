"""Work that is done again and again beside a run."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def repeating(step: Callable[[], float], pause: float) -> Iterator[None]:
    """Call `step` in a thread after `pause` seconds, and then after each pause that it returns.

    The end of the block waits for a step that is under way.
    """
    ended = threading.Event()

    def repeat(pause: float) -> None:
        while not ended.wait(pause):
            pause = step()

    thread = threading.Thread(target=repeat, args=(pause,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
