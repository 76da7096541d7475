"""Stochastic attention: masks drawn from a relaxed Bernoulli distribution, and GSAT's penalty on their information."""

import torch
from torch import Tensor

from ...datasets import Graphs

FIRST_PRIOR, PRIOR_STEP = 0.9, 0.1


def relaxed_bernoulli(logits: Tensor, temperature: float = 1.0) -> Tensor:
    """sigmoid((s + log u - log(1 - u)) / temperature), with a uniform u that is alike on every device."""
    noise = torch.rand(logits.shape).logit(1e-10).to(logits.device, non_blocking=True)
    return ((logits + noise) / temperature).sigmoid()


def edge_mean(values: Tensor, graphs: Graphs) -> Tensor:
    """For each arc, the mean over the arcs that join the same two nodes, in either direction."""
    pair = torch.minimum(graphs.src, graphs.dst) * graphs.num_nodes + torch.maximum(graphs.src, graphs.dst)
    ordered = pair.sort().values
    first, end = torch.searchsorted(ordered, pair), torch.searchsorted(ordered, pair, right=True)
    return torch.zeros_like(values).index_add(0, first, values).index_select(0, first) / (end - first)


def prior(epoch: int, interval: int, final: float) -> float:
    """r, which falls by a step every `interval` epochs until it is `final`."""
    return max(final, FIRST_PRIOR - PRIOR_STEP * (epoch // interval))


def information(a: Tensor, r: float) -> Tensor:
    """mean[a log(a / r) + (1 - a) log((1 - a) / (1 - r))], or 0 if `a` is empty."""
    divergences = a * (a / r + 1e-6).log() + (1 - a) * ((1 - a) / (1 - r) + 1e-6).log()
    return divergences.sum() / max(len(a), 1)
