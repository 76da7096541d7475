"""The built-in node tasks, against the counts of their sources and the rules of their papers."""

import pickle
from collections import Counter, defaultdict
from random import Random

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix

from graphshift.datasets import GraphshiftError, load
from graphshift.datasets.builtin import cora, twitch
from graphshift.datasets.builtin.good import cbas
from graphshift.datasets.catalog import FAMILIES
from graphshift.datasets.core.dgl_import import dgl
from graphshift.datasets.sources.pickles import read_pickle, read_sparse


def test_twitch_has_the_published_counts(real_data, tmp_path):
    data = load("twitch", real_data, tmp_path)
    splits, positives = data.splits.values(), []
    for split in splits:
        positives += np.bincount(split.scored_apart, split.labels).tolist()
    assert [n for s in splits for n in np.diff(s.packed.node_ptr)] == [9498, 7126, 4648, 6549, 1912, 4385, 2772]
    edges = [n // 2 for split in splits for n in np.diff(split.packed.edge_ptr)]
    assert edges == [153138, 35324, 59382, 112666, 31299, 37304, 63462]
    assert positives == [5742, 3888, 1360, 2414, 661, 1075, 1088]
    assert (data.provenance, data.level, data.train.envs) == ("official", "node", None)


def test_twitchs_files_are_read_by_node_id_and_repeats_count_once(tmp_path):
    files = {
        "XX_target": "id,days,mature,views,partner,new_id\n7,1,True,1,False,2\n8,1,False,1,False,0\n"
        "9,1,False,1,False,1\n7,1,True,2,False,2\n",
        "XX_features": '{"2": [5, 5, 3169], "0": [], "1": [0]}',
        "XX_edges": "from,to\n2,0\n",
    }
    paths = {name: tmp_path / name for name in files}
    for name, text in files.items():
        paths[name].write_text(text)
    batch = next(twitch._split(paths, ["XX"]).batches(1))
    assert batch.labels.tolist() == [0, 0, 1]
    assert batch.graphs.x.nonzero().tolist() == [[1, 0], [2, 5], [2, 3169]] and batch.graphs.x.sum() == 3
    assert (batch.graphs.src.tolist(), batch.graphs.dst.tolist()) == ([2, 0], [0, 2])
    for name, wrong in {"XX_edges": "from,to\n3,0\n", "XX_features": '{"3": [1]}', "XX_target": "new_id\n1\n"}.items():
        paths[name].write_text(wrong)
        with pytest.raises(GraphshiftError, match=name):
            twitch._split(paths, ["XX"])


def test_coras_last_nodes_are_put_in_their_places(real_data):
    folder = real_data / "Planetoid/Cora/raw"
    x, arcs = cora.read_cora(list(folder.iterdir()))
    assert (x.shape, x.sum(), len(arcs)) == ((2708, 1433), 49216, 10556)
    assert np.array_equal(x[np.loadtxt(folder / "ind.cora.test.index", int)], read_sparse(folder / "ind.cora.tx"))


def test_coras_copies_differ_by_one_constant_vector(real_data, tmp_path):
    data = load("cora-spurious", real_data, tmp_path)
    copies = np.concatenate([split.packed.x for split in data.splits.values()]).reshape(10, 2708, 1443)
    shifts = copies[1:, :, 1433:] - copies[0, :, 1433:]
    assert (copies[:, :, :1433] == copies[0, :, :1433]).all()
    assert np.ptp(shifts, axis=1).max() < 1e-6 and abs(shifts).max(axis=(1, 2)).min() > 0.1
    assert torch.equal(data.test.labels, data.train.labels.repeat(8))
    family = FAMILIES["cora-spurious"]
    assert f"{data.train.labels.bincount().max() / 2708:.1%}" in family.caveat and data.num_classes == family.classes


def test_the_untrained_gcn_equals_dgls(graph):
    from dgl.nn import GraphConv

    arcs, x = np.unique(np.stack(graph.edges(), 1), axis=0), graph.ndata["feat"].double()
    found = cora.untrained_gcn(Random(3), cora.normalised_adjacency(arcs, 60), x.numpy())
    random, looped = Random(3), dgl.add_self_loop(dgl.graph(tuple(arcs.T)))
    first, second = (torch.from_numpy(cora._uniform(random, (6 / (n + 10)) ** 0.5, n, 10)) for n in (50, 10))
    conv = GraphConv(10, 10, weight=False, bias=False)
    assert np.allclose(found, conv(looped, conv(looped, x @ first).relu() @ second))


def test_the_restricted_reader_takes_coras_kinds_of_pickle_and_checks_their_indices(tmp_path):
    path, matrix = tmp_path / "file", csr_matrix(np.eye(3, 4, dtype=np.float32))
    path.write_bytes(pickle.dumps(defaultdict(list, {0: [1, 1]}), 2))
    assert read_pickle(path) == {0: [1, 1]}
    with pytest.raises(GraphshiftError, match="sparse matrix"):
        read_sparse(path)
    path.write_bytes(pickle.dumps(matrix, 2))
    assert np.array_equal(read_sparse(path), np.eye(3, 4))
    matrix.indices[0] = 99
    path.write_bytes(pickle.dumps(matrix, 2))
    with pytest.raises(GraphshiftError, match="Can't read"):
        read_sparse(path)


def test_cbas_has_houses_on_a_scale_free_base():
    edges, labels = cbas.draw_graph(Random(0))
    graph = nx.Graph(edges.tolist())
    assert Counter(labels.tolist()) == {0: 300, 1: 160, 2: 160, 3: 80}
    assert 2 * len(edges) == pytest.approx(3962, abs=50) and nx.is_connected(graph)
    houses = [graph.subgraph(each) for each in nx.connected_components(graph.subgraph(range(300, 700)))]
    assert len(houses) == 80 and all(nx.is_isomorphic(each, nx.house_graph()) for each in houses)
    assert all(labels[list(graph[top])].tolist() == [1, 1] for top in np.flatnonzero(labels == 3))
    joints = [low for low, high in edges if low < 300 <= high]
    assert len(set(joints)) == len(joints) == 80
    assert max(degree for _, degree in graph.degree) > 40


@pytest.mark.parametrize(
    ("name", "sizes", "fingerprint"),
    [
        ("good-cbas", [420, 70, 70, 70, 70], "cf69e5906295fa7f"),
        ("good-cbas-concept", [280, 140, 140, 70, 70], "ccfdc380ae637d88"),
    ],
)
def test_cbas_splits_its_700_nodes(name, sizes, fingerprint):
    data = load(name)
    assert list(map(len, data.splits.values())) == sizes and data.fingerprint == fingerprint
    assert sorted(np.concatenate([split.targets for split in data.splits.values()])) == list(range(700))
    assert data.train.envs.unique().tolist() == [0, 1, 2, 3, 4]


def test_cbas_shifts_its_colours():
    def colours(split):
        return split.packed.x[split.targets]

    def paired(split):
        return np.isclose(colours(split), np.take(cbas.CLASS_COLOURS, split.labels, axis=0)).all(1).mean()

    covariate, concept = load("good-cbas"), load("good-cbas-concept")
    assert len(np.unique(colours(covariate.train), axis=0)) == 5
    assert np.allclose(colours(covariate.val), (1, 0, 1, 1)) and np.allclose(colours(covariate.test), (0, 0, 0, 0.1))
    # A quarter of the nodes that take any colour get their own class's. The margin is three standard deviations.
    assert list(map(paired, (concept.train, concept.val, concept.test))) == pytest.approx([0.89, 0.48, 0.25], abs=0.12)
