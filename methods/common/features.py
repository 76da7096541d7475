"""For methods that mask or replace the node features, which may be categories."""

from dataclasses import replace

from torch import nn

from ..nn.embedding import Categories
from ..task import Task


def float_features(task: Task) -> tuple[nn.Module, int]:
    """A map from `graphs.x` to floats, and their number of columns. Categories are embedded, and floats stay."""
    categories, width = task.features.node_categories, task.architecture.classifier.width
    return (Categories(categories, width), width) if categories else (nn.Identity(), task.features.node_dim)


def with_float_features(task: Task, columns: int) -> Task:
    """The task whose networks read that many floats in `graphs.x`."""
    return replace(task, features=replace(task.features, node_dim=columns, node_categories=None))
