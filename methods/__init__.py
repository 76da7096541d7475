"""Methods, and what a new one needs. Names load on first use, so that commands which only read results start fast."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
