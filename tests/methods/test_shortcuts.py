"""The shape assistant, and the two methods that correct their logits by it."""

from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from graphshift.datasets.builtin.motifs import toy
from graphshift.methods.common.shortcuts import given_shape


def test_shape_finds_the_base_and_misses_the_motif():
    """In the toy data the motif gives the label every time, and the base 60% of the time."""
    train = toy(400).train
    confidence, guesses = given_shape(train, 3).exp().max(1)
    assert (guesses == train.labels).float().mean().item() == pytest.approx(0.6, abs=0.04)
    assert confidence.mean().item() == pytest.approx(0.6, abs=0.04)


def test_where_shape_says_nothing_the_correction_is_the_class_balance(make):
    train = make.split([4] * 400, labels=[0, 0, 0, 1] * 100, density=0)
    assert_close(given_shape(train, 2).exp(), torch.tensor([0.75, 0.25]).expand(400, 2), atol=0.005, rtol=0)


@pytest.mark.parametrize("labels", [[0, 2, 0, 2], [1, 1, 1, 1]])
def test_a_class_that_training_lacks_has_a_finite_logarithm(make, labels):
    log_prior = given_shape(make.split([1, 30, 2, 40], labels=labels), 3)
    assert log_prior.isfinite().all()
    assert_close(log_prior.exp().sum(1), torch.ones(4))


def test_size_alone_predicts_the_label_and_a_lacking_class_is_least_likely(make):
    log_prior = given_shape(make.split([2, 40] * 20, labels=[0, 2] * 20, density=0), 3)
    assert log_prior.argmax(1).tolist() == [0, 2] * 20
    assert log_prior.argmin(1).tolist() == [1] * 40


def test_logit_correction_by_shape(make, train):
    method, batch = make.method("logit-correction", train, assistant="shape", weight=0.5), train.batch([7, 1, 8])
    corrected = method(batch.graphs).logits + 0.5 * given_shape(train, 3)[[7, 1, 8]]
    assert_close(method.loss(batch, 0), {"risk": F.cross_entropy(corrected, batch.labels)})


def test_dlg_plus_without_noise_is_dlg_with_max_pooling_and_a_corrected_label_term(make, train, monkeypatch):
    plus = make.method("dlg-plus", train, correction=0.5, average=False, feature_noise=0.0)
    dlg, batch, seen = make.method("dlg", train, make.task(pool="max")), train.batch([7, 1, 8]), []
    monkeypatch.setattr(dlg, "label_loss", lambda log_q_v, batch: seen.append(log_q_v))
    terms = []
    for method in (plus, dlg):
        torch.manual_seed(1)
        terms.append(method.loss(batch, 0))
    label = F.cross_entropy(seen[0] + 0.5 * given_shape(train, 3)[[7, 1, 8]], batch.labels)
    assert_close(terms[0], terms[1] | {"label": label})
    assert_close(plus.predict(train), dlg.predict(train))


def test_without_a_span_dlg_plus_predicts_with_the_mean_of_the_last_epochs_weights(make, train, batch):
    plus, mean = (make.method("dlg-plus", train, average=average, average_steps=0) for average in (True, False))
    states = []
    optimiser = torch.optim.SGD(plus.parameters(), 0.1)
    for epoch in (0, 0, 1, 1, 1):
        states.append(deepcopy(plus.state_dict()))
        optimiser.zero_grad()
        sum(plus.loss(batch, epoch).values()).backward()
        optimiser.step()
    mean.load_state_dict({name: sum(state[name] for state in states[2:]) / 3 for name in mean.state_dict()})
    assert_close(plus.predict(train), mean.predict(train))
