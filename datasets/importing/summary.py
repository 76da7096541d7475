"""The account of an import that `data import` prints."""

from collections import defaultdict
from pathlib import Path

from tabulate import tabulate

from ..core.dataset import Dataset
from ..core.endpoints import describe_endpoint, endpoint_facts
from .input_data import InputData
from .labels.targets import Targets

_MOST_CLASSES = 10
_MOST_ENDPOINTS = 30


def summarise(dataset: Dataset, source: InputData, targets: Targets, report: Path) -> str:
    used, left_out = sum(map(len, dataset.splits.values())), dict(sorted(source.left_out.items()))
    lines = [
        f"Imported {dataset.name} ({dataset.source}): {used:,} of {used + len(left_out):,} rows.",
        _splits(dataset),
        f"\n{_endpoints(dataset)}\n" if dataset.endpoints else f"Label: the column '{targets.columns[0]}'.",
        f"Metric: {_metric(dataset)}.",
        f"Fingerprint: {dataset.fingerprint}",
        *source.notes,
    ]
    if left_out:
        by_kind = defaultdict(list)
        for place, reason in left_out.items():
            by_kind[reason.partition(":")[0]].append(place)
        lines.append(f"Left out {len(left_out):,} row(s). {report} gives each one's reason.")
        lines += [f"  {len(at):,} x {kind}: {source.name_places(at, 20)}" for kind, at in by_kind.items()]
    return "\n".join(lines)


def summarise_nodes(dataset: Dataset, transductive: bool, notes: list[str]) -> str:
    sight = "the features and edges of some" if transductive else "nothing of the"
    lines = [
        f"Imported the node task {dataset.name} ({dataset.source}).",
        _splits(dataset),
        f"Training sees {sight} validation or test nodes{', but none of their labels' * transductive}.",
        f"Metric: {_metric(dataset)}. A split with several graphs scores their mean.",
        f"Fingerprint: {dataset.fingerprint}",
    ]
    return "\n".join([*lines, *notes])


def _splits(dataset: Dataset) -> str:
    shown = dataset.class_names if dataset.num_classes <= _MOST_CLASSES else ()
    rows = [
        [name, len(split), "none" if split.envs is None else len(split.envs.unique())]
        + [int((split.labels == label).sum()) for label in range(len(shown))]
        for name, split in dataset.splits.items()
    ]
    header = ["split", f"{dataset.level}s", "environments", *(f"class {name}" for name in shown)]
    return tabulate(rows, header, intfmt=",")


def _metric(dataset: Dataset) -> str:
    if dataset.endpoints:
        name, count = "RMSE (lower is better)" if dataset.metric == "rmse" else "ROC-AUC", len(dataset.endpoints)
        return name + f", averaged over {count} endpoints" * (count > 1)
    if dataset.metric == "roc_auc":
        return f"ROC-AUC, with '{dataset.class_names[1]}' as the positive class"
    return f"accuracy over {dataset.num_classes} classes"


def _endpoints(dataset: Dataset) -> str:
    splits = dataset.splits
    rows = [
        [
            name,
            *(
                describe_endpoint(endpoint_facts(split.labels.numpy()[:, at], dataset.metric))
                for split in splits.values()
            ),
        ]
        for at, name in enumerate(dataset.endpoints[:_MOST_ENDPOINTS])
    ]
    if len(rows) < len(dataset.endpoints):
        rows.append([f"and {len(dataset.endpoints) - len(rows):,} more"])
    return tabulate(rows, ["label", *splits], disable_numparse=True)
