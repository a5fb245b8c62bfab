"""`python -m synthgrid` is the `synthgrid` command."""

from .harness.cli import app

if __name__ == "__main__":
    app(prog_name="synthgrid")
