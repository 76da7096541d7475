"""From the value of a user's function to a dataset, which is stored under a hash of its content."""

import hashlib
from collections.abc import Iterable, Mapping, Sized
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
from ..errors import GraphshiftError, unknown_name
from ..user_code.functions import UserFunction
from . import limits
from .building import check_classes, metric_for
from .readers.dgl_graphs import graph_source, scalars
from .splitting.given_split import part_of
from .splitting.shifts import number

SOURCE = "a Python function"
"""It is part of each run id, so it names no file: moving the function outdates no run."""
_EXAMPLE = "(graph, label) or (graph, label, environment)"


def make(name: str, function: UserFunction, locations: Locations) -> tuple[Dataset, Path, list[str]]:
    """The function's dataset, the folder where it belongs, and what a user should know about it."""
    dataset, notes = function.call(locations, partial(_to_dataset, name))
    facts = [dataset.fingerprint, dataset.features, dataset.class_names, dataset.metric, dataset.featuriser]
    smiles = [split.smiles and [split.smiles[at] for at in split.indices.tolist()] for split in dataset.splits.values()]
    digest = hashlib.sha256(msgspec.json.encode([facts, smiles])).hexdigest()[:12]
    return dataset, locations.built / name / f"function-{digest}", notes


def _to_dataset(name: str, value: Any) -> tuple[Dataset, list[str]]:
    notes: list[str] = []
    if isinstance(value, Dataset):
        _check_parts(value)
        dataset = value
    elif isinstance(value, Mapping):
        dataset, notes = _from_examples(_by_split(value))
    else:
        raise GraphshiftError(
            f"it returned {_kind(value)}. Return a dict with the keys train, val and test, each with a list of "
            f"{_EXAMPLE}."
        )
    labels = {part: split.labels.numpy() for part, split in dataset.splits.items()}
    notes += check_classes(labels, dataset.class_names, "it", "")
    fingerprint = store.fingerprint(*map(dataset.splits.get, ALL_SPLITS))
    return replace(dataset, name=name, provenance="imported", source=SOURCE, fingerprint=fingerprint), notes


def _by_split(value: Mapping[Any, Any]) -> dict[str, list[Any]]:
    keys: dict[str, Any] = {}
    for key in value:
        if (position := part_of(str(key))) is None:
            raise unknown_name("split", str(key), ALL_SPLITS)
        if (first := keys.setdefault(ALL_SPLITS[position], key)) != key:
            raise GraphshiftError(f"its keys '{first}' and '{key}' both mean {ALL_SPLITS[position]}.")
    given = {part: value[keys[part]] for part in ALL_SPLITS if part in keys and value[keys[part]] is not None}
    if missing := [part for part in SPLITS if part not in given]:
        raise GraphshiftError(f"it returned no {' and no '.join(missing)} split.")
    return {part: _examples(part, items) for part, items in given.items()}


def _examples(part: str, items: Any) -> list[Any]:
    if isinstance(items, Split) and items.envs is not None:
        items = [(*items[at], env) for at, env in enumerate(items.envs.tolist())]
    elif not isinstance(items, Iterable):
        # A dataset of torch or DGL needn't raise IndexError at its end.
        if not (isinstance(items, Sized) and hasattr(items, "__getitem__")):
            raise GraphshiftError(f"its {part} is {_kind(items)}, not a list of {_EXAMPLE}.")
        items = map(items.__getitem__, range(len(items)))
    examples = list(islice(items, limits.ROWS + 1))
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


def _from_examples(examples: dict[str, list[Any]]) -> tuple[Dataset, list[str]]:
    places = [(part, at) for part, each in examples.items() for at in range(len(each))]
    rows = [examples[part][at] for part, at in places]
    source = graph_source(
        "the function", [row[0] for row in rows], {}, lambda row: "graph {1} of {0}".format(*places[row])
    )
    classes, labels = np.unique(
        [_value(row[1], "label", *place) for row, place in zip(rows, places, strict=True)], return_inverse=True
    )
    if len(classes) > limits.CLASSES:
        raise GraphshiftError(f"it has {len(classes):,} classes, which is over the limit of {limits.CLASSES:,}.")
    envs = number(
        _value(row[2], "environment", *place) if row[2:] else None for row, place in zip(rows, places, strict=True)
    )
    splits: dict[str, Any] = {}
    positions = np.split(np.arange(len(rows)), np.cumsum([len(each) for each in examples.values()])[:-1])
    for (part, each), own in zip(examples.items(), positions, strict=True):
        splits[part] = Split(source.packed.take(own), labels[own], envs[own] if each[0][2:] else None)
    names = tuple(map(str, classes.tolist()))
    facts: dict[str, Any] = {"name": "", "provenance": "imported", "source": SOURCE, "fingerprint": ""}
    dataset = Dataset(**splits, **facts, features=source.features, class_names=names, metric=metric_for(names))
    return dataset, source.notes


def _value(given: Any, role: str, part: str, at: int) -> int | str:
    """A label is a whole number. An environment may also be a name."""
    values = scalars([given])
    value = values[0] if values else None
    if isinstance(value, str) and role == "environment":
        return value
    if isinstance(value, np.bool_ | np.integer | np.floating) and float(value).is_integer():
        return int(value)
    wanted = "one whole number, such as 0 or 1" if role == "label" else "one whole number or one name"
    raise GraphshiftError(f"the {role} of graph {at} of {part} is {given!r:.60}. It must be {wanted}.")


def _check_parts(dataset: Dataset) -> None:
    """A dataset that was put together with `dataclasses.replace` may no longer fit its own description."""
    features = dataset.features
    if dataset.metric not in ("accuracy", metric_for(dataset.class_names)):
        raise GraphshiftError(f"the metric '{dataset.metric}' can't score its {dataset.num_classes} classes.")
    for part in ALL_SPLITS:
        split = getattr(dataset, part)
        if split is None and part not in SPLITS:
            continue
        if not isinstance(split, Split):
            raise GraphshiftError(f"its {part} is {_kind(split)}, not a Split.")
        if len(split) and not 0 <= split.labels.min() <= split.labels.max() < dataset.num_classes:
            raise GraphshiftError(f"its {part} has labels outside its {dataset.num_classes} classes.")
        packed = split.packed
        if not (
            _fits(packed.x, features.node_dim, features.node_categories)
            and _fits(packed.edge_kinds, features.edge_dim, features.edge_categories)
            and (packed.edge_weight is None) == (dataset.train.packed.edge_weight is None)
        ):
            raise GraphshiftError(f"the graphs of its {part} have other features than the dataset.")


def _fits(values: np.ndarray | None, columns: int, categories: tuple[int, ...] | None) -> bool:
    if values is None or values.shape[1] != columns:
        return values is None and not columns
    return categories is None or (values.dtype.kind != "f" and bool((values < categories).all()))


def _kind(value: Any) -> str:
    if value is None:
        return "None"
    return f"a {type(value).__name__}" + (f" of {len(value):,}" if isinstance(value, tuple | list) else "")
