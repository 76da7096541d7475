from .base import Fit, Method, Phase, Prediction
from .ciga import CIGA
from .common.subgraph import SubgraphMethod
from .dir import DIR
from .dlg import DLG
from .dlg_plus import DLGPlus
from .erm import ERM
from .gala import GALA
from .gil import GIL
from .groupdro import GroupDRO
from .irm import IRM
from .jtt import JTT
from .logit_correction import LogitCorrection
from .settings import choice, log_uniform, uniform
from .task import Task
from .vrex import VREx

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
    "Phase",
    "Prediction",
    "SubgraphMethod",
    "Task",
    "VREx",
    "choice",
    "log_uniform",
    "uniform",
]
