"""Cora with spurious features, by the construction of EERM (Wu et al., ICLR 2022).

Untrained networks make the labels and ten more features. Every draw comes from `random.Random.random`.
"""

from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
from scipy import sparse

from ..core.dataset import Dataset, Features
from ..core.node_split import NodeSplit
from ..core.packed import pack
from ..sources import raw_files
from ..sources.context import BuildContext
from ..sources.pickles import read_pickle, read_sparse

SEED = 0
WIDTH = 10
"""Of the untrained networks. It is also the number of environments, of added features, and of possible classes."""
ENVIRONMENTS = (range(1), range(1, 2), range(2, WIDTH))
"""Those of train, val and test. Each is a copy of the graph."""


def build(context: BuildContext) -> Dataset:
    x, arcs = read_cora(context.files)
    random, adjacency = Random(SEED), normalised_adjacency(arcs, len(x))
    drawn = untrained_gcn(random, adjacency, x).argmax(1)
    spurious = untrained_gcn(random, adjacency, np.eye(WIDTH)[drawn])
    offsets = _uniform(random, WIDTH**-0.5, WIDTH, WIDTH) + _uniform(random, WIDTH**-0.5, 1, WIDTH)
    classes, labels = np.unique(drawn, return_inverse=True)

    def split(envs: range) -> NodeSplit:
        features = np.concatenate([np.hstack([x, spurious + offsets[env]], dtype=np.float32) for env in envs])
        src, dst = np.tile(arcs, (len(envs), 1)).T
        packed = pack(features, src, dst, [len(x)] * len(envs), [len(arcs)] * len(envs))
        return NodeSplit.of_all_nodes(packed, np.tile(labels, len(envs)))

    identity = [each.tobytes() for each in (x, arcs.astype("<i8"), labels.astype("<i8"))]
    names, features = tuple(map(str, classes)), Features(x.shape[1] + WIDTH)
    return context.dataset(list(map(split, ENVIRONMENTS)), features, names, identity=identity)


def read_cora(files: Sequence[Path]) -> tuple[np.ndarray, np.ndarray]:
    """Planetoid's word flags for each node, and its arcs without repeats."""
    paths = {path.name.removeprefix("ind.cora."): path for path in files}
    first, last = read_sparse(paths["allx"]), read_sparse(paths["tx"])
    with raw_files.reading(paths["test.index"]):
        order = np.concatenate([np.arange(len(first)), np.loadtxt(paths["test.index"], np.int64, ndmin=1)])
        if not np.array_equal(np.sort(order), np.arange(len(first) + len(last))):
            raise ValueError("it doesn't name each of the last nodes once")
    neighbours = read_pickle(paths["graph"])
    arcs = np.unique([(u, v) for u, others in neighbours.items() for v in others], axis=0)
    return np.concatenate([first, last])[order.argsort()].astype(bool), arcs


def normalised_adjacency(arcs: np.ndarray, nodes: int) -> sparse.csr_array:
    """D^-1/2 (A + I) D^-1/2."""
    looped = sparse.csr_array((np.ones(len(arcs)), tuple(arcs.T)), (nodes, nodes)) + sparse.eye_array(nodes)
    root = sparse.diags_array(looped.sum(1) ** -0.5)
    return root @ looped @ root


def untrained_gcn(random: Random, adjacency: sparse.csr_array, x: np.ndarray) -> np.ndarray:
    """Two layers with Glorot's uniform weights, no biases, and a ReLU between them."""
    first, second = (_uniform(random, (6 / (inputs + WIDTH)) ** 0.5, inputs, WIDTH) for inputs in (x.shape[1], WIDTH))
    return adjacency @ (np.maximum(adjacency @ (x @ first), 0) @ second)


def _uniform(random: Random, bound: float, rows: int, columns: int) -> np.ndarray:
    return bound * (2 * np.reshape([random.random() for _ in range(rows * columns)], (rows, columns)) - 1)
