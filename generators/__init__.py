"""Generators: `fit(data, schema, seed)`, then `sample(n, seed)`."""

from .contract import GENERATORS, Context, Generator, Span, Traits, create, generator, traits_of
from .wrappers import WRAPPERS, wrap

__all__ = [
    "GENERATORS",
    "WRAPPERS",
    "Context",
    "Generator",
    "Span",
    "Traits",
    "create",
    "generator",
    "traits_of",
    "wrap",
]
