"""Random streams. Every stage of a run starts from its own seed, so resuming needs no stored generator."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np
import torch


class Stage(IntEnum):
    ENVIRONMENTS = 1
    START = 2
    ORDER = 3
    EPOCH = 4
    SCORING = 5
    SWITCHES = 6


def reseed(seed: int, stage: Stage, epoch: int = 0) -> None:
    """Seed the global generators of torch, NumPy and Python, since a plug-in may draw from any of them."""
    for_torch, for_numpy, for_python = np.random.SeedSequence([seed, stage, epoch]).generate_state(3).tolist()
    torch.manual_seed(for_torch)
    np.random.seed(for_numpy)
    random.seed(for_python)


def shuffled_batches(count: int, size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """One epoch's batches of positions, the same for every method.

    A last batch of one graph joins the batch before it, as batch statistics over graphs need two.
    """
    order = np.random.default_rng([seed, Stage.ORDER, epoch]).permutation(count)
    return np.split(order, range(size, count - (size > 1), size))


@contextmanager
def kept(device: torch.device) -> Iterator[None]:
    """Put the global generators back as they were."""
    for_python, for_numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield
    finally:
        random.setstate(for_python)
        np.random.set_state(for_numpy)
