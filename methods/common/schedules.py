"""Values that change with the epoch."""

import math


def at_most_half(epochs: int, planned_epochs: int) -> int:
    """The length of a warm-up, cut so that a short training still reaches what follows it."""
    return min(epochs, planned_epochs // 2)


def progress(epoch: int, planned_epochs: int) -> float:
    """The share of the planned training that is done in the middle of this epoch."""
    return min(1.0, (epoch + 0.5) / planned_epochs)


def ramp(epoch: int, planned_epochs: int) -> float:
    """DANN's weight on a reversed gradient, which rises from 0 to 1: 2 / (1 + exp(-10 t)) - 1."""
    return 2 / (1 + math.exp(-10 * progress(epoch, planned_epochs))) - 1
