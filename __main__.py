"""The `synthgrid` command, also as `python -m synthgrid`."""

import atexit
import gc

from .harness.cli import app


def main() -> None:
    # Collecting during imports and at exit would take a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app(prog_name="synthgrid")


if __name__ == "__main__":
    main()
