"""Many rows into one: a graph's nodes, or a node's categories."""

import numpy as np
from torch import Tensor

from .....datasets import Graphs
from ..plain import Pooling
from ..tape import Pullback
from .jit import F32, Array, index, loop


def pool(h: Array, graphs: Graphs, kind: Pooling) -> tuple[Array, Pullback]:
    ptr = index(graphs.node_ptr)
    out = _maximum(h, ptr) if kind == "max" else _total(h, ptr, kind == "mean")
    largest = out.copy() if kind == "max" else None  # the caller may change `out` in place

    def pullback(gradient: Array, wanted: list[bool]) -> tuple[Array | None, ...]:
        d_h = np.empty_like(h)
        if kind == "max":
            _maximum_back(h, ptr, largest, gradient, d_h)
        else:
            _total_back(ptr, kind == "mean", gradient, d_h)
        return (d_h,)

    return out, pullback


@loop
def _total(h: Array, ptr: Array, mean: bool) -> Array:
    out = np.zeros((ptr.size - 1, h.shape[1]), F32)
    for g in range(ptr.size - 1):
        share = F32(1 / (ptr[g + 1] - ptr[g])) if mean else F32(1)
        for v in range(ptr[g], ptr[g + 1]):
            for j in range(h.shape[1]):
                out[g, j] += share * h[v, j]
    return out


@loop
def _total_back(ptr: Array, mean: bool, gradient: Array, d_h: Array) -> None:
    for g in range(ptr.size - 1):
        share = F32(1 / (ptr[g + 1] - ptr[g])) if mean else F32(1)
        for v in range(ptr[g], ptr[g + 1]):
            for j in range(d_h.shape[1]):
                d_h[v, j] = share * gradient[g, j]


@loop
def _maximum(h: Array, ptr: Array) -> Array:
    out = np.zeros((ptr.size - 1, h.shape[1]), F32)
    for g in range(ptr.size - 1):
        for v in range(ptr[g], ptr[g + 1]):
            first = v == ptr[g]
            for j in range(h.shape[1]):
                value, best = h[v, j], out[g, j]
                out[g, j] = value if first | (value > best) | (value != value) else best
    return out


@loop
def _maximum_back(h: Array, ptr: Array, largest: Array, gradient: Array, d_h: Array) -> None:
    """Nodes that tie for the maximum share its gradient, as in torch."""
    width = h.shape[1]
    share = np.empty(width, F32)
    for g in range(ptr.size - 1):
        for j in range(width):
            share[j] = 0
        for v in range(ptr[g], ptr[g + 1]):
            for j in range(width):
                share[j] += F32(h[v, j] == largest[g, j])
        for j in range(width):
            share[j] = gradient[g, j] / share[j]
        for v in range(ptr[g], ptr[g + 1]):
            for j in range(width):
                d_h[v, j] = share[j] * F32(h[v, j] == largest[g, j])


def lookup(table: Array, rows: Tensor) -> tuple[Array, Pullback]:
    chosen = index(rows.long()).copy()  # The pullback writes at these places, so they must not change.
    if chosen.size and chosen.max() >= len(table):
        raise IndexError(f"an index is outside 0..{len(table) - 1}")

    def pullback(gradient: Array, wanted: list[bool]) -> tuple[Array | None, ...]:
        return (_lookup_back(chosen, gradient, len(table)),)

    return _lookup(table, chosen), pullback


@loop
def _lookup(table: Array, chosen: Array) -> Array:
    out = np.zeros((chosen.shape[0], table.shape[1]), F32)
    for i in range(chosen.shape[0]):
        for column in range(chosen.shape[1]):
            row = chosen[i, column]
            for j in range(table.shape[1]):
                out[i, j] += table[row, j]
    return out


@loop
def _lookup_back(chosen: Array, gradient: Array, rows: int) -> Array:
    d_table = np.zeros((rows, gradient.shape[1]), F32)
    for i in range(chosen.shape[0]):
        for column in range(chosen.shape[1]):
            row = chosen[i, column]
            for j in range(gradient.shape[1]):
                d_table[row, j] += gradient[i, j]
    return d_table
