"""The one place where DGL is imported."""

import os
import sys
from importlib.metadata import version
from types import ModuleType

# Without a backend named, DGL prints a notice and writes ~/.dgl.
os.environ.setdefault("DGLBACKEND", "pytorch")

# DGL 2 imports GraphBolt, whose binaries need torch 2.2.1 or older. Nothing here uses it.
if not version("dgl").startswith("1."):
    sys.modules.setdefault("dgl.graphbolt", ModuleType("dgl.graphbolt"))

import dgl

__all__ = ["dgl"]
