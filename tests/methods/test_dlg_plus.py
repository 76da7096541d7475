"""The parts of DLG+, and its subclasses, whose overrides and modules must count at test time."""

from copy import deepcopy
from dataclasses import fields, replace

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from graphshift.benchmark.inference.model_file import restore
from graphshift.benchmark.protocols.schema import Schedule
from graphshift.benchmark.training import trainer
from graphshift.benchmark.training.checkpoints import copied
from graphshift.methods import DLG, DLGPlus
from graphshift.methods.common.shortcuts import given_shape


class OwnForward(DLGPlus):
    def __init__(self, config, task):
        super().__init__(config, task)
        self.shift = nn.Parameter(torch.randn(task.num_classes))

    def forward(self, graphs):
        prediction = super().forward(graphs)
        return prediction._replace(logits=2 * prediction.logits + self.shift)

    def loss(self, batch, epoch):
        return super().loss(batch, epoch) | {"shift": self.shift.square().sum()}


class OwnEmbed(DLGPlus):
    def __init__(self, config, task):
        super().__init__(config, task)
        self.extra = nn.Sequential(nn.Linear(8, 5), nn.BatchNorm1d(5))
        self.head = nn.Linear(5, task.num_classes)

    def embed(self, graphs, mask, nodes_v):
        return self.extra(super().embed(graphs, mask, nodes_v))


class OwnCandidates(DLGPlus):
    def candidates(self, graphs):
        return replace(graphs, src=graphs.dst, dst=graphs.src), None


class TiedAndGrowing(OwnEmbed):
    def __init__(self, config, task):
        super().__init__(config, task)
        self.mlp_v[1] = self.mlp_a[1]
        self.register_buffer("bank", torch.zeros(0))

    def loss(self, batch, epoch):
        self.bank = torch.cat([self.bank, torch.ones(1)])
        return super().loss(batch, epoch)

    def forward(self, graphs):
        prediction = super().forward(graphs)
        return prediction._replace(logits=prediction.logits + self.bank.sum())


@pytest.mark.parametrize("cls", [OwnForward, OwnEmbed, OwnCandidates, TiedAndGrowing])
def test_a_subclass_predicts_with_its_own_code_and_the_mean_of_its_own_weights(make, train, batch, cls):
    plus, loaded, mean = (
        cls(cls.Config(average=average, average_steps=0), make.task()) for average in (True, True, False)
    )
    plus.prepare(train, None)
    optimiser, states = torch.optim.SGD(plus.parameters(), 0.1), []
    for epoch in (0, 1, 1, 1):
        states.append(copied(plus.state_dict()))
        optimiser.zero_grad()
        sum(plus.loss(batch, epoch).values()).backward()
        optimiser.step()
    last, averaged = copied(plus.state_dict()), [name for name in mean.state_dict() if name != "bank"]
    means = {name: sum(state[name] for state in states[1:]) / 3 for name in averaged}
    restore(mean, last | {name: each for name, each in means.items() if last[name].is_floating_point()})
    restore(loaded, last)
    for method in (plus, loaded, deepcopy(loaded)):
        assert_close(method.predict(train), mean.predict(train))
    assert_close(copied(plus.state_dict()), last, rtol=0, atol=0)


def test_with_the_first_releases_values_it_saves_each_of_dlgs_tensors_and_its_mean(make, train):
    names = list(DLG(DLG.Config(), make.task()).state_dict())
    before = {each.name: each.metadata["before"] for each in fields(DLGPlus.Config) if "before" in each.metadata}
    saved = make.method("dlg-plus", train, **before).state_dict()
    assert list(saved) == [*names, *(f"average.{name}" for name in names)]


def test_the_moving_average_grows_to_its_span_and_crosses_epochs(make, train):
    plus, expected = make.method("dlg-plus", train, average_steps=3), 0.0
    for step in range(30):
        plus.head[1].bias.data[0] = step**2
        plus.update_average(epoch=step // 4)
        expected += (step**2 - expected) / min(3, 1 + step / 10)
    assert plus.average.head.get_submodule("1").bias[0].item() == pytest.approx(expected)


@pytest.mark.parametrize(("protocols", "its"), [("mean", "max"), ("sum", "sum"), ("max", "max")])
def test_the_maximum_replaces_only_the_mean(make, train, protocols, its):
    assert make.method("dlg-plus", train, make.task(pool=protocols)).task.architecture.pool == its


def test_noise_follows_the_training_sets_deviations_and_spares_whole_numbers(make, monkeypatch):
    train, seen = make.split([4] * 3000), []
    train.packed.x[:, 1] *= 5
    train.packed.x[:, 2] = train.packed.x[:, 2].round()
    monkeypatch.setattr(DLG, "loss", lambda self, batch, epoch: seen.append(batch.graphs.x))
    batch = train.batch(range(3000))
    make.method("dlg-plus", train, feature_noise=2.0).loss(batch, 0)
    # u is uniform, so the mean of its square is a third.
    assert (seen[0] - batch.graphs.x).std(0).tolist() == pytest.approx([2 / 3**0.5, 10 / 3**0.5, 0], rel=0.05)


@pytest.mark.parametrize("stable", [True, False])
def test_validation_adds_the_shape_back_only_where_it_still_predicts_the_label(make, stable):
    sizes, labels = [3, 12] * 20, [0, 1] * 20
    train, val = make.split(sizes, labels=labels), make.split(sizes if stable else sizes[::-1], seed=1, labels=labels)
    task, schedule = replace(make.task(pool="max"), num_classes=2), Schedule(epochs=2)
    trained = trainer.train(DLGPlus, DLGPlus.Config(), task, train, val, schedule, "accuracy", seed=1)
    loaded = DLGPlus(DLGPlus.Config(), task)
    restore(loaded, copied(trained.method.state_dict()))
    assert bool(loaded.uses_shape) == stable and (trained.val == 100) == stable
    logits = loaded.predict(train).logits
    assert 100 * (loaded.predict(val).logits.argmax(1) == val.labels).double().mean() == pytest.approx(trained.val)
    loaded.uses_shape.fill_(not stable)
    assert_close((logits - loaded.predict(train).logits) * (1 if stable else -1), given_shape(train, 2))


def test_without_modifiers_only_the_classifier_learns(make, train, batch):
    plus = make.method("dlg-plus", train, modifiers=False)
    (term,) = plus.loss(batch, 0).values()
    parts = {name: part for name, part in plus.named_children() if list(part.parameters())}
    assert {name for name, part in parts.items() if make.gradient(term, part).any()} == {"classifier", "head"}
    assert plus.predict(train).edge_scores is None


def test_an_error_in_forward_leaves_the_trained_weights_in_place(make, train):
    plus = make.method("dlg-plus", train).eval()
    before = list(map(id, plus.parameters()))
    with pytest.raises(AttributeError):
        plus(None)
    assert list(map(id, plus.parameters())) == before
