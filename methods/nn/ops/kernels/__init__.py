"""Compiled CPU versions of the operations in `plain`, under the same names.

A differentiable one takes float32 arrays, and returns its output with a pullback for the gradients.
"""

from .arcs import arc_dot, arc_norm, arc_score, arc_sum
from .dense import dense
from .glue import add, join
from .messages import aggregate, neighbourhood
from .pooling import lookup, pool
from .selection import edge_uniform, keep_arcs, top_arcs

__all__ = [
    "add",
    "aggregate",
    "arc_dot",
    "arc_norm",
    "arc_score",
    "arc_sum",
    "dense",
    "edge_uniform",
    "join",
    "keep_arcs",
    "lookup",
    "neighbourhood",
    "pool",
    "top_arcs",
]
