"""DLG+, graphshift's own extension of DLG. It is not in the paper."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.optim.swa_utils import get_swa_multi_avg_fn

from ..datasets import Batch, Graphs, Split
from .base import Fit, Prediction, by_index
from .dlg import DLG
from .settings import require
from .shortcuts import given_shape
from .task import Task


class DLGPlus(DLG):
    """DLG whose label term is CE(log q_v + correction * log P(label | the graph's shape)). Prediction omits that."""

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
        self.epoch, self.steps = -1, 0
        if config.average:
            average = DLG(config, task).requires_grad_(False)
            average.load_state_dict(self.state_dict())
            self.average = average

    @classmethod
    def title(cls, config: Any) -> str:
        return "DLG+ (extension)"

    def prepare(self, train: Split, fit: Fit) -> None:
        super().prepare(train, fit)
        self.log_prior = by_index(train, given_shape(train, self.task.num_classes)).to(self.device)

    def forward(self, graphs: Graphs) -> Prediction:
        return self.average(graphs) if self.config.average and not self.training else super().forward(graphs)

    def loss(self, batch: Batch, epoch: int) -> dict[str, Tensor]:
        if self.config.average:
            self.update_average(epoch)
        return super().loss(batch, epoch)

    def label_loss(self, log_q_v: Tensor, batch: Batch) -> Tensor:
        corrected = log_q_v + self.config.correction * self.log_prior[batch.indices]
        return super().label_loss(corrected.log_softmax(1), batch)

    def update_average(self, epoch: int) -> None:
        """A running mean of weights and BatchNorm statistics. It starts afresh each epoch, as a resumed run does."""
        if epoch != self.epoch:
            live = self.state_dict()
            means = {name: each for name, each in self.average.state_dict().items() if each.is_floating_point()}
            self.epoch, self.steps, self.pairs = epoch, 0, (list(means.values()), [live[name] for name in means])
        get_swa_multi_avg_fn()(*self.pairs, self.steps)
        self.steps += 1
