"""DLG+, graphshift's own extension of DLG. It is not in the paper."""

from abc import ABCMeta
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.optim.swa_utils import get_swa_multi_avg_fn

from ..datasets import Batch, Graphs, Split
from .base import Fit, Prediction, by_index
from .dlg import DLG
from .settings import require
from .shortcuts import given_shape
from .task import Task


class _Averaged(ABCMeta):
    """Makes the average after the last `__init__`, so that it covers whatever a subclass adds or replaces."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        method = super().__call__(*args, **kwargs)
        if method.config.average:
            method.average = _tensors_of(method)
        return method


class DLGPlus(DLG, metaclass=_Averaged):
    """DLG whose label term is CE(log q_v + correction * log P(label | the graph's shape)). Prediction omits that."""

    average: nn.Module
    """The mean of each parameter and buffer, under the same name."""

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
            DLG(config, task)  # Only for its random draws: this version's results depend on those that follow.

    @classmethod
    def title(cls, config: Any) -> str:
        return "DLG+ (extension)"

    def prepare(self, train: Split, fit: Fit) -> None:
        super().prepare(train, fit)
        self.log_prior = by_index(train, given_shape(train, self.task.num_classes)).to(self.device)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with self.averaged():  # around a subclass's `forward` too
            return super().__call__(*args, **kwargs)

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

    def update_average(self, epoch: int) -> None:
        """A running mean of weights and BatchNorm statistics. It starts afresh each epoch, as a resumed run does."""
        if epoch != self.epoch:
            self.epoch, self.steps, self.places = epoch, 0, list(_places(self, self.average))
        pairs = [(mean, table[name].detach()) for table, name, mean in self.places if _alike(table[name], mean)]
        get_swa_multi_avg_fn()(*map(list, zip(*pairs, strict=True)), self.steps)
        self.steps += 1

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Inside, in evaluation mode, the means stand in for the weights. Entering twice does no harm."""
        places = list(_places(self, self.average)) if not self.training and hasattr(self, "average") else []
        live = [table[name] for table, name, _ in places]
        try:
            for table, name, mean in places:
                table[name] = mean
            yield
        finally:
            for (table, name, _), tensor in zip(places, live, strict=True):
                table[name] = tensor


def _tensors_of(module: nn.Module) -> nn.Module:
    """Copies of the module's saved floating-point tensors, as buffers in a tree of bare modules."""
    copy = nn.Module()
    for name, tensor in (module._parameters | module._buffers).items():
        if tensor is not None and tensor.is_floating_point() and name not in module._non_persistent_buffers_set:
            copy.register_buffer(name, tensor.detach().clone())
    for name, child in module.named_children():
        copy.add_module(name, _tensors_of(child))
    return copy


def _places(module: nn.Module, means: nn.Module) -> Iterator[tuple[dict[str, Any], str, Tensor]]:
    """For each mean, the table and the name under which the module keeps its own tensor."""
    for name, mean in means._buffers.items():
        table: dict[str, Any] = module._parameters if name in module._parameters else module._buffers
        if mean is not None and _alike(table.get(name), mean):
            yield table, name, mean
    for name, child in module.named_children():
        if (own := means._modules.get(name)) is not None:
            yield from _places(child, own)


def _alike(tensor: Tensor | None, mean: Tensor) -> bool:
    """A buffer that has changed its size, as a memory bank does, has no mean."""
    return tensor is not None and tensor.shape == mean.shape
