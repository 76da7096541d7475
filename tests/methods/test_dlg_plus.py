"""Subclasses of DLG+, whose overrides and modules must count at test time."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from graphshift.benchmark.inference.model_file import restore
from graphshift.benchmark.training.checkpoints import copied
from graphshift.methods import DLG, DLGPlus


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
    plus, loaded, mean = (cls(cls.Config(average=average), make.task()) for average in (True, True, False))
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


def test_dlg_plus_saves_each_of_dlgs_tensors_and_its_mean(make, train):
    names = list(DLG(DLG.Config(), make.task()).state_dict())
    assert list(make.method("dlg-plus", train).state_dict()) == [*names, *(f"average.{name}" for name in names)]


def test_an_error_in_forward_leaves_the_trained_weights_in_place(make, train):
    plus = make.method("dlg-plus", train).eval()
    before = list(map(id, plus.parameters()))
    with pytest.raises(AttributeError):
        plus(None)
    assert list(map(id, plus.parameters())) == before
