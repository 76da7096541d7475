"""The pieces of slow, literal formulas."""

import torch


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def loss_of(logits, label):
    return -torch.log(logits[label].exp() / logits.exp().sum())


def risk(logits, labels):
    return mean(map(loss_of, logits, labels))
