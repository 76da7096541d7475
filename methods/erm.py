"""Empirical risk minimisation: one network on the whole graph."""

from typing import Any, ClassVar

from torch import Tensor

from ..datasets import Batch, Graphs
from ..datasets.core.dataset import Level
from .base import EVERY_TASK, Method, Prediction
from .nn import Dense
from .task import Task


class ERM(Method):
    """L = the task's loss. Subclass it and replace `loss` to add a penalty."""

    supports = EVERY_TASK
    task_levels: ClassVar[tuple[Level, ...]] = ("graph", "node")

    def __init__(self, config: Any, task: Task) -> None:
        super().__init__(config, task)
        self.encoder = task.encoder()
        self.head = Dense(self.encoder.width, task.num_outputs)

    def forward(self, graphs: Graphs) -> Prediction:
        embedding = self.task.pool(self.encoder(graphs), graphs)
        return Prediction(self.head(embedding), embedding)

    def loss(self, batch: Batch, epoch: int) -> dict[str, Tensor]:
        return {"risk": self.task.loss(self(batch.graphs).logits, batch.labels)}
