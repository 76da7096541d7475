"""Values per arc, for the scorers."""

import numpy as np

from .....datasets import Graphs
from ..plain import EPSILON, Dropout
from ..tape import Pullback
from .jit import F32, Array, dropout, index, loop


def arc_dot(z: Array, graphs: Graphs, scale: float) -> tuple[Array, Pullback]:
    arguments = z, index(graphs.src), index(graphs.dst), F32(scale)
    return _dot(*arguments), lambda gradient, wanted: (_dot_back(*arguments, gradient),)


@loop
def _dot(z: Array, src: Array, dst: Array, scale: float) -> Array:
    out = np.empty(src.size, F32)
    for arc in range(src.size):
        u, v, total = src[arc], dst[arc], F32(0)
        for j in range(z.shape[1]):
            total += z[u, j] * z[v, j]
        out[arc] = scale * total
    return out


@loop
def _dot_back(z: Array, src: Array, dst: Array, scale: float, gradient: Array) -> Array:
    d_z = np.zeros(z.shape, F32)
    for arc in range(src.size):
        u, v, factor = src[arc], dst[arc], scale * gradient[arc]
        for j in range(z.shape[1]):
            d_z[u, j] += factor * z[v, j]
        for j in range(z.shape[1]):
            d_z[v, j] += factor * z[u, j]
    return d_z


def arc_sum(ends: Array, graphs: Graphs) -> tuple[Array, Pullback]:
    src, dst, nodes = index(graphs.src), index(graphs.dst), len(ends)
    out = np.empty((len(src), ends.shape[1] // 2), F32)
    _sum(ends, src, dst, out)
    return out, lambda gradient, wanted: (_sum_back(src, dst, gradient, nodes),)


@loop
def _sum(ends: Array, src: Array, dst: Array, out: Array) -> None:
    width = np.uint64(out.shape[1])
    for arc in range(src.size):
        u, v = src[arc], dst[arc]
        for j in range(width):
            out[arc, j] = ends[u, j] + ends[v, width + j]


@loop
def _sum_back(src: Array, dst: Array, gradient: Array, nodes: int) -> Array:
    d_ends, width = np.zeros((nodes, 2 * gradient.shape[1]), F32), np.uint64(gradient.shape[1])
    for arc in range(src.size):
        u, v = src[arc], dst[arc]
        for j in range(width):
            d_ends[u, j] += gradient[arc, j]
        for j in range(width):
            d_ends[v, width + j] += gradient[arc, j]
    return d_ends


def arc_score(ends: Array, shift: Array, weight: Array, graphs: Graphs) -> tuple[Array, Pullback]:
    arguments = ends, shift, weight, index(graphs.src), index(graphs.dst)
    return _score(*arguments), lambda gradient, wanted: _score_back(*arguments, gradient)


@loop
def _score(ends: Array, shift: Array, weight: Array, src: Array, dst: Array) -> Array:
    out, width = np.empty(src.size, F32), np.uint64(weight.size)
    for arc in range(src.size):
        u, v, total = src[arc], dst[arc], F32(0)
        for j in range(width):
            hidden = ends[u, j] + ends[v, width + j] + shift[j]
            total += weight[j] * (F32(0) if hidden < 0 else hidden)
        out[arc] = total
    return out


@loop
def _score_back(
    ends: Array, shift: Array, weight: Array, src: Array, dst: Array, gradient: Array
) -> tuple[Array, Array, Array]:
    width = np.uint64(weight.size)
    d_ends, d_shift, d_weight = np.zeros(ends.shape, F32), np.zeros(width, F32), np.zeros(width, F32)
    d_hidden = np.empty(width, F32)
    for arc in range(src.size):
        u, v, factor = src[arc], dst[arc], gradient[arc]
        if factor == 0:  # in hard mode, every arc that wasn't chosen
            continue
        for j in range(width):
            hidden = ends[u, j] + ends[v, width + j] + shift[j]
            passed = factor if hidden > 0 else F32(0)
            d_weight[j] += passed * hidden
            d_hidden[j] = passed * weight[j]
        for j in range(width):
            d_shift[j] += d_hidden[j]
            d_ends[u, j] += d_hidden[j]
        for j in range(width):
            d_ends[v, width + j] += d_hidden[j]
    return d_ends, d_shift, d_weight


def arc_norm(x: Array, graphs: Graphs, drop: Dropout | None) -> tuple[Array, Pullback]:
    mean, inverse = np.zeros((2, graphs.num_graphs, x.shape[1]), F32)
    arguments = x, index(graphs.edge_ptr), *dropout(drop), mean, inverse
    out = np.empty_like(x)
    _norm(*arguments, out)

    def pullback(gradient: Array, wanted: list[bool]) -> tuple[Array | None, ...]:
        d_x = np.empty_like(x)
        _norm_back(*arguments, gradient, d_x)
        return (d_x,)

    return out, pullback


@loop
def _norm(x: Array, ptr: Array, keep: Array, boost: float, mean: Array, inverse: Array, out: Array) -> None:
    width = x.shape[1]
    for g in range(ptr.size - 1):
        share = F32(1 / max(ptr[g + 1] - ptr[g], 1))
        for arc in range(ptr[g], ptr[g + 1]):
            for j in range(width):
                mean[g, j] += share * x[arc, j]
        for arc in range(ptr[g], ptr[g + 1]):
            for j in range(width):
                centred = x[arc, j] - mean[g, j]
                inverse[g, j] += centred * centred
        for j in range(width):
            inverse[g, j] = F32(1) / np.sqrt(share * inverse[g, j] + F32(EPSILON))
        for arc in range(ptr[g], ptr[g + 1]):
            for j in range(width):
                value = (x[arc, j] - mean[g, j]) * inverse[g, j]
                out[arc, j] = F32(0) if value < 0 else value
            if keep.size:
                for j in range(width):
                    out[arc, j] *= F32(keep[arc, j]) * boost


@loop
def _norm_back(
    x: Array, ptr: Array, keep: Array, boost: float, mean: Array, inverse: Array, gradient: Array, d_x: Array
) -> None:
    width = x.shape[1]
    level, slope = np.empty(width, F32), np.empty(width, F32)
    for g in range(ptr.size - 1):
        share = F32(1 / max(ptr[g + 1] - ptr[g], 1))
        for j in range(width):
            level[j] = slope[j] = 0
        for arc in range(ptr[g], ptr[g + 1]):
            for j in range(width):
                passed = gradient[arc, j]
                d_x[arc, j] = passed if x[arc, j] > mean[g, j] else F32(0)
            if keep.size:
                for j in range(width):
                    d_x[arc, j] *= F32(keep[arc, j]) * boost
            for j in range(width):
                level[j] += d_x[arc, j]
                slope[j] += d_x[arc, j] * (x[arc, j] - mean[g, j])
        for j in range(width):
            level[j] *= share
            slope[j] *= share * inverse[g, j] * inverse[g, j]
        for arc in range(ptr[g], ptr[g + 1]):
            for j in range(width):
                d_x[arc, j] = inverse[g, j] * (d_x[arc, j] - level[j] - slope[j] * (x[arc, j] - mean[g, j]))
