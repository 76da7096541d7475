"""A dataset as a run uses it, and what its method is told about it."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...datasets import Dataset, Split
from ...methods import Task
from ...methods.architecture import Architecture


def prepared(
    dataset: Dataset, architecture: Architecture, subset: tuple[int, int, int] | None = None
) -> tuple[Dataset, Task]:
    """The splits cut down to `subset`, with the training environments numbered from 0."""
    if subset:
        sizes = dict(zip(("train", "val", "test", "id_val", "id_test"), (*subset, *subset[1:]), strict=True))
        splits: dict[str, Any] = {name: getattr(dataset, name) for name in sizes}
        dataset = replace(dataset, **{name: each and stratified(each, sizes[name]) for name, each in splits.items()})
    train = dataset.train
    task = Task(dataset.features, dataset.num_classes, architecture)
    if train.envs is not None:
        names, numbers = train.envs.unique(return_inverse=True)
        train, task = train.with_envs(numbers), replace(task, has_envs=True, num_envs=len(names))
    return replace(dataset, train=train), task


def stratified(split: Split, size: int) -> Split:
    """A fixed sample with the split's class shares, and with at least one graph of every class."""
    if size >= len(split):
        return split
    labels, place = split.labels.numpy(), np.empty(len(split))
    order = np.random.default_rng(0).permutation(len(split))
    classes = np.unique(labels)
    for label in classes:
        members = order[labels[order] == label]
        place[members] = (np.arange(len(members)) + 0.5) / len(members)
        place[members[0]] = 0
    return split.subset(np.sort(np.argsort(place, kind="stable")[: max(size, len(classes))]))
