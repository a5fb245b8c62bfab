"""A benchmark harness for synthetic tabular health data."""

import lazy_loader

# Lazy, so that the command line starts at once. The names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
