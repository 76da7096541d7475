"""GSAT, DisC, GREA, LECI, AIA and PrunE against slow, literal versions of their formulas."""

import math
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from graphshift.benchmark.planning.overrides import Overrides
from graphshift.benchmark.planning.tuning import candidates
from graphshift.benchmark.protocols.schema import Schedule
from graphshift.benchmark.training import trainer
from graphshift.benchmark.training.phases import phases_of
from graphshift.methods import LECI, DisC, PrunE
from graphshift.methods.nn import Dense

from .literal import loss_of, mean, risk


def next_noise(count):
    """The logistic noise that the next sample will draw."""
    with torch.random.fork_rng([]):
        u = torch.rand(count)
    return u.log() - (1 - u).log()


def over_edges(a, graphs):
    ends = [{u, v} for u, v in zip(graphs.src.tolist(), graphs.dst.tolist(), strict=True)]
    assert len(set(map(frozenset, ends))) < len(ends)
    return torch.stack([a[[other == own for other in ends]].mean() for own in ends])


def information(a, r):
    return (a * (a / r + 1e-6).log() + (1 - a) * ((1 - a) / (1 - r) + 1e-6).log()).mean()


def per_graph(values, ptr):
    return values.split(ptr.diff().tolist())


def pooled(nodes, graphs):
    return torch.stack([rows.mean(0) for rows in per_graph(nodes, graphs.node_ptr)])


def read(network, graphs, mask):
    return network.head(pooled(network.encoder(graphs, mask), graphs))


def statistics(module):
    return [buffer.clone() for buffer in module.buffers()]


@pytest.mark.parametrize(("attention", "epoch", "r"), [("arcs", 9, 0.9), ("arcs", 10, 0.8), ("nodes", 70, 0.7)])
def test_gsat(make, train, batch, attention, epoch, r):
    method, graphs = make.method("gsat", train, planned_epochs=100, beta=2.0, attention=attention), batch.graphs

    def mask(a):
        return over_edges(a, graphs) if attention == "arcs" else a[graphs.src] * a[graphs.dst]

    s = method.scorer(method.encoder(graphs), graphs)
    a = (s + next_noise(len(s))).sigmoid()
    expected = {"risk": risk(read(method, graphs, mask(a)), batch.labels), "information": 2 * information(a, r)}
    assert_close(method.loss(batch, epoch), expected)
    assert_close(method(graphs).edge_scores, mask(s.sigmoid()))


def test_gsats_node_scorer_normalises_within_each_graph(make, train, batch):
    scorer, z = make.method("gsat", train, attention="nodes").scorer, torch.randn(batch.graphs.num_nodes, 8)
    expected = []
    for rows in per_graph(z, batch.graphs.node_ptr):
        for layer in scorer.hidden:
            rows = torch.nn.functional.instance_norm(layer(rows).T[None])[0].T.relu()
        expected.append(scorer.out(rows)[:, 0])
    assert_close(scorer(z, batch.graphs), torch.cat(expected))


@pytest.mark.parametrize(
    ("name", "settings", "planned", "first"),
    [
        ("gsat", {}, 100, 20),
        ("gsat", {"final_r": 0.5, "interval": 20}, 200, 80),
        ("gsat", {"final_r": 0.9}, 100, 10),
        ("gsat", {"final_r": 0.5}, 16, 8),
        ("disc", {}, 400, 100),
        ("disc", {}, 30, 15),
        ("leci", {}, 200, 50),
        ("aia", {"select_after": 70}, 200, 70),
        ("prune", {}, 100, 10),
        ("prune", {}, 1, 0),
    ],
)
def test_no_epoch_of_a_warm_up_can_be_selected(make, train, name, settings, planned, first):
    assert make.method(name, train, planned_epochs=planned, **settings).first_selectable_epoch == first


def test_disc_weights_each_graph(make, train, batch):
    method, graphs, labels = make.method("disc", train, planned_epochs=200), batch.graphs, batch.labels
    z = method.generator(graphs)
    nodes, arcs = method.node_scorer(z).sigmoid(), method.arc_scorer(z, graphs).sigmoid()
    h_c = pooled(method.causal.encoder(replace(graphs, x=graphs.x * nodes), arcs), graphs)
    h_b = pooled(method.bias.encoder(replace(graphs, x=graphs.x * (1 - nodes)), 1 - arcs), graphs)

    def y_c(i, j):
        return method.head(torch.cat([h_c[i], h_b[j].detach()])[None])[0]

    def y_b(i, j):
        return method.bias_head(torch.cat([h_c[i].detach(), h_b[j]])[None])[0]

    def weighted(i, j):
        bias, causal = loss_of(y_b(i, i), labels[i]), loss_of(y_c(i, i), labels[i])
        return (bias / (bias + causal + 1e-8)).detach() * loss_of(y_c(i, j), labels[i])

    def gce(i, j):
        return 0.7 * y_b(i, j).softmax(0)[labels[j]].detach() ** 0.7 * loss_of(y_b(i, j), labels[j])

    with torch.random.fork_rng([]):
        partners = torch.randperm(12)
    expected = {
        "risk": mean(weighted(i, i) for i in range(12)),
        "bias": mean(gce(i, i) for i in range(12)),
        "swapped": 15 * mean(weighted(i, j) + gce(i, j) for i, j in enumerate(partners)),
    }
    terms = method.loss(batch, 100)
    assert_close(terms, expected)
    assert_close(*(make.gradient(sum(each.values()), method) for each in (terms, expected)), rtol=1e-3, atol=1e-4)
    assert "swapped" not in method.loss(batch, 99)
    assert_close(method(graphs).logits[3], y_c(3, 3))


def test_disc_without_reweighting_has_one_w(make, train, batch):
    method = make.method("disc", train, reweight=False)
    h = torch.cat(method.disentangle(batch.graphs)[:2], 1)
    causal, bias = risk(method.head(h), batch.labels), risk(method.bias_head(h), batch.labels)
    assert_close(method.loss(batch, 0)["risk"], bias / (bias + causal) * causal)


def test_grea(make, train, batch):
    method, graphs = make.method("grea", train, make.task(pool="sum")), batch.graphs
    g, x = method.gate(method.separator(graphs)).sigmoid(), method.encoder(graphs)
    h_r, h_e = ([rows.sum(0) for rows in per_graph(each * x, graphs.node_ptr)] for each in (g, 1 - g))
    sums = method.head(torch.stack([own + other for own in h_r for other in h_e]))
    expected = {
        "risk": risk(method.head(torch.stack(h_r)), batch.labels),
        "replaced": risk(sums, batch.labels.repeat_interleave(12)),
    }
    size = mean(abs(each.mean() - 0.4) for each in per_graph(g, graphs.node_ptr))
    assert_close(method.loss(batch, 3), expected)
    assert_close(method.loss(batch, 4), expected | {"size": size})
    separator, predictor = method.phases()
    assert [epoch for epoch in range(9) if separator.when(epoch)] == [0, 4, 8]
    assert [epoch for epoch in range(9) if predictor.when(epoch)] == [1, 2, 3, 5, 6, 7]


def test_greas_partners_bound_its_rows(make, train, batch):
    method, rows = make.method("grea", train, partners=5), []
    method.head.register_forward_pre_hook(lambda module, inputs: rows.append(len(inputs[0].unique(dim=0))))
    method.loss(batch, 1)
    assert rows == [12, 5 * 12]


@pytest.mark.parametrize(("name", "part"), [("grea", "head"), ("aia", "back")])
def test_running_statistics_hold_only_what_prediction_sees(make, train, batch, name, part):
    trained, predicting = make.method(name, train), make.method(name, train)
    for phase in trained.phases():
        if phase.when(1):
            phase.loss(batch, 1)
    predicting(batch.graphs)
    assert_close(statistics(getattr(trained, part)), statistics(getattr(predicting, part)))
    assert all(module.training for module in trained.modules())


def test_lecis_lambdas_scale_only_the_reversed_gradients(make, train, batch):
    weights = {"label_weight": 3.0, "environment_weight": 0.5, "feature_weight": 2.0}
    method = make.method("leci", train, planned_epochs=200, beta=0.3, interval=20, anneal=True, **weights)
    features, t = batch.graphs.x.clone(), 25.5 / 200
    graphs = replace(batch.graphs, x=method.filter(features))
    s = method.scorer(method.selector(graphs), graphs)
    a = ((s + next_noise(len(s))) / (10 + (0.1 - 10) * t)).sigmoid()
    m = over_edges(a, graphs)
    expected = {
        "risk": risk(read(method, graphs, m), batch.labels),
        "label": risk(read(method.label_adversary, graphs, 1 - m), batch.labels),
        "environment": risk(read(method.environment_adversary, graphs, m), batch.envs),
        "feature": risk(method.feature_head(pooled(method.feature_mlp(graphs.x), graphs)), batch.envs),
        "information": 0.3 * information(a, 0.8),
    }
    terms, ramp = method.loss(batch, 25), 2 / (1 + math.exp(-10 * t)) - 1
    assert_close(terms, expected)
    for term, part, factor in (
        ("label", method.scorer, -3 * ramp),
        ("label", method.label_adversary, 1),
        ("environment", method.scorer, -0.5 * ramp),
        ("environment", method.environment_adversary, 1),
        ("feature", method.filter, -2 * ramp),
        ("feature", method.feature_mlp, 1),
    ):
        assert_close(make.gradient(terms[term], part), factor * make.gradient(expected[term], part))
    assert torch.equal(batch.graphs.x, features)


def test_leci_leaves_out_a_term_whose_lambda_is_zero(make, train, batch):
    method = make.method("leci", train, environment_weight=0.0)
    assert method.loss(batch, 0).keys() == {"risk", "label"}
    assert LECI.skip_reason(method.config, replace(method.task, has_envs=False)) is None


def test_aia(make, train, batch):
    method, graphs, labels = make.method("aia", train, gamma=0.3, stable_weight=2.0), batch.graphs, batch.labels

    def embed(nodes, arcs):
        return pooled(method.back(graphs, arcs, method.front(graphs) * nodes), graphs)

    def size(masks, node_share, arc_share):
        parts = zip(per_graph(masks.nodes, graphs.node_ptr), per_graph(masks.arcs, graphs.edge_ptr), strict=True)
        return mean(abs(nodes.mean() - node_share) + abs(arcs.mean() - arc_share) for nodes, arcs in parts)

    terms = method.loss(batch, 0)
    m, n = method.stable(graphs), method.adversary.eval()(graphs)
    combined = (own + (1 - own) * other for own, other in zip(m, n, strict=True))
    expected = {"risk": risk(method.head(embed(*m)), labels), "augmented": risk(method.head(embed(*combined)), labels)}
    assert_close(terms, expected | {"stable_size": 2 * size(m, 0.3, 0.3)})

    terms = method.train().attack(batch, 0)
    n = method.adversary(graphs)
    expected = {"attack": -risk(method.head(embed(*n)), labels), "adversary_size": 0.5 * size(n, 1, 0.8)}
    assert_close(terms, expected | {"distance": 0.2 * (embed(*n) - embed(1, None)).square().mean()})


def test_aias_attack_meets_no_dropout_and_no_running_statistics(make, train, batch):
    method = make.method("aia", train, make.task(dropout=0.5))
    method.adversary.eval()
    before, running = method.attack(batch, 0), [*method.front.buffers(), *method.back.buffers()]
    assert running
    for each in running:
        each.fill_(7)
    assert_close(method.attack(batch, 0), before)
    assert all((each == 7).all() for each in running)


def test_aias_sides_have_their_own_parameters_and_rates(make, train):
    method = make.method("aia", train, planned_epochs=90, cosine=True)
    learner, adversary = phases_of(method)
    assert set(adversary.parameters) == set(method.adversary.parameters())
    assert set(learner.parameters) == set(method.parameters()) - set(adversary.parameters)
    assert (learner.lr, adversary.lr) == (None, 5e-3)
    assert [learner.lr_factor(0), adversary.lr_factor(30), learner.lr_factor(90)] == pytest.approx([1, 0.75, 0])


@pytest.mark.parametrize("reads", ["raw", "feat"])
def test_aias_classifier_has_the_layers_of_erms(make, train, reads):
    def layers(*networks):
        found = (each for network in networks for each in network.modules() if isinstance(each, Dense))
        return [(each.weight.shape, each.relu) for each in found]

    aia, erm = (make.method(name, train, make.task(reads=reads)) for name in ("aia", "erm"))
    assert layers(aia.front, aia.back) == layers(erm.encoder)


@pytest.mark.parametrize(("penalties", "eta"), [("batch", 0.2), ("batch", 0.85), ("graphs", 0.85)])
def test_prune(make, train, batch, penalties, eta):
    method, graphs = make.method("prune", train, planned_epochs=100, penalties=penalties, eta=eta), batch.graphs
    method.scorer[1].weight.data *= 10  # so that no two scores are close enough to be ranked as equal

    def risk_under(mask):
        h = pooled(method.encoder(graphs, mask), graphs)
        return risk(method.head(h / h.norm(dim=1, keepdim=True)), batch.labels)

    def lowest(p):
        return p.sort().values[: len(p) * 9 // 10]

    assert_close(method.loss(batch, 9), {"risk": risk_under(None)})
    z = method.selector(graphs)
    s = method.scorer(z[graphs.src] + z[graphs.dst])[:, 0]
    p, soft = s.sigmoid(), ((s + next_noise(len(s))) / 0.2).sigmoid()
    m = soft.round() - soft.detach() + soft
    if penalties == "batch":
        size = 4 * (m.mean() - eta) if m.mean() >= eta else eta - m.mean()
        tail = (lowest(p) - 1 / len(lowest(p))).abs().sum() / 2
    else:
        size = mean((each.mean() - eta) ** 2 for each in per_graph(m, graphs.edge_ptr))
        tail = mean((lowest(each) - 1 / len(each)).abs().mean() for each in per_graph(p, graphs.edge_ptr))
    terms, expected = method.loss(batch, 10), {"risk": risk_under(m), "size": 10 * size, "tail": 1e-3 * tail}
    assert_close(terms, expected, rtol=1e-4, atol=0)
    assert_close(*(make.gradient(sum(each.values()), method) for each in (terms, expected)), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("inference", ["weights", "threshold"])
def test_prune_samples_nothing_at_test_time(make, train, batch, inference):
    method, masks = make.method("prune", train, inference=inference), []
    method.encoder.register_forward_pre_hook(lambda module, inputs: masks.append(inputs[1]))
    p = method.predict(train).edge_scores
    assert_close(masks, [p if inference == "weights" else (p >= 0.5).float()])


@pytest.mark.parametrize("scores", [(60.0, 70.0), (70.0, 60.0)])
def test_prune_keeps_the_inference_that_validates_better(make, train, monkeypatch, scores):
    monkeypatch.setattr(trainer._Training, "score", lambda self, method: scores[int(method.cuts)])
    schedule = Schedule(batch_size=12, epochs=1)
    method = trainer.train(PrunE, PrunE.Config(), make.task(), train, train, schedule, "accuracy", seed=1).method
    fixed = make.method("prune", train, inference="threshold" if scores[1] > scores[0] else "weights")
    assert method.cuts == fixed.cuts and fixed.validated_choices() == []


def test_three_trials_try_disc_without_reweighting():
    nothing = Overrides({}, {}, {})
    drawn = [each.settings.get("reweight", True) for each in candidates(DisC.Config, "disc", nothing, nothing, 3)]
    assert drawn == [True, False, False]
