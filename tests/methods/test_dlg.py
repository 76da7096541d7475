"""DLG against its equations, written out literally."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from graphshift.methods import dlg

SUPPORT = [3, 7, 2]


@pytest.fixture
def fixed(make, train, monkeypatch):
    """Makes a DLG whose support set and Gumbel noise are known."""
    monkeypatch.setattr(dlg, "edge_noise", lambda graphs: (graphs.src + graphs.dst).sin())
    monkeypatch.setattr(dlg.SupportSets, "draw", lambda self: train.batch(SUPPORT))
    return lambda **settings: make.method("dlg", train, temperature=0.5, **settings)


def literal_losses(method, train):
    """L_d and L_c, with no gradient scaling."""
    size = len(train)
    batch, joined = train.batch(range(size)), train.batch([*range(size), *SUPPORT])
    graphs, y = batch.graphs, batch.labels
    h_v = method.gnn_v(graphs)
    h_a = method.gnn_a(joined.graphs, extra=F.one_hot(joined.labels[joined.graphs.node_graph]).float())

    def unit(nodes, graph):
        pooled = nodes[joined.graphs.node_ptr[graph] : joined.graphs.node_ptr[graph + 1]].mean(0)
        return pooled / pooled.norm()

    def classify(nodes, mlp):
        dots = torch.stack([mlp(nodes)[i] @ mlp(nodes)[j] for i, j in zip(graphs.src, graphs.dst, strict=True)])
        e = (dots / 8**0.5).sigmoid()
        gumbel = torch.stack([e.log() + (graphs.src + graphs.dst).sin(), (1 - e).log()])
        inputs = h_v if method.config.classifier_input == "feat" else None
        nodes = method.classifier(graphs, (gumbel / 0.5).softmax(0)[0], inputs)
        return method.head(method.task.pool(nodes, graphs)).softmax(1)

    q_v, q_a = classify(h_v, method.mlp_v), classify(h_a, method.mlp_a)
    target = q_v.detach() if method.config.stop_target else q_v
    support = [unit(h_a, size + label) for label in range(3)]
    l_d = l_c = 0
    for g in range(size):
        a, v = unit(h_a, g), unit(h_v, g)
        l_d += -2 * a @ support[y[g]] + ((2 * a @ v).exp() + sum((2 * a @ h_j).exp() for h_j in support)).log()
        l_c += -q_v[g, y[g]].log() - sum(target[g, i] * q_a[g, i].log() for i in range(3))
    return l_d / size, l_c / size


@pytest.mark.parametrize("stop_target", [True, False])
@pytest.mark.parametrize("classifier_input", ["raw", "feat"])
@pytest.mark.parametrize("alpha", [0.0, 0.5, 1.0])
def test_losses_and_gradients_follow_equations_9_to_12(make, fixed, train, batch, alpha, classifier_input, stop_target):
    method = fixed(alpha=alpha, classifier_input=classifier_input, stop_target=stop_target)
    terms, (l_d, l_c) = method.loss(batch, 0), literal_losses(method, train)
    assert_close((terms["distribution"], terms["label"] + terms["consistency"]), (alpha * l_d, l_c))
    total = sum(terms.values())
    for modifier in (method.gnn_v, method.gnn_a, method.mlp_v, method.mlp_a):
        assert_close(make.gradient(total, modifier), make.gradient(alpha * l_d + (1 - alpha) * l_c, modifier))
    for part in (method.classifier, method.head):
        assert_close(make.gradient(total, part), make.gradient(l_c, part))
        assert make.gradient(total, part).any()
    assert make.gradient(total, method.mlp_v).any() == make.gradient(total, method.mlp_a).any() == (alpha < 1)


def test_settings_for_equation_10(make, fixed, batch):
    assert set(fixed(consistency=False).loss(batch, 0)) == {"distribution", "label"}
    for stop in (True, False):
        method = fixed(stop_target=stop)
        assert make.gradient(method.loss(batch, 0)["consistency"], method.mlp_v).any() != stop


def test_hard_samples_are_binary_at_the_edges_probability_and_carry_a_gradient(make, train):
    graphs = make.split([100] * 100).batch(range(100)).graphs
    logits = torch.full((graphs.num_edges,), 0.7).logit().requires_grad_()
    sample = make.method("dlg", train, sample="hard").sample(logits, graphs)
    assert sample.unique().tolist() == [0, 1]
    assert sample.mean().item() == pytest.approx(0.7, abs=0.015)
    assert (torch.autograd.grad(sample.sum(), logits)[0] > 0).all()


def test_support_sets_come_from_the_whole_training_set(make):
    support = dlg.SupportSets(make.split([3] * 6, labels=[2, 0, 2, 2, 0, 2]))
    draws = [support.draw() for _ in range(60)]
    assert all(draw.labels.tolist() == [0, 2] for draw in draws)
    assert torch.cat([draw.indices for draw in draws]).unique().tolist() == list(range(6))


@pytest.mark.parametrize("inference", ["weights", "threshold"])
def test_inference_is_f_of_g_v_without_the_augmenting_modifier(make, train, batch, inference):
    method = make.method("dlg", train, inference=inference).eval()
    del method.gnn_a, method.mlp_a, method.support
    logits, _, e, _ = method(batch.graphs)
    nodes = method.classifier(batch.graphs, e if inference == "weights" else e.round())
    assert_close(logits, method.head(method.task.pool(nodes, batch.graphs)))


def test_all_pairs_learns_a_feature_for_added_edges_and_scores_the_input_arcs(make, train, batch):
    method, own = make.method("dlg", train, candidates="all"), make.method("dlg", train)
    assert torch.autograd.grad(method.loss(batch, 0)["label"], method.classifier.layers[0].edges.added)[0].any()
    assert_close(method(batch.graphs).edge_scores, own(batch.graphs).edge_scores)
