"""What the methods that compare environments share."""

from typing import Literal

from torch import Tensor

from ...datasets import GraphshiftError, Split
from ..task import Task

Environments = Literal["random", "dataset"]


def lacks_environments(task: Task, source: Environments = "dataset") -> str | None:
    """The `skip_reason` of a method that takes its environments from `source`."""
    return "needs environments, and this dataset has none" if source == "dataset" and not task.has_envs else None


def with_environments(train: Split, task: Task, source: Environments) -> Split:
    """The training set in two fixed random halves, or in the dataset's own environments."""
    if source == "random":
        return train.with_random_envs(2)
    if not task.has_envs:
        raise GraphshiftError("This dataset has no environments of its own. Use the setting environments=random.")
    return train


class Groups:
    """The environments that a batch holds.

    Each is represented by its first graph, so results have one entry per graph whatever the number of environments.
    Shapes then don't depend on the data, and a GPU need not wait for the host.
    """

    def __init__(self, envs: Tensor) -> None:
        same = envs[:, None] == envs
        self.first = ~same.tril(-1).any(1)
        self.sizes = same.sum(1)
        self._within = same / self.sizes[:, None]
        self._across = self.first / self.first.sum()

    def within(self, values: Tensor) -> Tensor:
        """For each graph, the mean of `values` over its environment."""
        return self._within.to(values.dtype) @ values

    def across(self, values: Tensor) -> Tensor:
        """The mean over environments of values that are equal within each, such as those of `within`."""
        return self._across.to(values.dtype) @ values
