"""The built-in datasets' builders. Each loads on first use, since most need torch or RDKit."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
