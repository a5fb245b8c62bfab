"""The commands for those who write a generator."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
