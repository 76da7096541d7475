"""Choosing and sampling arcs. Nothing here has a gradient."""

import numpy as np
import torch
from torch import Tensor

from .....datasets import Graphs
from .. import plain
from .jit import F32, Array, index, loop

MIX = tuple(np.uint64(constant % 2**64) for constant in plain.MIX)


def top_arcs(ranks: Tensor, counts: Tensor, graphs: Graphs) -> Tensor:
    # NumPy's vectorised sort needs plain keys: the graph in the high half, and the rank, best first, in the low half.
    keys = _sort_keys(ranks.contiguous().numpy(), index(graphs.edge_ptr))
    return torch.from_numpy(_top(keys, np.sort(keys), graphs.edge_ptr.contiguous().numpy(), counts.numpy()))


@loop
def _sort_keys(ranks: Array, ptr: Array) -> Array:
    keys, bits = np.empty(ranks.size, np.int64), ranks.view(np.int32)
    for g in range(ptr.size - 1):
        for arc in range(ptr[g], ptr[g + 1]):
            size = np.int64(bits[arc] & 0x7FFFFFFF)  # floats of one sign are ordered as their bits are
            keys[arc] = (g << 32) + (size if bits[arc] < 0 else -size)
    return keys


@loop
def _top(keys: Array, ordered: Array, ptr: Array, counts: Array) -> Array:
    chosen = np.zeros(keys.size, np.bool_)
    for g in range(ptr.size - 1):
        if counts[g]:
            last, left = ordered[ptr[g] + counts[g] - 1], counts[g]
            for arc in range(ptr[g], ptr[g + 1]):
                chosen[arc] = keys[arc] < last
                left -= keys[arc] < last
            for arc in range(ptr[g], ptr[g + 1]):
                if left and keys[arc] == last:
                    chosen[arc] = True
                    left -= 1
    return chosen


def keep_arcs(chosen: Tensor, graphs: Graphs) -> tuple[Tensor, ...]:
    arrays = map(index, (graphs.src, graphs.dst, graphs.node_ptr, graphs.edge_ptr))
    return tuple(map(torch.from_numpy, _keep(chosen.contiguous().numpy(), *arrays)))


@loop
def _keep(chosen: Array, src: Array, dst: Array, node_ptr: Array, edge_ptr: Array) -> tuple[Array, ...]:
    total = np.int64(node_ptr[node_ptr.size - 1])
    touched, renamed = np.zeros(total, np.bool_), np.empty(total, np.int64)
    nodes, arcs = np.empty(total, np.int64), np.empty(chosen.size, np.int64)
    new_node_ptr, new_edge_ptr = np.zeros(node_ptr.size, np.int64), np.zeros(node_ptr.size, np.int64)
    # Every candidate is written, and the count moves on only for a kept one: a branch here would be unpredictable.
    kept_arcs = kept_nodes = 0
    for g in range(node_ptr.size - 1):
        for arc in range(edge_ptr[g], edge_ptr[g + 1]):
            arcs[kept_arcs] = arc
            kept_arcs += chosen[arc]
        new_edge_ptr[g + 1] = kept_arcs
    for i in range(kept_arcs):
        touched[src[arcs[i]]] = touched[dst[arcs[i]]] = True
    for g in range(node_ptr.size - 1):
        for v in range(node_ptr[g], node_ptr[g + 1]):
            nodes[kept_nodes], renamed[v] = v, kept_nodes
            kept_nodes += touched[v]
        new_node_ptr[g + 1] = kept_nodes
    new_src, new_dst = np.empty(kept_arcs, np.int64), np.empty(kept_arcs, np.int64)
    for i in range(kept_arcs):
        new_src[i], new_dst[i] = renamed[src[arcs[i]]], renamed[dst[arcs[i]]]
    return nodes[:kept_nodes], arcs[:kept_arcs], new_src, new_dst, new_node_ptr, new_edge_ptr


def edge_uniform(seed: int, graphs: Graphs) -> Tensor:
    return torch.from_numpy(
        _uniform(np.uint64(seed), index(graphs.src), index(graphs.dst), np.uint64(graphs.num_nodes))
    )


@loop
def _uniform(seed: int, src: Array, dst: Array, nodes: int) -> Array:
    out = np.empty(src.size, F32)
    for arc in range(src.size):
        bits = (min(src[arc], dst[arc]) * nodes + max(src[arc], dst[arc])) * MIX[0] + seed
        bits = (bits ^ (bits >> np.uint64(30))) * MIX[1]
        bits = (bits ^ (bits >> np.uint64(27))) * MIX[2]
        out[arc] = (F32(bits >> np.uint64(41)) + F32(0.5)) * F32(2.0**-23)
    return out
