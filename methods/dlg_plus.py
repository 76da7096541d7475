"""DLG+, graphshift's own extension of DLG. It is not in the paper."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ..datasets import Batch, Graphs, Split
from .base import Fit, Prediction, by_index
from .common.averaging import WeightAveraging
from .common.shortcuts import given_shape
from .dlg import DLG
from .settings import require
from .task import Task


class DLGPlus(DLG, WeightAveraging):
    """DLG whose label term is CE(log q_v + correction * log P(label | the graph's shape)). Prediction omits that."""

    log_prior: Tensor

    @dataclass(frozen=True)
    class Config(DLG.Config):
        correction: float = 1.0
        """1 cancels the shortcut. It has no range to tune, since a biased validation split would favour less."""
        average: bool = True
        """Whether predictions use the mean of the weights that the last epoch's steps started from."""

        def __post_init__(self) -> None:
            super().__post_init__()
            require(self.correction >= 0, "correction can't be negative")

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__(config, task)
        if config.average:
            DLG(config, task)  # Only for its random draws: this version's results depend on those that follow.

    @classmethod
    def title(cls, config: Any) -> str:
        return "DLG+ (extension)"

    def prepare(self, train: Split, fit: Fit) -> None:
        super().prepare(train, fit)
        log_prior = by_index(train, given_shape(train, self.task.num_classes))
        self.register_buffer("log_prior", log_prior.to(self.device), persistent=False)

    def forward(self, graphs: Graphs) -> Prediction:
        with self.averaged():
            return super().forward(graphs)

    def loss(self, batch: Batch, epoch: int) -> dict[str, Tensor]:
        if self.config.average:
            self.update_average(epoch)
        return super().loss(batch, epoch)

    def label_loss(self, log_q_v: Tensor, batch: Batch) -> Tensor:
        corrected = log_q_v + self.config.correction * self.log_prior[batch.indices]
        return super().label_loss(corrected.log_softmax(1), batch)
