"""Protocols, training, run records and tables. Names load on first use, so that reading results needs no torch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
