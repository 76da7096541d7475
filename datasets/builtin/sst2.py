"""Graph-SST2 from DIG's raw files, and DIR's split of it by average degree."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..core.dataset import Dataset, Features
from ..core.packed import both_ways, pack
from ..core.split import Split
from ..errors import GraphshiftError
from ..sources import raw_files
from ..sources.context import BuildContext
from ..sources.pickles import read_pickle

CLASSES = ("negative", "positive")
POOL_DEGREE = 1.76785714
TEST_DEGREE = 1.57142857
_PUBLISHED_GRAPHS = 70_042


def degree_split(num_nodes: np.ndarray, num_arcs: np.ndarray, origin: Path) -> list[np.ndarray]:
    """The training, validation and test graphs' positions. For trees, 9 or more words train, and 3 or 4 test."""
    degree, big_enough = num_arcs / num_nodes, num_arcs > 2
    pool = np.flatnonzero(big_enough & (degree >= POOL_DEGREE))
    test = np.flatnonzero(big_enough & (degree <= TEST_DEGREE))
    val, train = np.split(pool, [len(pool) // 10])
    if not len(val) or not len(test):
        raise GraphshiftError(
            f"{origin} has {len(pool)} texts of 9 or more words and {len(test)} of 3 or 4, but the split needs at "
            "least 10 and 1."
        )
    return [train, val, test]


def build_published(context: BuildContext) -> Dataset:
    features_path, indicator_path, edges_path, labels_path = context.files
    labels, graph_of, edges = _read(labels_path, 1)[:, 0], _read(indicator_path, 1)[:, 0] - 1, _read(edges_path, 2)
    with raw_files.reading(labels_path):
        if not np.isin(labels, (0, 1)).all():
            raise ValueError("a label is neither 0 nor 1")
    with raw_files.reading(indicator_path):
        if graph_of[0] != 0 or not np.isin(np.diff(graph_of), (0, 1)).all():
            raise ValueError("its graph numbers don't rise from 1 in steps of one")
        if graph_of[-1] + 1 != len(labels):
            raise ValueError(f"it has {graph_of[-1] + 1:,} graphs, but {labels_path.name} has {len(labels):,}")
    with raw_files.reading(edges_path):
        if edges.min() < 0 or edges.max() >= len(graph_of) or np.diff(graph_of[edges]).any():
            raise ValueError(f"an edge doesn't lie within one graph of {indicator_path.name}")
        # Only one-word texts have no edge, so this finds a file that was cut off at the end of a line.
        num_nodes, num_edges = np.bincount(graph_of), np.bincount(graph_of[edges[:, 0]], minlength=len(labels))
        if (num_nodes[np.flatnonzero(num_edges)[-1] + 1 :] > 1).any():
            raise ValueError("it ends before the last graphs' edges")
    x = _read_features(features_path, len(graph_of))
    edges = edges[np.argsort(graph_of[edges[:, 0]], kind="stable")]
    src, dst = both_ways(edges - (np.cumsum(num_nodes) - num_nodes)[graph_of[edges]]).T
    whole = Split(pack(x, src, dst, num_nodes, 2 * num_edges), labels)
    splits = [whole.subset(chosen) for chosen in degree_split(num_nodes, 2 * num_edges, labels_path.parent)]
    return context.dataset(splits, Features(x.shape[1]), CLASSES, counted=(len(labels), _PUBLISHED_GRAPHS))


def _read(path: Path, columns: int) -> np.ndarray:
    with raw_files.reading(path):
        # As floats, since np.savetxt spells 1 as 1.000000000000000000e+00.
        table = pd.read_csv(path, sep=r"\s+", header=None, dtype=np.float64).to_numpy()
        if table.shape[1] != columns or not np.isfinite(table).all() or (table % 1).any():
            raise ValueError(f"each line must hold {columns} whole number{'s' * (columns > 1)}")
    return table.astype(np.int64)


def _read_features(path: Path, nodes: int) -> np.ndarray:
    content = read_pickle(path)
    with raw_files.reading(path):
        if not isinstance(content, np.ndarray) or content.ndim != 2 or len(content) != nodes:
            raise ValueError(f"it isn't an array with a row for each of the {nodes:,} nodes")
        if not np.isfinite(content).all():
            raise ValueError("a feature isn't a finite number")
    return np.asarray(content, np.float32)
