"""How large a table may be. Past a limit it is refused, where possible before it is read."""

from .errors import InputError

MAX_FILE_BYTES = 4_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_VALUES = 2_000_000_000
"""A small compressed file can stand for more rows times columns than any memory holds."""
MAX_LEVELS = 100_000


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_VALUES:
        raise InputError(
            f"the table has {rows:,} rows and {columns:,} columns; the limits are "
            f"{MAX_ROWS:,} and {MAX_COLUMNS:,}, and {MAX_VALUES:,} values. Use a part of it."
        )
