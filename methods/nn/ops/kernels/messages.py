"""Sums of messages over arcs, without a row per arc in memory."""

import numpy as np

from .....datasets import Graphs
from ..tape import Pullback
from .jit import F32, NO_INDEX, NO_MATRIX, NO_VECTOR, Array, floor, index, loop


def aggregate(
    h: Array, scale: Array | None, table: Array | None, own: Array | None, graphs: Graphs, relu: bool
) -> tuple[Array, Pullback]:
    kind = NO_INDEX if table is None or graphs.edge_kind is None else index(graphs.edge_kind)
    table = NO_MATRIX if table is None else table
    scale = NO_VECTOR if scale is None else scale
    arguments = (
        h,
        scale,
        table,
        F32(0) if own is None else own[0],
        index(graphs.src),
        index(graphs.dst),
        kind,
        floor(relu),
    )
    out = np.empty_like(h)
    _aggregate(*arguments, out)

    def pullback(gradient: Array, wanted: list[bool]) -> tuple[Array | None, ...]:
        d_h, d_table = np.empty_like(h), np.zeros_like(table)
        d_scale = np.empty_like(scale) if wanted[1] else NO_VECTOR
        d_own = _aggregate_back(*arguments, gradient, d_h, d_scale, d_table)
        return d_h, d_scale, d_table, np.array([d_own], F32)

    return out, pullback


@loop
def _aggregate(
    h: Array, scale: Array, table: Array, own: float, src: Array, dst: Array, kind: Array, lowest: float, out: Array
) -> None:
    flat, flat_out = h.ravel(), out.ravel()
    for i in range(flat.size):
        flat_out[i] = own * flat[i]
    for arc in range(src.size):
        u, v, factor = src[arc], dst[arc], scale[arc] if scale.size else F32(1)
        if kind.size:
            k = kind[arc]
            for j in range(h.shape[1]):
                message = h[u, j] + table[k, j]
                out[v, j] += factor * (lowest if message < lowest else message)
        else:
            for j in range(h.shape[1]):
                message = h[u, j]
                out[v, j] += factor * (lowest if message < lowest else message)


@loop
def _aggregate_back(
    h: Array, scale: Array, table: Array, own: float, src: Array, dst: Array, kind: Array, lowest: float,
    gradient: Array, d_h: Array, d_scale: Array, d_table: Array,
) -> F32:  # fmt: skip
    flat, flat_gradient, flat_d_h = h.ravel(), gradient.ravel(), d_h.ravel()
    d_own = F32(0)
    for i in range(flat.size):
        flat_d_h[i] = own * flat_gradient[i]
        d_own += flat[i] * flat_gradient[i]
    for arc in range(src.size):
        u, v, factor = src[arc], dst[arc], scale[arc] if scale.size else F32(1)
        total = F32(0)
        if kind.size:
            k = kind[arc]
            for j in range(h.shape[1]):
                message, received = h[u, j] + table[k, j], gradient[v, j]
                passed = received if message > lowest else F32(0)
                total += passed * message
                d_h[u, j] += factor * passed
                d_table[k, j] += factor * passed
        else:
            for j in range(h.shape[1]):
                message, received = h[u, j], gradient[v, j]
                passed = received if message > lowest else F32(0)
                total += passed * message
                d_h[u, j] += factor * passed
        if d_scale.size:
            d_scale[arc] = total
    return d_own


def neighbourhood(h: Array, scale: Array | None, graphs: Graphs, with_degree: bool) -> tuple[Array, Pullback]:
    rows, width = h.shape
    scale = NO_VECTOR if scale is None else scale
    arguments = h, scale, index(graphs.src), index(graphs.dst), np.zeros(rows if with_degree else 0, F32)
    out = np.empty((rows, 3 * width + 1 if with_degree else 2 * width), F32)
    _neighbourhood(*arguments, out)

    def pullback(gradient: Array, wanted: list[bool]) -> tuple[Array | None, ...]:
        d_h = np.empty_like(h) if wanted[0] else NO_MATRIX
        d_scale = np.empty_like(scale) if wanted[1] else NO_VECTOR
        _neighbourhood_back(*arguments, gradient, d_h, d_scale)
        return d_h, d_scale

    return out, pullback


@loop
def _neighbourhood(h: Array, scale: Array, src: Array, dst: Array, degree: Array, out: Array) -> None:
    rows, width = len(h), np.uint64(h.shape[1])
    for v in range(rows):
        for j in range(width):
            out[v, j] = h[v, j]
        for j in range(width):
            out[v, width + j] = 0
    for arc in range(src.size):
        u, v, factor = src[arc], dst[arc], scale[arc] if scale.size else F32(1)
        for j in range(width):
            out[v, width + j] += factor * h[u, j]
        if degree.size:
            degree[v] += factor
    for v in range(degree.size):
        total = degree[v]
        for j in range(width):
            out[v, width + width + j] = total * h[v, j]
        out[v, -1] = total


@loop
def _neighbourhood_back(
    h: Array, scale: Array, src: Array, dst: Array, degree: Array, gradient: Array, d_h: Array, d_scale: Array
) -> None:
    rows, width = len(h), np.uint64(h.shape[1])
    if d_h.size:
        for v in range(rows):
            for j in range(width):
                d_h[v, j] = gradient[v, j]
        for v in range(degree.size):
            total = degree[v]
            for j in range(width):
                d_h[v, j] += total * gradient[v, width + width + j]
        for arc in range(src.size):
            u, v, factor = src[arc], dst[arc], scale[arc] if scale.size else F32(1)
            for j in range(width):
                d_h[u, j] += factor * gradient[v, width + j]
    for arc in range(d_scale.size):
        u, v, total = src[arc], dst[arc], F32(0)
        for j in range(width):
            total += h[u, j] * gradient[v, width + j]
        if degree.size:
            total += gradient[v, -1]
            for j in range(width):
                total += h[v, j] * gradient[v, width + width + j]
        d_scale[arc] = total
