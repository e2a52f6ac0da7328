"""Provably optimal human-AI teams from a log of decisions. Start with `fit`."""

import lazy_loader

__version__ = "0.3.0"

# The names in `__init__.pyi` load on first use, so `lcp-mip --help` pays for no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
