import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import torch
from scipy import stats

from graphshift.datasets import Split
from graphshift.datasets.core.packed import pack
from graphshift.methods.nn import all_pairs, edge_noise, keep_arcs, top_arcs


def paths(sizes, symmetric):
    """Paths 0 - 1 - 2 ..., whose arcs have feature 7 and weight 0.5."""
    edges = [[(i, i + 1) for i in range(size - 1)] for size in sizes]
    edges = [own + [(v, u) for u, v in own] * symmetric for own in edges]
    src, dst = np.array([edge for own in edges for edge in own]).T
    x, ones = np.ones((sum(sizes), 1), np.float32), np.ones(len(src), np.float32)
    packed = pack(x, src, dst, sizes, [len(own) for own in edges], 7 * ones[:, None], ones / 2)
    return Split(packed, [0] * len(sizes)).batch(range(len(sizes))).graphs


@pytest.mark.parametrize("ratio", ["0.25", "0.6", "0.8", "1", "1/3", "2/3"])
@pytest.mark.parametrize("rounding", [math.ceil, math.floor])
def test_top_arcs_equal_a_sort_of_each_graph(ratio, rounding):
    graphs = paths([16, 1, 6, 2, 36], symmetric=False)
    scores = torch.randperm(graphs.num_edges) / 10 - 2
    expected = []
    for start, end in itertools.pairwise(graphs.edge_ptr.tolist()):
        best_first = sorted(range(start, end), key=lambda arc: -scores[arc])
        expected += best_first[: rounding(Fraction(ratio) * (end - start))]
    chosen = top_arcs(scores, graphs, float(Fraction(ratio)), rounding is math.ceil)
    assert chosen.nonzero()[:, 0].tolist() == sorted(expected)


def test_rounding_noise_does_not_break_ties():
    scores = torch.tensor([0.3, 0.3 + 1e-7, 0.3 + 2e-7, 0.1])
    assert top_arcs(scores, paths([5], False), 0.5).tolist() == [True, True, False, False]


def test_keep_arcs_drops_untouched_nodes_but_no_graph():
    part, nodes, arcs = keep_arcs(paths([4, 2, 3], False), torch.tensor([False, False, True, False, True, True]))
    assert (nodes.tolist(), arcs.tolist()) == ([2, 3, 6, 7, 8], [2, 4, 5])
    assert (part.src.tolist(), part.dst.tolist()) == ([0, 2, 3], [1, 3, 4])
    assert (part.node_ptr.tolist(), part.edge_ptr.tolist()) == ([0, 2, 2, 5], [0, 1, 1, 3])


@pytest.mark.parametrize("symmetric", [True, False])
def test_all_pairs_adds_each_missing_edge_within_its_graph(symmetric):
    graphs = paths([4, 1, 3], symmetric)
    full, own = all_pairs(graphs, symmetric)
    pairs = itertools.permutations if symmetric else itertools.combinations
    assert sorted(zip(full.src.tolist(), full.dst.tolist(), strict=True)) == [
        *pairs(range(4), 2),
        *pairs(range(5, 8), 2),
    ]
    assert torch.equal(full.edge_graph, full.node_graph[full.src])
    assert torch.equal(full.src[own], graphs.src) and torch.equal(full.dst[own], graphs.dst)
    is_own = torch.isin(torch.arange(full.num_edges), own)
    assert torch.equal(full.edge_weight, torch.where(is_own, 0.5, 1.0))
    assert torch.equal(full.edge_feat[:, 0], torch.where(is_own, 7.0, 0.0))


def test_all_pairs_cost_follows_the_sum_of_squares():
    # The square of the batch's 300,000 nodes would fit in no memory.
    assert all_pairs(paths([3] * 100_000, True), True)[0].num_edges == 600_000


def test_edge_noise_is_logistic_fresh_and_shared_by_an_edges_arcs():
    graphs = paths([20_001], symmetric=True)
    forward, backward = edge_noise(graphs).chunk(2)
    assert torch.equal(forward, backward)
    assert stats.kstest(forward, "logistic").pvalue > 0.01
    assert abs(stats.pearsonr(forward[1:], forward[:-1]).statistic) < 0.03
    assert abs(stats.pearsonr(forward, edge_noise(graphs)[:20_000]).statistic) < 0.03
