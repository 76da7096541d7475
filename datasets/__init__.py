"""The data layer. Names load on first use, so that commands which only read results never import torch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
