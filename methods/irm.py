"""IRM, in its IRMv1 form: Arjovsky et al., "Invariant Risk Minimization", 2019."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from ..datasets import Batch, Split
from .base import Fit
from .common.environments import Environments, Groups, with_environments
from .erm import ERM
from .settings import log_uniform, require


class IRM(ERM):
    """L = mean_e R_e + weight * mean_e g_e^2, where g_e is the slope of R_e in a scale on the logits, at 1."""

    @dataclass(frozen=True)
    class Config:
        weight: float = log_uniform(1e-2, 1e2, default=1.0)
        environments: Environments = "random"

        def __post_init__(self) -> None:
            require(self.weight >= 0, "weight can't be negative")

    def prepare(self, train: Split, fit: Fit) -> Split:
        return with_environments(train, self.task, self.config.environments)

    def loss(self, batch: Batch, epoch: int) -> dict[str, Tensor]:
        logits, envs = self(batch.graphs).logits, Groups(batch.envs)
        risks = envs.within(F.cross_entropy(logits, batch.labels, reduction="none"))
        slopes = envs.within(slope_in_scale(logits, batch.labels))
        return {"risk": envs.across(risks), "penalty": self.config.weight * envs.across(slopes.square())}


def slope_in_scale(logits: Tensor, labels: Tensor) -> Tensor:
    """Per graph, d/ds of the cross-entropy of s * logits at s = 1, in closed form."""
    return (logits.softmax(1) * logits).sum(1) - logits.gather(1, labels[:, None])[:, 0]
