"""The supervised contrastive loss that CIGA and GALA share."""

from torch import Tensor


def contrastive_loss(units: Tensor, positives: Tensor, compared: Tensor) -> Tensor:
    """The mean over anchors i of mean_p [log sum_a exp(u_i.u_a) - u_i.u_p], or 0 if no anchor has a positive.

    `units` is B x width, at unit length. `positives` and `compared` are B x B flags, and mark each anchor's p and a.
    """
    similarity = units @ units.T
    counts = positives.sum(1)
    # Similarities are at most 1, so the exponential can't overflow. An anchor with nothing to compare is left out.
    normaliser = ((similarity.exp() * compared).sum(1) + (counts == 0)).log()
    losses = normaliser - (similarity * positives).sum(1) / counts.clamp(min=1)
    return (losses * (counts > 0)).sum() / (counts > 0).sum().clamp(min=1)


def same_pairs(values: Tensor) -> Tensor:
    """B x B: whether two different graphs have the same value."""
    return (values[:, None] == values).fill_diagonal_(False)
