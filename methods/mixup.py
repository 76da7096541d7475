"""Mixup of graph embeddings, as in GOOD: Wang et al., "Mixup for Node and Graph Classification", WWW 2021."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.distributions import Beta

from ..datasets import Batch
from .base import EVERY_TASK
from .erm import ERM
from .settings import choice, require


class Mixup(ERM):
    """L = mean_i [u l(y_i, label_i) + (1 - u) l(y_i, label_j)], where y_i = head(u h_i + (1 - u) h_j)."""

    supports = EVERY_TASK

    @dataclass(frozen=True)
    class Config:
        alpha: float = choice(0.4, 1.0, 2.0, default=0.4)
        """Each batch draws one u from Beta(alpha, alpha)."""

        def __post_init__(self) -> None:
            require(self.alpha > 0, "alpha must be above 0")

    def loss(self, batch: Batch, epoch: int) -> dict[str, Tensor]:
        u = Beta(float(self.config.alpha), float(self.config.alpha)).sample().item()
        j = torch.randperm(batch.graphs.num_examples).to(batch.graphs.device, non_blocking=True)
        h = self.task.pool(self.encoder(batch.graphs), batch.graphs)
        y = self.head(u * h + (1 - u) * h.index_select(0, j))
        return {"risk": u * self.task.loss(y, batch.labels) + (1 - u) * self.task.loss(y, batch.labels[j])}
