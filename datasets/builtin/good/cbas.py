"""GOOD-CBAS: houses on a Barabasi-Albert graph. A node's class is its place in a house, and its colour shifts.

As in `motifs`, every draw comes from `random.Random.random`, so the data are the same on every machine.
"""

from random import Random

import numpy as np

from ...core.dataset import Dataset, Features
from ...core.node_split import NodeSplit
from ...core.packed import both_ways, pack
from ...sources.context import BuildContext
from .splits import SEED

CLASSES = ("base", "house middle", "house bottom", "house top")
BASE_NODES, EDGES_PER_NODE, HOUSES, HELD_OUT = 300, 5, 80, 70
HOUSE_EDGES = ((0, 1), (0, 3), (0, 4), (1, 2), (1, 4), (2, 3))
HOUSE_CLASSES = (1, 1, 2, 2, 3)
COVARIATE_SIZES = (112, 112, 112, 112, 112, 70, 70)
"""Of the pool's five environments, then of val and of test."""
ENVIRONMENT_COLOURS = (
    *((1, 0, 0, 0.5), (0, 1, 0, 0.7), (0, 0, 1, 0.3), (1, 1, 0, 0.4), (0, 1, 1, 0.6)),
    *((1, 0, 1, 1), (0, 0, 0, 0.1)),
)
CONCEPT_SIZES = (84, 84, 84, 84, 84, 140, 140)
CLASS_COLOURS = ((1, 0, 0, 0.5), (0, 1, 0, 0.7), (0, 0, 1, 0.3), (1, 1, 0, 0.2))
PAIRED = (0.95, 0.9, 0.85, 0.8, 0.75, 0.3, 0.0)
"""By environment, the chance that a node takes its class's colour. Otherwise it takes any of the four."""


def build(context: BuildContext) -> Dataset:
    random, concept = Random(f"{context.name} {SEED}"), context.name.endswith("-concept")
    edges, labels = draw_graph(random)
    sizes = CONCEPT_SIZES if concept else COVARIATE_SIZES
    envs = np.repeat(np.arange(len(sizes)), sizes)[_order(random, len(labels))]
    if concept:
        paired = _draws(random, len(labels)) < np.take(PAIRED, envs)
        x = np.take(CLASS_COLOURS, np.where(paired, labels, _below(random, len(CLASSES), len(labels))), axis=0)
    else:
        x = np.take(ENVIRONMENT_COLOURS, envs, axis=0)
    src, dst = both_ways(edges).T
    packed = pack(x.astype(np.float32), src, dst, [len(x)], [len(src)])
    val, test = (np.flatnonzero(envs == len(sizes) - back) for back in (2, 1))
    pool = np.flatnonzero(envs < len(sizes) - 2)
    id_val, id_test, train = map(np.sort, np.split(pool[_order(random, len(pool))], [HELD_OUT, 2 * HELD_OUT]))
    splits = [NodeSplit(packed, nodes, labels[nodes], envs[nodes]) for nodes in (train, val, test, id_val, id_test)]
    return context.dataset(splits, Features(x.shape[1]), CLASSES)


def draw_graph(random: Random) -> tuple[np.ndarray, np.ndarray]:
    """BA-Shapes: the edges, each from its lower node to its higher, and each node's class."""
    # The first nodes are paired at random. Each later one draws ends of earlier edges, and so favours high degrees.
    edges = np.stack([np.arange(EDGES_PER_NODE), _order(random, EDGES_PER_NODE)], axis=1)
    for node in range(EDGES_PER_NODE, BASE_NODES):
        others = edges.ravel()[_below(random, edges.size, EDGES_PER_NODE)]
        edges = np.concatenate([edges, np.stack([others, np.full_like(others, node)], axis=1)])
    firsts = BASE_NODES + len(HOUSE_CLASSES) * np.arange(HOUSES)
    joints = np.stack([_order(random, BASE_NODES)[:HOUSES], firsts], axis=1)
    edges = np.sort(np.concatenate([edges, joints, *(first + np.array(HOUSE_EDGES) for first in firsts)]))
    labels = np.concatenate([np.zeros(BASE_NODES, np.int64), np.tile(HOUSE_CLASSES, HOUSES)])
    return np.unique(edges[edges[:, 0] < edges[:, 1]], axis=0), labels


def _draws(random: Random, count: int) -> np.ndarray:
    return np.array([random.random() for _ in range(count)])


def _below(random: Random, limit: int, count: int) -> np.ndarray:
    return (_draws(random, count) * limit).astype(np.int64)


def _order(random: Random, count: int) -> np.ndarray:
    return _draws(random, count).argsort(kind="stable")
