"""Users' graphs together: one form for all, and the columns that stand beside them."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ...core.dataset import ALL_SPLITS, Features
from ...core.packed import Packed, pack
from ...errors import GraphshiftError
from .. import limits
from ..input_data import InputData
from ..splitting.shifts import number
from ..text import cell_text
from .graph_objects import Arrays, fields_of, to_array, to_arrays
from .smiles import BadRowError

ONE_WAY = "Some edges have no reverse, and messages follow edges one way. Undirected edges need both directions."
_MASKS = {f"{part}_mask": part for part in ALL_SPLITS} | {"valid_mask": "val"}


def pack_arrays(graphs: Sequence[Arrays]) -> Packed:
    """Graphs of one form. One without edges may lack the edge fields."""
    x, src, dst = (np.concatenate([getattr(graph, name) for graph in graphs]) for name in ("x", "src", "dst"))
    linked = [graph for graph in graphs if len(graph.src)] or graphs[:1]
    of_edges = (
        None if getattr(linked[0], name) is None else np.concatenate([getattr(graph, name) for graph in linked])
        for name in ("edge_feat", "edge_weight", "rationale")
    )
    return pack(x, src, dst, [len(each.x) for each in graphs], [len(each.src) for each in graphs], *of_edges)


def graph_source(
    title: str,
    graphs: Sequence[Any],
    columns: Mapping[str, Any],
    rationale: str | None = None,
    name: Callable[[int], str] | None = None,
) -> InputData:
    """Graphs come from a program, so a bad one is a fault in that program and stops the import.

    `rationale` names the edge field that marks the true rationale. `name` says which graph stands at a position.
    """
    name = name or (lambda position: f"graph {position} of {title}")
    limits.refuse_rows(title, len(graphs), "graphs")
    if not graphs:
        raise GraphshiftError(f"There are no graphs in {title}.")
    arrays = []
    for position, graph in enumerate(graphs):
        try:
            arrays.append(to_arrays(fields_of(graph), rationale))
        except BadRowError as error:
            raise GraphshiftError(f"Can't use {name(position)}: {error}.") from None
    first = check_forms(arrays, name)
    packed, cells = pack_arrays(arrays), graph_columns(columns, len(graphs))
    example, notes = fields_of(graphs[first]), []
    if unused := example.unused(rationale):
        notes.append(f"Not used: {', '.join(unused)}. Only {', '.join(dict.fromkeys(example.keys))} are read.")
    if not example.of_nodes:
        notes.append("The graphs have no node features, so every node has the one feature 1.")
    if packed.rationale is not None:
        if packed.rationale.all() or not packed.rationale.any():
            raise GraphshiftError(f"'{rationale}' marks all edges or none, so it can't be the true rationale.")
        notes.append(f"'{rationale}' marks {packed.rationale.mean():.1%} of the edges as the true rationale.")
    features = describe_features(packed, all(each.is_symmetric() for each in arrays))
    if not features.symmetric:
        notes.append(ONE_WAY)
    identities = number(map(_digest, arrays))
    places = list(range(len(graphs)))
    return InputData(
        title, "graph", places, packed, features, identities, list(cells), list(cells.values()), notes=notes
    )


def check_forms(arrays: Sequence[Arrays], name: Callable[[int], str]) -> int:
    """Refuse graphs with different features. Returns the position of the one that the others were compared with."""
    first = next((position for position, each in enumerate(arrays) if len(each.src)), 0)
    for position, each in enumerate(arrays):
        if (each if len(each.src) else arrays[first]._replace(x=each.x)).form != arrays[first].form:
            raise GraphshiftError(
                f"The graphs differ: {name(first)} has {arrays[first].form}, but {name(position)} has {each.form}."
            )
    return first


def graph_columns(columns: Mapping[str, Any], count: int) -> dict[str, list[str]]:
    """The entries that have one value per graph, as text like a table's. DGL's masks become a split column."""
    values = {name: each for name, column in columns.items() if len(each := scalars(column)) == count}
    cells = {name: [cell_text(value) for value in each] for name, each in values.items()}
    masks = {part: values[name] for name, part in _MASKS.items() if name in values}
    if "train" in masks and "split" not in cells:
        cells["split"] = ["+".join(part for part, mask in masks.items() if mask[row]) for row in range(count)]
    return cells


def label_columns(name: str, labels: Iterable[Any]) -> dict[str, Iterable[Any]]:
    """One column, or NAME_1, NAME_2 and so on where each graph has a row of labels."""
    if getattr(labels, "ndim", 1) == 0:
        return {name: []}
    rows = [to_array(each).reshape(-1) for each in labels]
    widths = {len(row) for row in rows}
    if len(widths) > 1:
        raise GraphshiftError(
            f"'{name}' must hold as many values for each graph, but has {min(widths)} to {max(widths)}."
        )
    if widths <= {0, 1}:
        return {name: rows}
    table = np.array(rows)
    if table.dtype.kind in "biuf" and np.isin(table, (0, 1)).all() and (table.sum(1) == 1).all():
        raise GraphshiftError(
            f"'{name}' looks one-hot, so take the argmax. If the columns are endpoints, give each under its own name."
        )
    return {f"{name}_{at + 1}": column for at, column in enumerate(table.T)}


def scalars(column: Iterable[Any]) -> list[Any]:
    """A tensor, array or list as single values, or nothing if an entry holds several."""
    if getattr(column, "ndim", 1) == 0:
        return []
    # They keep their precision: through its shortest spelling, float32's 6.1 stays 6.1 and reaches a threshold of 6.1.
    entries = [to_array(each) for each in (to_array(column) if isinstance(column, torch.Tensor) else column)]
    return [each.reshape(())[()] for each in entries] if all(each.size == 1 for each in entries) else []


def describe_features(packed: Packed, symmetric: bool) -> Features:
    def categories(values: np.ndarray | None) -> tuple[int, ...] | None:
        if values is None or values.dtype.kind == "f":
            return None
        return tuple((values.max(axis=0, initial=0) + 1).tolist())

    edge_dim = 0 if packed.edge_kinds is None else packed.edge_kinds.shape[1]
    return Features(packed.x.shape[1], edge_dim, categories(packed.x), categories(packed.edge_kinds), symmetric)


def _digest(graph: Arrays) -> bytes:
    """Equal for graphs with the same numbering of nodes, in whatever order their edges are listed."""
    order = np.lexsort((graph.dst, graph.src))
    parts = [graph.x, *(each[order] for each in graph[1:5] if each is not None)]
    return hashlib.sha256(f"{graph.x.shape}".encode() + b"".join(part.tobytes() for part in parts)).digest()
