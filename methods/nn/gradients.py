"""Changing a gradient on its way back, while the values stay as they are."""

import torch
from torch import Tensor


def scale_gradient(values: Tensor, factor: float) -> Tensor:
    """The same values, through which `factor` times the gradient flows."""
    return torch.lerp(values.detach(), values, factor)


def reverse_gradient(values: Tensor, weight: float = 1.0) -> Tensor:
    """The same values. Whatever computed them learns to raise the loss that reads them, `weight` times as fast."""
    return scale_gradient(values, -weight)
