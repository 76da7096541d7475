"""Whether each split has the labels that training and scoring need. A lesser gap gives a note."""

import numpy as np

from ...core.dataset import Dataset
from ...core.split import Split
from ...errors import GraphshiftError


class UnusableSplit(GraphshiftError):
    """A split can't be trained on or scored."""


def check_labels(dataset: Dataset, culprit: str, advice: str) -> list[str]:
    notes = []
    for part, split in dataset.splits.items():
        labels = split.labels.numpy()
        try:
            if not len(labels):
                raise UnusableSplit("empty")
            notes += (_check_endpoints if dataset.endpoints else _check_classes)(dataset, part, labels)
            notes += _check_graphs(part, split) if dataset.metric == "roc_auc" else []
        except UnusableSplit as error:
            raise UnusableSplit(f"{culprit} leaves {part} {error}. {advice}".strip()) from None
    return notes


def _check_graphs(part: str, split: Split) -> list[str]:
    """ROC-AUC is taken within each graph of a node task."""
    graphs, labels = split.scored_apart, split.labels.numpy()
    if graphs is None or part == "train":
        return []
    total, usable = len(np.unique(graphs)), len(np.intersect1d(graphs[labels == 0], graphs[labels == 1]))
    if not usable:
        raise UnusableSplit("without a graph that has both classes, and ROC-AUC is taken within each graph")
    return [f"{total - usable:,} graph(s) of {part} have only one class, so its score leaves them out."] * (
        usable < total
    )


def _check_classes(dataset: Dataset, part: str, labels: np.ndarray) -> list[str]:
    present = np.unique(labels).tolist()
    absent = [name for label, name in enumerate(dataset.class_names) if label not in present]
    if len(present) == 1:
        raise UnusableSplit(
            f"with one class: its {len(labels):,} row(s) are all '{dataset.class_names[present[0]]}', so a score there "
            "would mean nothing"
        )
    if absent and part == "train":
        raise UnusableSplit(f"without the class '{absent[0]}'")
    return [f"No row of {part} has the class {' or '.join(map(repr, absent))}."] if absent else []


def _check_endpoints(dataset: Dataset, part: str, labels: np.ndarray) -> list[str]:
    regression = dataset.metric == "rmse"
    needed = 1 if regression and part != "train" else 2
    what = "any value" if needed == 1 else "two different values" if regression else "both classes"
    distinct = [len(np.unique(column[~np.isnan(column)])) for column in labels.T]
    lacking = [name for name, count in zip(dataset.endpoints, distinct, strict=True) if count < needed]
    names = " or ".join(map(repr, lacking[:5])) + f" or {len(lacking) - 5} more" * (len(lacking) > 5)
    if lacking and (part == "train" or len(lacking) == len(distinct)):
        raise UnusableSplit(f"without {what} of {names}")
    return [f"The score on {part} covers only the other endpoints, as it is without {what} of {names}."] * bool(lacking)
