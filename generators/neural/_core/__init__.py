"""The parts that need torch. Each loads when it is first used, so declaring a method is cheap."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
