"""Import a node task: graphs whose nodes carry labels, split by masks or graph by graph."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace as changed
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..cache import store
from ..cache.locations import expanded
from ..core.dataset import ALL_SPLITS, SPLITS, Dataset
from ..core.node_split import NodeSplit
from ..core.packed import Packed
from ..errors import GraphshiftError, unknown_name
from . import limits
from .building import Imported, folder_for, keep
from .importers import ImportedDataWarning
from .labels.coverage import check_labels
from .labels.targets import metric_for
from .readers.dgl_file import is_graph_file, load_graph_file
from .readers.graph_objects import as_list
from .readers.graphs import ONE_WAY, check_forms, describe_features, graph_columns, pack_arrays
from .readers.node_graphs import LABEL_NAMES, NodeGraph, for_each, is_annotation, read_node_graphs
from .readers.smiles import BadRowError
from .splitting.given_split import part_of
from .summary import summarise_nodes

_UNUSED = -1


def import_nodes(
    graphs: str | Path | Iterable[Any],
    *,
    name: str,
    label: str | None = None,
    split: Sequence[str] | None = None,
    inductive: bool = False,
    replace: bool = False,
    cache: str | Path | None = None,
) -> Imported:
    """Store a graph with labelled nodes, or several, or a `dgl.save_graphs` file of them, as the node task `name`.

    `label` names the nodes' field of classes. The fields train_mask, val_mask and test_mask split the nodes, unless
    `split` gives each whole graph's split. The field env holds environments. With `inductive`, a split's graphs lack
    the nodes of later splits. `replace` allows other data under this name to be discarded.
    """
    folder = folder_for(name, cache)
    listed, title, split = _opened(graphs, split)
    read = read_node_graphs(listed, label)
    check_forms([each.arrays for each in read], "graph {}".format)
    packed = pack_arrays([each.arrays for each in read])
    parts = np.concatenate(for_each(read, _masked_parts)) if split is None else _graph_parts(split, packed)
    labels, class_names = _classes(np.concatenate(for_each(read, lambda each: _labels(each, label))), parts)
    features = describe_features(packed, all(each.arrays.is_symmetric() for each in read))
    notes = [ONE_WAY] * (not features.symmetric) + _left_out(read, packed, label)
    if unlabelled := int(((parts != _UNUSED) & (labels < 0)).sum()):
        notes.append(
            f"Warning: {unlabelled:,} node(s) of the splits have no label. They are neither trained on nor scored."
        )
    envs, splits = _environments(read, packed, parts, labels), {}
    for number, part in enumerate(ALL_SPLITS):
        chosen = (parts == number) & (labels >= 0)
        if chosen.any():
            splits[part] = _split(packed, chosen, labels, envs, _visible(parts, part) if inductive else None)
        elif part in SPLITS:
            raise GraphshiftError(
                f"No labelled node is in {part}. Set {part}_mask on some, or give `split` a {part} graph."
            )
    sees_others = not inductive and bool(np.isin(_graph_of(packed)[parts > 0], _graph_of(packed)[parts == 0]).any())
    source = f"{title}, {'transductive' if sees_others else 'inductive'}"
    facts: dict[str, Any] = {"metric": metric_for(class_names), "provenance": "imported", "source": source, **splits}
    fingerprint = store.fingerprint(*map(splits.get, ALL_SPLITS))
    dataset = Dataset(name=name, features=features, class_names=class_names, fingerprint=fingerprint, **facts)
    notes += check_labels(dataset, "The split", "")
    summary = summarise_nodes(dataset, sees_others, notes)
    stored = keep(dataset, folder, replace, f"{summary}\n")
    for note in notes:
        if note.startswith("Warning: "):
            warnings.warn(note.removeprefix("Warning: "), ImportedDataWarning, stacklevel=2)
    return Imported(stored, {}, summary)


def _opened(graphs: Any, split: Sequence[str] | None) -> tuple[list[Any], str, Sequence[str] | None]:
    """The graphs, their title, and their splits, which a file may hold as masks over its graphs."""
    if not isinstance(graphs, str | Path):
        return as_list(graphs), "graphs from Python", split
    if not is_graph_file(path := expanded(graphs)):
        raise GraphshiftError(f"{path} is not a file from dgl.save_graphs, which a node task needs.")
    listed, columns = load_graph_file(path)
    masks: Mapping[str, Any] = {name: column for name, column in columns.items() if name.endswith("_mask")}
    return listed, path.name, graph_columns(masks, len(listed)).get("split") if split is None else split


def _left_out(read: Sequence[NodeGraph], packed: Packed, label: str | None) -> list[str]:
    fields, notes = read[0].fields, []
    others = {name: values for name, values in fields.of_nodes.items() if not is_annotation(name, label)}
    if unused := fields._replace(of_nodes=others).unused(None):
        notes.append(f"Not used: {', '.join(unused)}.")
    if loops := sum(len(each.fields.src) for each in read) - len(packed.src):
        notes.append(f"{loops:,} self-loop(s) were removed, since every backbone gives a node its own value.")
    if packed.edge_kind is not None:
        notes.append("The default backbone reads no edge features. To use them, set backbone=gcn.")
    return notes


def _graph_of(packed: Packed) -> np.ndarray:
    return np.repeat(np.arange(len(packed)), np.diff(packed.node_ptr))


def _graph_parts(split: Sequence[str], packed: Packed) -> np.ndarray:
    names = [each.strip() for each in split.split(",")] if isinstance(split, str) else list(map(str, split))
    if len(names) != len(packed):
        raise GraphshiftError(
            f"`split` must name one split for each of the {len(packed):,} graphs, not {len(names):,}."
        )
    if (unknown := next((each for each in names if part_of(each) is None), None)) is not None:
        raise unknown_name("split", unknown, ALL_SPLITS)
    return np.array(list(map(part_of, names)))[_graph_of(packed)]


def _masked_parts(graph: NodeGraph) -> np.ndarray:
    """Each node's place in ALL_SPLITS."""
    names = [name for name in graph.fields.of_nodes if name.lower().endswith("_mask")]
    masks = {name: part for name in names if (part := part_of(name[: -len("_mask")])) is not None}
    if not masks:
        raise BadRowError("its nodes have no train_mask, val_mask or test_mask; add them, or give each graph a `split`")
    parts = np.full(graph.fields.nodes, _UNUSED)
    for name, part in masks.items():
        mask = graph.column(name)
        assert mask is not None
        mask = np.where(pd.isna(mask), 0, mask)  # In NetworkX, people mark only the nodes that belong.
        if not np.isin(mask, (0, 1)).all():
            raise BadRowError(f"its {name} must be true or false for each node")
        mask = mask.astype(bool)
        if (both := np.flatnonzero(mask & (parts != _UNUSED) & (parts != part))).size:
            raise BadRowError(f"its node {both[0]} is in both {ALL_SPLITS[parts[both[0]]]} and {ALL_SPLITS[part]}")
        parts[mask] = part
    return parts


def _labels(graph: NodeGraph, name: str | None) -> np.ndarray:
    if name == graph.fields.keys[0]:
        raise BadRowError(f"'{name}' holds its features, so it can't be the label")
    for each in LABEL_NAMES if name is None else [name]:
        if (values := graph.column(each)) is not None:
            return values.astype(object)
    known = ", ".join(graph.fields.of_nodes)
    raise BadRowError(
        f"its nodes have no field '{name or 'label'}', only {known}; name their classes' field as the label"
    )


def _classes(given: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each node's class, and the classes' names. A gap or a negative number means no label, and gives -1."""
    values = pd.Series(given).where(parts != _UNUSED)
    if not values.map(lambda each: isinstance(each, str)).any():
        numbers = values.astype(float)
        if (numbers.dropna() % 1 != 0).any():
            raise GraphshiftError("A node task needs classes, and these labels aren't whole numbers or names.")
        values = numbers.where(numbers >= 0).astype("Int64")
    else:
        values = values.mask(pd.to_numeric(values, errors="coerce") < 0).astype("string").str.strip().replace("", None)
    labels, names = pd.factorize(values, sort=True)
    if len(names) > limits.CLASSES:
        raise GraphshiftError(f"The nodes have {len(names):,} classes, which is over the limit of {limits.CLASSES:,}.")
    return labels, tuple(map(str, names))


def _environments(
    read: Sequence[NodeGraph], packed: Packed, parts: np.ndarray, labels: np.ndarray
) -> np.ndarray | None:
    """The nodes' own or, where several graphs train, each node's graph."""
    given = for_each(read, lambda graph: graph.column("env"))
    if all(each is None for each in given):
        graphs = _graph_of(packed)
        return graphs if len(np.unique(graphs[(parts == 0) & (labels >= 0)])) > 1 else None
    if lacking := [position for position, each in enumerate(given) if each is None]:
        raise GraphshiftError(f"Graph {lacking[0]} lacks the node field 'env', which other graphs have.")
    return pd.factorize(np.concatenate(given), use_na_sentinel=False)[0]


def _visible(parts: np.ndarray, part: str) -> np.ndarray:
    """Under `inductive`, training sees its own nodes and those of no split, validation its own too, and a test all."""
    hidden = {"train": ALL_SPLITS[1:], "val": ("test", "id_test"), "id_val": ("test", "id_test")}.get(part, ())
    return ~np.isin(parts, [ALL_SPLITS.index(each) for each in hidden])


def _split(
    packed: Packed, chosen: np.ndarray, labels: np.ndarray, envs: np.ndarray | None, visible: np.ndarray | None
) -> NodeSplit:
    """The chosen nodes, with the graphs that hold any of them."""
    graph_of = _graph_of(packed)
    graphs = np.unique(graph_of[chosen])
    present = np.isin(graph_of, graphs)
    own = packed.take(graphs)
    if visible is not None:
        own, present = _induced(own, visible[present]), present & visible
    return NodeSplit(own, np.flatnonzero(chosen[present]), labels[chosen], None if envs is None else envs[chosen])


def _induced(packed: Packed, kept: np.ndarray) -> Packed:
    """The flagged nodes, and the arcs between them."""
    first = packed.node_ptr[:-1].repeat(np.diff(packed.edge_ptr))
    src, dst, before = packed.src + first, packed.dst + first, np.concatenate([[0], kept.cumsum()])
    arcs = np.flatnonzero(kept[src] & kept[dst])
    ends = {name: (before[end] - before[first])[arcs].astype(np.int32) for name, end in (("src", src), ("dst", dst))}
    values = {name: each[arcs] for name in ("edge_kind", "edge_weight") if (each := getattr(packed, name)) is not None}
    pointers = {"node_ptr": before[packed.node_ptr], "edge_ptr": np.searchsorted(arcs, packed.edge_ptr)}
    return changed(packed, x=packed.x[kept], **ends, **values, **pointers)
