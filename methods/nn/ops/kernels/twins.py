"""Finding twins: nodes that a GIN can't tell apart, by colour refinement with 64-bit hashes."""

import numpy as np

from .jit import Array, loop
from .selection import MIX


@loop
def _mixed(bits: np.uint64) -> np.uint64:
    bits = (bits + MIX[0]) * MIX[1]
    bits = (bits ^ (bits >> np.uint64(32))) * MIX[2]
    return bits ^ (bits >> np.uint64(29))


@loop
def hash_rows(words: Array, hashes: Array) -> None:
    """Fold each row of 32-bit words into its hash."""
    factors = np.empty(words.shape[1], np.uint64)
    for j in range(factors.size):
        factors[j] = _mixed(np.uint64(j)) | np.uint64(1)
    for i in range(words.shape[0]):
        total = hashes[i]
        for j in range(factors.size):
            # A float's low bits are often all zero, so its high ones are brought down before the product loses them.
            word = np.uint64(words[i, j])
            total += (word ^ (word >> np.uint64(16))) * factors[j]
        hashes[i] = _mixed(total)


@loop
def merge(colours: Array, arc_colours: Array, src: Array, dst: Array, rounds: int) -> tuple[Array, ...]:
    """Each node's class; each class's first node and size; and the arcs into first nodes, with their ends' classes."""
    nodes = colours.size
    for _ in range(rounds):
        received = np.zeros(nodes, np.uint64)
        for arc in range(src.size):
            # Nodes and arcs are hashed alike, so a plain sum would take node 1 over arc 2 for node 2 over arc 1.
            received[dst[arc]] += _mixed(colours[src[arc]] * MIX[2] + arc_colours[arc])
        for v in range(nodes):
            colours[v] = _mixed(_mixed(colours[v] * MIX[1]) + received[v])

    slots = 2
    while slots < 2 * nodes:
        slots *= 2
    table = np.full(slots, -1, np.int32)  # open addressing, from a colour to its class
    classes, first, sizes, count = np.empty(nodes, np.int64), np.empty(nodes, np.int64), np.zeros(nodes, np.float32), 0
    for v in range(nodes):
        slot = np.int64(colours[v] & np.uint64(slots - 1))
        while table[slot] >= 0 and colours[first[table[slot]]] != colours[v]:
            slot = (slot + 1) & (slots - 1)
        if table[slot] < 0:
            table[slot], first[count] = count, v
            count += 1
        classes[v] = table[slot]
        sizes[table[slot]] += 1

    arcs, new_src, new_dst = np.empty(src.size, np.int64), np.empty(src.size, np.int64), np.empty(src.size, np.int64)
    kept = 0
    for arc in range(src.size):
        arcs[kept], new_src[kept], new_dst[kept] = arc, classes[src[arc]], classes[dst[arc]]
        kept += first[classes[dst[arc]]] == np.int64(dst[arc])
    return classes, first[:count], sizes[:count], arcs[:kept], new_src[:kept], new_dst[:kept]
