"""Protocols, training, run records and tables. Names load on first use, so that reading results needs no torch."""

import lazy_loader

__all__ = ["Outcome", "Slot", "check", "predict", "report", "run", "status", "table"]
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
