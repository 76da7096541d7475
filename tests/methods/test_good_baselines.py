"""CORAL, DANN and Mixup against slow, literal versions of their formulas."""

import math
from dataclasses import replace
from itertools import permutations

import pytest
import torch
from torch.distributions import Beta
from torch.testing import assert_close

from graphshift.methods.catalog import built_in
from graphshift.methods.coral import covariance_distance

from .literal import mean, risk


@pytest.mark.parametrize("envs", [[0, 1] * 6, [5, 2, 5, 9, 2, 2, 5, 7, 7, 2, 5, 2]], ids=["two", "uneven, one alone"])
def test_coral(make, train, batch, envs):
    method, batch = make.method("coral", train, weight=0.5), replace(batch, envs=torch.tensor(envs))
    logits, h, *_ = method(batch.graphs)
    covariances = [h[batch.envs == env].T.cov() for env in set(envs) if envs.count(env) > 1]
    distance = mean((one - other).square().sum() for one, other in permutations(covariances, 2)) / (4 * 8**2)
    expected = {"risk": risk(logits, batch.labels), "alignment": 0.5 * distance}
    assert_close(method.loss(batch, 0), expected, rtol=1e-4, atol=0)


def test_coral_ignores_means_and_is_zero_without_a_pair():
    h, envs = torch.randn(6, 4), torch.tensor([0, 0, 0, 1, 1, 1])
    assert_close(covariance_distance(h + 3 * envs[:, None], envs), covariance_distance(h, envs))
    assert covariance_distance(h, torch.tensor([0, 0, 0, 0, 1, 2])) == 0 == covariance_distance(h, torch.arange(6))


def test_danns_encoder_gets_the_reversed_and_ramped_gradient(make, train, batch):
    method = make.method("dann", train, planned_epochs=10, weight=0.5)
    terms, (logits, h, *_) = method.loss(batch, 1), method(batch.graphs)
    plain = 0.5 * risk(method.discriminator(h), batch.envs)
    assert_close(terms, {"risk": risk(logits, batch.labels), "environment": plain})
    for part, factor in ((method.discriminator, 1), (method.encoder, 1 - 2 / (1 + math.exp(-10 * 0.15)))):
        assert_close(make.gradient(terms["environment"], part), factor * make.gradient(plain, part))


def test_mixup(make, train, batch):
    method, labels = make.method("mixup", train, alpha=2.0), batch.labels
    with torch.random.fork_rng([]):
        u, j = Beta(2.0, 2.0).sample(), torch.randperm(12)
    found, h = method.loss(batch, 0), method(batch.graphs).embedding
    y = method.head(torch.stack([u * h[i] + (1 - u) * h[j[i]] for i in range(12)]))
    assert_close(found, {"risk": u * risk(y, labels) + (1 - u) * risk(y, labels[j])})


@pytest.mark.parametrize("name", ["coral", "dann", "leci"])
def test_a_method_that_aligns_environments_needs_two_real_ones(make, name):
    cls = built_in(name)
    assert cls.skip_reason(cls.Config(), make.task()) is None
    assert "needs environments" in cls.skip_reason(cls.Config(), replace(make.task(), has_envs=False))
    assert "needs two environments" in cls.skip_reason(cls.Config(), replace(make.task(), num_envs=1))
