from copy import deepcopy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from graphshift.datasets import Features, Split
from graphshift.datasets.builtin.motifs import toy
from graphshift.datasets.core.packed import pack
from graphshift.methods import Task
from graphshift.methods.nn import GNN, Backbone
from graphshift.methods.nn.layers import GCNLayer, GINLayer
from graphshift.methods.nn.ops.dispatch import plain_only
from graphshift.methods.nn.twins import merge_twins


def alike(seed, copies=2):
    """Random graphs with few kinds of node and arc, each there several times."""
    rng = np.random.default_rng(seed)
    x, edge_feat = rng.integers(1, 3, (48, 1)).astype(np.float32), rng.integers(0, 2, (42, 1)).astype(np.float32)
    split = Split(pack(x, *rng.integers(0, 8, (2, 42)), [8] * 6, [7] * 6, edge_feat), [0] * 6)
    return split.batch([*range(6)] * copies + [0, 0]).graphs


def tree(graphs, node, depth):
    """All that reaches a node within `depth` steps."""
    arcs = (graphs.dst == node).nonzero()[:, 0].tolist() if depth else []
    return graphs.x[node].item(), tuple(
        sorted((graphs.edge_kind[a].item(), tree(graphs, graphs.src[a], depth - 1)) for a in arcs)
    )


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_twins_are_exactly_the_nodes_with_equal_trees(depth):
    graphs, numbers = alike(0), {}
    expected = [numbers.setdefault(tree(graphs, node, depth), len(numbers)) for node in range(graphs.num_nodes)]
    assert merge_twins(graphs, None, None, depth).classes.tolist() == expected


@given(seed=st.integers(0, 99), layers=st.integers(1, 3), masked=st.booleans(), training=st.booleans())
def test_merging_changes_no_value_gradient_or_statistic(seed, layers, masked, training):
    torch.manual_seed(seed)
    graphs, gnn = alike(seed, 4), GNN(Backbone("gin", layers, 5), Features(1, 1), extra_features=1).train(training)
    extra = (graphs.node_graph[:, None] % 4 == 0).float()
    mask = (graphs.edge_graph % 2 + 1) / 2 if masked else None
    weights = torch.randn(graphs.num_nodes, 5)
    assert merge_twins(graphs, mask, extra, layers) is not None

    def results(gnn):
        out, parameters = gnn(graphs, mask, extra=extra), list(gnn.parameters())
        loss = (out.sin() * weights).mean()
        first = torch.autograd.grad(loss, parameters, retain_graph=True)
        penalty = sum(each.square().sum() for each in torch.autograd.grad(loss, parameters, create_graph=True))
        second = torch.autograd.grad(penalty, parameters)
        return [torch.cat([each.flatten() for each in group]) for group in ([out], first, second, gnn.buffers())]

    found = results(deepcopy(gnn))
    with plain_only():
        for value, expected in zip(found, results(gnn), strict=True):
            assert (value - expected).norm() <= 1e-5 + 2e-3 * expected.norm()


@pytest.mark.parametrize("name", ["erm", "ciga", "gala", "gil", "dlg"])
def test_methods_train_alike_on_graphs_full_of_twins(make, name):
    data = toy(8)
    task, errors = Task(data.features, 3, make.task().architecture), []

    def step(batch):
        method = make.method(name, data.train, task)
        terms = method.loss(batch, 5)
        return terms, make.gradient(sum(terms.values()), method)

    for size in (24, 21, 18, 15, 12):
        batch = data.train.batch(range(size))
        assert merge_twins(batch.graphs, None, None, 2) is not None
        terms, gradient = step(batch)
        with plain_only():
            expected_terms, expected = step(batch)
        assert_close(terms, expected_terms, rtol=1e-3, atol=1e-5)
        errors.append((gradient - expected).norm() / expected.norm())
    # Rounding can tip one ReLU for a whole class of twins, which moves that batch's gradient by a few percent.
    assert np.median(errors) <= 1e-2 and max(errors) <= 0.1


def test_a_node_category_is_not_mistaken_for_an_equal_edge_category():
    rng, count = np.random.default_rng(0), 200
    x, edge_feat = rng.integers(0, 2, (3 * count, 1)), rng.integers(0, 2, (2 * count, 1))
    packed = pack(x, [0, 1] * count, [1, 2] * count, [3] * count, [2] * count, edge_feat)
    graphs = Split(packed, [0] * count).batch(range(count)).graphs
    assert len(merge_twins(graphs, None, None, 2).sizes) == 2 + 2**3 + 2**5  # every path of 0, 1 and 2 arcs


@pytest.mark.parametrize("layer", [GINLayer, GCNLayer])
def test_merging_allows_for_a_layer_that_a_method_added(layer):
    graphs, gnn = alike(0), GNN(Backbone("gin", 1, 5), Features(1, 1))
    gnn.layers.append(layer(5, 5, None, norm=True, relu=False, dropout=0.0))
    found = gnn(graphs)
    with plain_only():
        assert_close(found, gnn(graphs), rtol=1e-3, atol=1e-3)


def test_nothing_is_merged_that_needs_its_own_gradient_or_dropout():
    graphs = alike(0)
    assert merge_twins(graphs, torch.ones(graphs.num_edges, requires_grad=True), None, 2) is None
    gnn = GNN(Backbone("gin", 2, 16, dropout=0.5), Features(1, 1))
    assert not torch.equal(*gnn(graphs)[-16:].chunk(2))
    assert_close(*gnn.eval()(graphs)[-16:].chunk(2), rtol=0, atol=0)


@pytest.mark.parametrize(
    "change",
    [
        lambda layer: setattr(layer, "out", torch.nn.Sequential(torch.nn.Linear(10, 5), torch.nn.BatchNorm1d(5))),
        lambda layer: setattr(layer.out, "dropout", 0.5),
        lambda layer: layer.register_forward_hook(lambda module, inputs, out: out - out.mean(0)),
    ],
    ids=["module", "dropout", "hook"],
)
def test_a_layer_that_a_method_changed_gets_every_node(change):
    graphs, gnn = alike(0, 4), GNN(Backbone("gin", 2, 5), Features(1, 1))
    assert gnn.distinct(graphs).classes is not None
    change(gnn.layers[0])
    torch.manual_seed(0)
    found = gnn(graphs)
    torch.manual_seed(0)
    with plain_only():
        assert_close(found, gnn(graphs), rtol=1e-3, atol=1e-4)
