"""Stages that go round any generator, and give a generator."""

from .wrapper import WRAPPERS, Wrapper, wrap

__all__ = ["WRAPPERS", "Wrapper", "wrap"]
