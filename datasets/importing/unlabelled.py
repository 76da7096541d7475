"""Unlabelled input for a trained model: a table's molecules or a user's graphs, in the form that it was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..core.dataset import Features
from ..core.molecules import pack_graphs
from ..core.packed import Packed
from ..errors import GraphshiftError
from . import limits
from .readers.dgl_graphs import Arrays, describe, graph_columns, pack_arrays, to_arrays
from .readers.molecules import featurised
from .readers.smiles import BadRowError
from .readers.table import read_table


@dataclass(frozen=True, eq=False)
class UnlabelledGraphs:
    """Every input row, and the graphs of those that have no fault, in order."""

    unit: str
    header: list[str]
    rows: dict[int, list[str]]
    """By line in the file (from 1), or position among the graphs (from 0)."""
    faults: dict[int, str]
    packed: Packed | None
    smiles: int | None = None
    """The position of the SMILES column."""


def from_table(path: Path, smiles: str | None, featuriser: str, progress: bool) -> UnlabelledGraphs:
    table = read_table(path, smiles)
    faults: dict[int, str] = {}
    graphs = [graph for _, _, graph in featurised(table, featuriser, faults, progress)]
    rows = {row.line: row.cells for row in table.rows}
    return UnlabelledGraphs("line", table.header, rows, faults, pack_graphs(graphs, featuriser), table.smiles)


def from_graphs(graphs: Sequence[Any], columns: dict[str, Any], features: Features, weighted: bool) -> UnlabelledGraphs:
    limits.refuse_rows("The input", len(graphs), "graphs")
    if not graphs:
        raise GraphshiftError("The input has no graphs.")
    arrays, faults = [], {}
    for position, graph in enumerate(graphs):
        try:
            arrays.append(_conform(to_arrays(graph), features, weighted))
        except BadRowError as error:
            faults[position] = str(error)
    cells = graph_columns(columns, len(graphs))
    rows = {position: [column[position] for column in cells.values()] for position in range(len(graphs))}
    return UnlabelledGraphs("graph", list(cells), rows, faults, pack_arrays(arrays) if arrays else None)


def _conform(graph: Arrays, features: Features, weighted: bool) -> Arrays:
    """The graph with just the fields that the model reads. The kernels check no bounds, so this must."""
    x = _fitting(graph.x, len(graph.x), features.node_dim, features.node_categories, "node")
    arcs, edge_feat, weight = len(graph.src), None, None
    if features.edge_dim:
        edge_feat = _fitting(graph.edge_feat, arcs, features.edge_dim, features.edge_categories, "edge")
    if weighted:
        if graph.edge_weight is None and arcs:
            raise BadRowError("the model needs edata['weight']")
        weight = graph.edge_weight if arcs else np.zeros(0, np.float32)
    if features.symmetric and not graph.is_symmetric():
        raise BadRowError("the model was trained on edges that go both ways; add them with dgl.add_reverse_edges")
    return Arrays(x, graph.src, graph.dst, edge_feat, weight)


def _fitting(values: np.ndarray | None, rows: int, dim: int, categories: Sequence[int] | None, of: str) -> np.ndarray:
    wanted = np.zeros((0, dim), np.float32 if categories is None else np.int64)
    if not rows:
        return wanted
    if values is None or describe(values) != describe(wanted):
        raise BadRowError(f"the model needs {describe(wanted)} per {of}, and this graph has {describe(values)}")
    if categories is not None and (unseen := values.max(axis=0) >= categories).any():
        column = int(unseen.argmax())
        raise BadRowError(
            f"{of} feature {column} has the category {values[:, column].max()}, and the model knows only "
            f"0 to {categories[column] - 1}"
        )
    return values
