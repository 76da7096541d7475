"""Twitch-explicit, as EERM splits it: one social network for each language, and whether a user streams mature content.

The data are from Rozemberczki, Allen and Sarkar, "Multi-scale Attributed Node Embedding", 2021.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from ..core.dataset import Dataset, Features
from ..core.node_split import NodeSplit
from ..core.packed import both_ways, pack
from ..sources import raw_files
from ..sources.context import BuildContext

LANGUAGES = (("DE",), ("ENGB",), ("ES", "FR", "PTBR", "RU", "TW"))
"""Those of train, val and test."""
FEATURES = 3170
CLASSES = ("not mature", "mature")


def build(context: BuildContext) -> Dataset:
    paths = {path.stem.removeprefix("musae_"): path for path in context.files}
    return context.dataset([_split(paths, languages) for languages in LANGUAGES], Features(FEATURES), CLASSES)


def _split(paths: Mapping[str, Path], languages: Sequence[str]) -> NodeSplit:
    labels = [_labels(paths[f"{language}_target"]) for language in languages]
    sizes = dict(zip(languages, map(len, labels), strict=True))
    x = [_features(paths[f"{language}_features"], size) for language, size in sizes.items()]
    arcs = [_arcs(paths[f"{language}_edges"], size) for language, size in sizes.items()]
    src, dst = np.concatenate(arcs).T
    packed = pack(np.concatenate(x), src, dst, list(sizes.values()), list(map(len, arcs)))
    return NodeSplit.of_all_nodes(packed, np.concatenate(labels))


def _labels(path: Path) -> np.ndarray:
    """The rows are in no order, and FR lists two nodes twice."""
    with raw_files.reading(path):
        rows = pd.read_csv(path, usecols=["new_id", "mature"], dtype={"new_id": np.int64, "mature": bool})
        rows = rows.drop_duplicates().sort_values("new_id")
        if not np.array_equal(rows["new_id"], np.arange(len(rows))):
            raise ValueError("its column new_id doesn't give each node one label")
    return rows["mature"].to_numpy()


def _features(path: Path, nodes: int) -> np.ndarray:
    with raw_files.reading(path):
        listed = msgspec.json.decode(path.read_bytes(), type=dict[int, list[int]])
        rows = np.repeat(list(listed), list(map(len, listed.values())))
        x = np.zeros((nodes, FEATURES), bool)
        x.flat[np.ravel_multi_index((rows, np.concatenate(list(listed.values())).astype(np.int64)), x.shape)] = True
    return x


def _arcs(path: Path, nodes: int) -> np.ndarray:
    with raw_files.reading(path):
        edges = pd.read_csv(path, usecols=["from", "to"], dtype=np.int64).to_numpy()
        if ((edges < 0) | (edges >= nodes)).any():
            raise ValueError(f"it has an edge to a node outside 0 to {nodes - 1}")
    return both_ways(edges)
