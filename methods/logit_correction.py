"""Logit correction: in training, credit the model with what a shortcut already explains."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..datasets import Batch, Split
from .base import Fit
from .erm import ERM
from .settings import choice, require, uniform


class LogitCorrection(ERM):
    """L = CE(logits + weight * log P(label | the assistant's prediction)). Prediction uses the logits alone."""

    @dataclass(frozen=True)
    class Config:
        assistant_epochs: int = choice(1, 3, 5, 10, default=3)
        weight: float = uniform(0.5, 1.5, default=1.0)

        def __post_init__(self) -> None:
            require(self.assistant_epochs >= 1, "assistant_epochs must be 1 or more")
            require(self.weight >= 0, "weight can't be negative")

    @classmethod
    def title(cls, config: Any) -> str:
        return "Logit correction"

    def prepare(self, train: Split, fit: Fit) -> None:
        guesses = fit(ERM, ERM.Config(), epochs=self.config.assistant_epochs).predict(train).logits.argmax(1)
        classes = self.task.num_classes
        # One is added to every count, so that a pair which never occurs has a finite logarithm.
        counts = 1 + torch.bincount(guesses * classes + train.labels, minlength=classes**2).view(classes, classes)
        self.log_prior = (counts / counts.sum(1, keepdim=True)).log()[guesses].to(self.device)

    def loss(self, batch: Batch, epoch: int) -> dict[str, Tensor]:
        corrected = self(batch.graphs).logits + self.config.weight * self.log_prior[batch.indices]
        return {"risk": F.cross_entropy(corrected, batch.labels)}
