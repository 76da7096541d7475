"""Methods, and what a new one needs. Names load on first use, so that commands which only read results start fast."""

import lazy_loader

__all__ = [
    "CIGA",
    "DIR",
    "DLG",
    "ERM",
    "GALA",
    "GIL",
    "IRM",
    "JTT",
    "DLGPlus",
    "Fit",
    "GroupDRO",
    "LogitCorrection",
    "Method",
    "Prediction",
    "SubgraphMethod",
    "Task",
    "VREx",
    "choice",
    "log_uniform",
    "uniform",
]
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
