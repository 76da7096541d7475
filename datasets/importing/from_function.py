"""From the value of a user's function to a dataset, which is stored under a hash of its content."""

import hashlib
from collections.abc import Iterable, Mapping, Sized
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..cache import store
from ..cache.locations import Locations
from ..core.dataset import ALL_SPLITS, SPLITS, Dataset
from ..core.split import Split
from ..errors import GraphshiftError, check_names, unknown_name
from ..user_code.functions import UserFunction
from . import limits
from .labels.coverage import check_labels
from .labels.targets import TASKS, metric_for
from .readers.graph_objects import fields_of, is_graph, own_label, to_array
from .readers.graphs import graph_source, scalars
from .readers.smiles import BadRowError
from .splitting.given_split import part_of
from .splitting.shifts import number

SOURCE = "a Python function"
"""It is part of each run id, so it names no file: moving the function outdates no run."""
_RATIONALE = "rationale"
_EXAMPLE = "(graph, label) or (graph, label, environment)"


def make(name: str, function: UserFunction, locations: Locations) -> tuple[Dataset, Path, list[str]]:
    """The function's dataset, the folder where it belongs, and what a user should know about it."""
    dataset, notes = function.call(locations, partial(_to_dataset, name))
    facts = [dataset.fingerprint, dataset.features, dataset.class_names, dataset.metric, dataset.featuriser]
    facts += dataset.endpoints + dataset.positives
    smiles = [split.smiles and [split.smiles[at] for at in split.indices.tolist()] for split in dataset.splits.values()]
    digest = hashlib.sha256(msgspec.json.encode([facts, smiles])).hexdigest()[:12]
    return dataset, locations.built / name / f"function-{digest}", notes


def _to_dataset(name: str, value: Any) -> tuple[Dataset, list[str]]:
    notes: list[str] = []
    if isinstance(value, Dataset):
        _check_parts(value)
        dataset = value
    elif isinstance(value, Mapping):
        dataset, notes = _from_examples(_by_split(value), value.get("task", TASKS[0]), value.get("endpoints"))
    else:
        raise GraphshiftError(
            f"it returned {_kind(value)}. Return a dict with the keys train, val and test, each with a list of "
            f"{_EXAMPLE}."
        )
    notes += check_labels(dataset, "it", "")
    # Unlike a built-in dataset's, these facts can change while the graphs stay the same.
    graphs = store.fingerprint(*map(dataset.splits.get, ALL_SPLITS))
    facts = [graphs, dataset.features, dataset.metric, dataset.num_classes]
    fingerprint = hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[: len(graphs)]
    return replace(dataset, name=name, provenance="imported", source=SOURCE, fingerprint=fingerprint), notes


def _by_split(value: Mapping[Any, Any]) -> dict[str, list[Any]]:
    keys: dict[str, Any] = {}
    for key in (key for key in value if key not in ("task", "endpoints")):
        if (position := part_of(str(key))) is None:
            raise unknown_name("split", str(key), ALL_SPLITS)
        if (first := keys.setdefault(ALL_SPLITS[position], key)) != key:
            raise GraphshiftError(f"its keys '{first}' and '{key}' both mean {ALL_SPLITS[position]}.")
    given = {part: value[keys[part]] for part in ALL_SPLITS if part in keys and value[keys[part]] is not None}
    if missing := [part for part in SPLITS if part not in given]:
        raise GraphshiftError(f"it returned no {' and no '.join(missing)} split.")
    return {part: _examples(part, items) for part, items in given.items()}


def _examples(part: str, items: Any) -> list[Any]:
    if isinstance(items, Split) and items.targets is not None:
        raise GraphshiftError(
            f"its {part} holds nodes. Return a whole Dataset, as from dataclasses.replace(load(...))."
        )
    if isinstance(items, Split) and items.envs is not None:
        items = [(*items[at], env) for at, env in enumerate(items.envs.tolist())]
    elif not isinstance(items, Iterable):
        # A dataset of torch or DGL needn't raise IndexError at its end.
        if not (isinstance(items, Sized) and hasattr(items, "__getitem__")):
            raise GraphshiftError(f"its {part} is {_kind(items)}, not a list of {_EXAMPLE}.")
        items = map(items.__getitem__, range(len(items)))
    examples = [_with_label(each) for each in islice(items, limits.ROWS + 1)]
    limits.refuse_rows(f"its {part}", len(examples), "graphs")
    if not examples:
        raise GraphshiftError(f"it leaves {part} empty.")
    for at, example in enumerate(examples):
        if not isinstance(example, tuple | list) or len(example) not in (2, 3):
            raise GraphshiftError(
                f"item {at} of {part} is {_kind(example)}, not {_EXAMPLE}. Pair them with zip(graphs, labels)."
            )
        if len(example) != len(examples[0]):
            raise GraphshiftError(f"only one of items 0 and {at} of {part} has an environment. Give all or none one.")
    return examples


def _with_label(example: Any) -> Any:
    label = own_label(example) if is_graph(example) else None
    return example if label is None else (example, label)


def _from_examples(examples: dict[str, list[Any]], task: Any, endpoints: Any) -> tuple[Dataset, list[str]]:
    check_names("task", [str(task)], TASKS)
    places = [(part, at) for part, each in examples.items() for at in range(len(each))]
    rows = [examples[part][at] for part, at in places]
    graphs = [row[0] for row in rows]
    rationale = _RATIONALE if any(map(_has_rationale, graphs)) else None
    source = graph_source("the function", graphs, {}, rationale, lambda row: "graph {1} of {0}".format(*places[row]))
    facts: dict[str, Any] = {"name": "", "provenance": "imported", "source": SOURCE, "fingerprint": ""}
    if task == "regression" or endpoints is not None:
        names = (endpoints,) if isinstance(endpoints, str) else tuple(map(str, endpoints or ["label"]))
        labels = np.array([_values(row[1], len(names), *place) for row, place in zip(rows, places, strict=True)])
        facts |= {"class_names": (), "endpoints": names, "metric": "rmse" if task == "regression" else "roc_auc"}
    else:
        given = [_value(row[1], "label", *place) for row, place in zip(rows, places, strict=True)]
        classes, labels = np.unique(given, return_inverse=True)
        if len(classes) > limits.CLASSES:
            raise GraphshiftError(f"it has {len(classes):,} classes, which is over the limit of {limits.CLASSES:,}.")
        names = tuple(map(str, classes.tolist()))
        facts |= {"class_names": names, "metric": metric_for(names)}
    envs = number(
        _value(row[2], "environment", *place) if row[2:] else None for row, place in zip(rows, places, strict=True)
    )
    splits: dict[str, Any] = {}
    positions = np.split(np.arange(len(rows)), np.cumsum([len(each) for each in examples.values()])[:-1])
    for (part, each), own in zip(examples.items(), positions, strict=True):
        splits[part] = Split(source.packed.take(own), labels[own], envs[own] if each[0][2:] else None)
    dataset = Dataset(**splits, **facts, features=source.features)
    _check_parts(dataset)
    return dataset, source.notes


def _has_rationale(graph: Any) -> bool:
    with suppress(BadRowError):
        return _RATIONALE in fields_of(graph).of_edges
    return False


def _values(given: Any, count: int, part: str, at: int) -> np.ndarray:
    """A label with a number for each endpoint. None is a gap, as NaN is."""
    with suppress(TypeError, ValueError):
        return to_array(given).astype(float).reshape(count)
    raise GraphshiftError(
        f"the label of graph {at} of {part} is {given!r:.60}. It must be {count} number(s): one for each name in the "
        "key 'endpoints'."
    )


def _value(given: Any, role: str, part: str, at: int) -> int | str:
    """A label is a whole number. An environment may also be a name."""
    values = scalars([given])
    value = values[0] if values else None
    if isinstance(value, str) and role == "environment":
        return value
    if isinstance(value, np.bool_ | np.integer | np.floating) and float(value).is_integer():
        return int(value)
    wanted = "one whole number, such as 0 or 1" if role == "label" else "one whole number or one name"
    hint = " For measurements, add the key 'task': 'regression'. For nodes, use import_nodes." * (role == "label")
    raise GraphshiftError(f"the {role} of graph {at} of {part} is {given!r:.60}. It must be {wanted}.{hint}")


def _check_parts(dataset: Dataset) -> None:
    """A dataset that was put together with `dataclasses.replace` may no longer fit its own description."""
    features = dataset.features
    endpoints = dataset.endpoints
    if endpoints and (dataset.class_names or len(set(endpoints)) < len(endpoints)):
        raise GraphshiftError("its endpoints must have different names, and leave class_names empty.")
    if dataset.positives and (len(dataset.positives) != len(endpoints) or dataset.metric != "roc_auc"):
        raise GraphshiftError("its positives must name one class for each two-class endpoint, or be empty.")
    if dataset.metric not in (("rmse", "roc_auc") if endpoints else ("accuracy", metric_for(dataset.class_names))):
        labels = "endpoints" if endpoints else f"{dataset.num_classes} classes"
        raise GraphshiftError(f"the metric '{dataset.metric}' can't score its {labels}.")
    for part in ALL_SPLITS:
        split = getattr(dataset, part)
        if split is None and part not in SPLITS:
            continue
        if not isinstance(split, Split):
            raise GraphshiftError(f"its {part} is {_kind(split)}, not a Split.")
        if split.example != dataset.level or (dataset.level == "node" and endpoints):
            raise GraphshiftError("its splits must all label graphs, or all give classes to nodes.")
        _check_range(dataset, part, split.labels.numpy())
        packed = split.packed
        if not (
            _fits(packed.x, features.node_dim, features.node_categories)
            and _fits(packed.edge_kinds, features.edge_dim, features.edge_categories)
            and (packed.edge_weight is None) == (dataset.train.packed.edge_weight is None)
        ):
            raise GraphshiftError(f"the graphs of its {part} have other features than the dataset.")


def _check_range(dataset: Dataset, part: str, labels: np.ndarray) -> None:
    if not dataset.endpoints:
        if labels.ndim != 1 or ((labels < 0) | (labels >= dataset.num_classes)).any():
            raise GraphshiftError(f"its {part} has labels outside its {dataset.num_classes} classes.")
        return
    if labels.shape[1:] != (len(dataset.endpoints),):
        raise GraphshiftError(f"the labels of its {part} must be floats of shape graphs x {len(dataset.endpoints)}.")
    if (empty := np.isnan(labels).all(1)).any():
        raise GraphshiftError(f"graph {empty.argmax()} of {part} has no label for any endpoint. Leave it out.")
    known = labels[~np.isnan(labels)]
    if dataset.metric == "rmse" and (abs(known) > limits.MAGNITUDE).any():
        raise GraphshiftError(f"its {part} has a label over the limit of {limits.MAGNITUDE:g}.")
    if dataset.metric != "rmse" and not np.isin(known, (0, 1)).all():
        raise GraphshiftError(f"its {part} has labels other than 0 and 1. For measurements, the task is 'regression'.")


def _fits(values: np.ndarray | None, columns: int, categories: tuple[int, ...] | None) -> bool:
    if values is None or values.shape[1] != columns:
        return values is None and not columns
    return categories is None or (values.dtype.kind != "f" and bool((values < categories).all()))


def _kind(value: Any) -> str:
    if value is None:
        return "None"
    return f"a {type(value).__name__}" + (f" of {len(value):,}" if isinstance(value, tuple | list) else "")
