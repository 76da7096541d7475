"""Showing more often the graphs that a briefly trained assistant gets wrong, on which its shortcut fails."""

import torch

from ...datasets import Split
from ..base import Fit
from ..erm import ERM


def upsample_mistakes(train: Split, fit: Fit, times: int, epochs: int = 3) -> Split:
    """The training set, in which each graph that ERM misclassifies after `epochs` stands `times` times."""
    wrong = fit(ERM, ERM.Config(), epochs=epochs).predict(train).logits.argmax(1) != train.labels
    return train.resample(torch.repeat_interleave(torch.where(wrong, times, 1)))
