"""A small node task, which the tests of data, methods and commands share."""

from functools import partial

import numpy as np
import pytest
import torch

from graphshift.benchmark import run
from graphshift.datasets import import_nodes
from graphshift.datasets.core.dgl_import import dgl


def made_graph(seed=0, nodes=60, classes=3, masks=True):
    """Sparse features and edges that both hint at the class. Of five nodes, three train."""
    rng = np.random.default_rng(seed)
    labels = np.arange(nodes) % classes
    src = np.arange(nodes).repeat(2)
    dst = (src + classes * rng.integers(1, nodes // classes, len(src))) % nodes
    graph = dgl.graph((np.r_[src, dst], np.r_[dst, src]), num_nodes=nodes)
    x = np.zeros((nodes, 50), np.float32)
    x[np.arange(nodes), labels] = rng.uniform(0.5, 1.5, nodes)
    x[np.arange(nodes), rng.integers(classes, 50, nodes)] = 1
    graph.ndata["feat"], graph.ndata["label"] = torch.from_numpy(x), torch.from_numpy(labels)
    if masks:
        place = torch.arange(nodes) % 5
        graph.ndata.update({"train_mask": place < 3, "val_mask": place == 3, "test_mask": place == 4})
        graph.ndata["env"] = place
    return graph


@pytest.fixture(scope="session")
def make_graph():
    return made_graph


@pytest.fixture
def graph():
    return made_graph()


@pytest.fixture
def store(tmp_path):
    return partial(import_nodes, name="mine", cache=tmp_path / "cache", replace=True)


@pytest.fixture
def grid(tmp_path):
    places = {"cache": tmp_path / "cache", "out": tmp_path / "out"}
    return partial(run, datasets="mine", protocol="quick", workers=0, progress=False, **places)
