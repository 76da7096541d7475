import numpy as np
import pytest

from graphshift.datasets import load
from graphshift.datasets.builtin import motifs
from graphshift.datasets.core.dgl_import import dgl

CYCLE = {(0, 1), (1, 2), (2, 3), (3, 4), (0, 4)}
HOUSE = CYCLE | {(1, 4)}
CRANE = {(0, 1), (0, 3), (1, 2), (2, 3), (3, 4), (1, 4)}


def graphs(packed):
    """Each graph's number of base nodes, its arcs, and the arcs marked as its rationale."""
    arcs, marks = list(zip(packed.src.tolist(), packed.dst.tolist(), strict=True)), packed.rationale.tolist()
    for nodes, start, end in zip(np.diff(packed.node_ptr), packed.edge_ptr, packed.edge_ptr[1:], strict=False):
        yield int(nodes) - 5, arcs[start:end], [arcs[at] for at in range(start, end) if marks[at]]


def base_of(size, arcs):
    """0 for a tree, 1 for a ladder and 2 for a wheel, from the edges alone."""
    edges, half = set(arcs), size // 2
    if size > 4 and all((0, node) in edges for node in range(1, size)):
        return 2
    return int(half > 3 and all((node, node + half) in edges for node in range(half)))


def shares(split):
    """How often the motif, and the base, is the label's own."""
    found = [
        ([CYCLE, HOUSE, CRANE].index({(u - size, v - size) for u, v in marked}), base_of(size, arcs))
        for size, arcs, marked in graphs(split.packed)
    ]
    return (np.array(found) == split.labels.numpy()[:, None]).mean(axis=0)


def mean_size(split):
    return split.packed.node_ptr[-1] / len(split), split.packed.edge_ptr[-1] / len(split)


@pytest.mark.parametrize(
    ("name", "motif", "bases"),
    [
        ("tpg-0.8-0.6", 0.867, (0.6, 0.4, 0.33)),
        ("tpg-0.8-0.7", 0.867, (0.7, 0.5, 0.33)),
        ("tpg-0.8-0.9", 0.867, (0.9, 0.7, 0.33)),
        ("tpg-0.7-0.9", 0.8, (0.9, 0.7, 0.33)),
    ],
)
def test_tpg_has_the_published_statistics(name, motif, bases):
    dataset = load(name)
    for split, per_class, base in zip(
        (dataset.train, dataset.val, dataset.test), (3000, 1000, 1000), bases, strict=True
    ):
        assert split.labels.bincount().tolist() == [per_class] * 3
        assert shares(split) == pytest.approx([motif, base], abs=1.6 / len(split) ** 0.5)
        assert mean_size(split) == pytest.approx((26.1, 36.2), abs=0.5)
        assert split.packed.x.shape[1] == 4 and (split.packed.x == 1).all()


@pytest.mark.parametrize(("name", "bias"), [("0.33", 1 / 3), ("0.5", 0.5), ("0.7", 0.7), ("0.9", 0.9)])
def test_spmotif_has_the_published_statistics(name, bias):
    dataset = load(f"spmotif-{name}")
    for split, per_class, base, size in (
        (dataset.train, 3000, bias, (18.6, 28.2)),
        (dataset.val, 1000, 1 / 3, (18.6, 28.2)),
        (dataset.test, 2000, 1 / 3, (90, 132)),
    ):
        assert split.labels.bincount().tolist() == [per_class] * 3
        motif_share, base_share = shares(split)
        assert motif_share == 1 and base_share == pytest.approx(base, abs=1.6 / len(split) ** 0.5)
        assert mean_size(split) == pytest.approx(size, rel=0.03)
        x = split.packed.x
        assert x.min() >= 0 and x.max() < 1 and (x.mean(), x.var()) == pytest.approx((1 / 2, 1 / 12), abs=0.005)


def test_spmotif_has_the_node_counts_of_dirs_generator(real_data):
    reference = np.load(real_data / "SPMotif-reference" / "SPMotif-0.9-train.npz")
    train = load("spmotif-0.9").train
    nodes = np.diff(train.packed.node_ptr)
    assert set(nodes) == set(reference["num_nodes"])
    for label in range(3):
        expected = reference["num_nodes"][reference["label"] == label].mean()
        assert nodes[train.labels.numpy() == label].mean() == pytest.approx(expected, abs=0.5)


def test_generated_data_is_the_same_everywhere():
    """If this fails after a change to the generator, raise the recipe's version."""
    assert load("tpg-0.8-0.9").fingerprint == "660c68aa899ff6c5"
    assert load("spmotif-0.9").fingerprint == "56bd369d7cfefd9f"
    assert motifs.toy(2).fingerprint == "2577f1c9cde27a09" != motifs.toy(2, seed=1).fingerprint


def test_edges_run_one_way_and_the_rationale_is_the_motif_alone():
    for size, arcs, marked in graphs(motifs.toy(100).train.packed):
        assert len(set(arcs)) == len(arcs) and all(u < v for u, v in arcs)
        assert marked == [(u, v) for u, v in arcs if u >= size]
        assert any(u < size == v for u, v in arcs)


def test_a_symmetric_variant_holds_the_same_graphs_both_ways():
    one_way, symmetric = load("tpg-0.8-0.9"), load("tpg-0.8-0.9-symmetric")
    assert symmetric.features.symmetric and not one_way.features.symmetric
    for (_, *single), (_, *double) in zip(graphs(one_way.val.packed), graphs(symmetric.val.packed), strict=True):
        for edges, arcs in zip(single, double, strict=True):
            assert sorted(arcs) == sorted(edges + [(v, u) for u, v in edges])


def test_dgls_own_loader_takes_a_loaded_split():
    train = load("tpg-0.8-0.9").train
    graph, labels = next(iter(dgl.dataloading.GraphDataLoader(train, batch_size=6)))
    assert labels.tolist() == train.labels[:6].tolist()
    assert graph.ndata["feat"].shape == (train.packed.node_ptr[6], 4)
