"""Edges as arcs."""

import numpy as np


def both_ways(edges: np.ndarray) -> np.ndarray:
    """E x 2 edges as 2E x 2 arcs, each followed by its reverse, as OGB orders them."""
    return np.stack([edges, edges[:, ::-1]], axis=1).reshape(-1, 2)
