"""Generators: `fit(data, schema, seed)`, then `sample(n, seed)`."""

from .contract import GENERATORS, Generator, Traits, create, generator, traits_of

__all__ = ["GENERATORS", "Generator", "Traits", "create", "generator", "traits_of"]
