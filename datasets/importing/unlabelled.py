"""Unlabelled input for a trained model, a few rows at a time, in the form that the model was trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rdkit import Chem

from ..core.dataset import Features
from ..core.molecules import pack_graphs
from ..core.packed import Packed
from ..errors import GraphshiftError
from . import limits
from .formats import holds_graphs, read_graphs, read_table
from .molecules.featurising import Molecule, Options, chunks, featurised
from .readers.frames import read_frame
from .readers.graph_objects import Arrays, describe, fields_of, is_graph, to_arrays
from .readers.graphs import graph_columns, pack_arrays
from .readers.node_graphs import for_each, read_node_graphs
from .readers.smiles import BadRowError
from .readers.table import InputRow, InputTable, Unit

_ROWS_AT_ONCE = 1_000


class Needs(NamedTuple):
    """What a model reads."""

    features: Features
    weighted: bool
    featuriser: str | None


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some input rows, and the graphs of those that have no fault, in order."""

    rows: list[InputRow]
    packed: Packed | None
    molecules: list[Molecule] | None = None


class Unlabelled(NamedTuple):
    unit: Unit
    header: list[str]
    chunks: Iterator[Chunk]


def read_unlabelled(
    inputs: Path | pd.DataFrame | list[Any], needs: Needs, smiles: str | None, sheet: str | None, progress: bool
) -> Unlabelled:
    if isinstance(inputs, Path) and holds_graphs(inputs):
        return _from_graphs(*read_graphs(inputs, needs.features), needs)
    if isinstance(inputs, list) and not _are_molecules(inputs):
        return _from_graphs(inputs, {}, needs)
    if needs.featuriser is None:
        raise GraphshiftError(
            "The model was trained on graphs that weren't made from SMILES, so it can't read molecules. Give it a file "
            "from dgl.save_graphs, a TU folder or, from Python, a list of graphs."
        )
    table = read_table(inputs, smiles, sheet) if isinstance(inputs, Path) else read_frame(inputs, smiles)
    return Unlabelled(table.unit, table.header, _molecule_chunks(table, needs.featuriser, progress))


def read_unlabelled_nodes(inputs: Path | pd.DataFrame | list[Any], needs: Needs) -> list[Packed]:
    """Each graph for a node task's model. As it gives many rows, a graph that doesn't fit stops the reading."""
    if isinstance(inputs, pd.DataFrame) or (isinstance(inputs, Path) and not holds_graphs(inputs)):
        raise GraphshiftError("The model predicts nodes. Give it a file from dgl.save_graphs or, from Python, graphs.")
    graphs = read_node_graphs(read_graphs(inputs, needs.features)[0] if isinstance(inputs, Path) else inputs)
    return for_each(graphs, lambda graph: pack_arrays([_conform(graph.arrays, needs.features, needs.weighted)]))


def _are_molecules(items: list[Any]) -> bool:
    return sum(isinstance(each, str | Chem.Mol) for each in items) > sum(map(is_graph, items))


def _molecule_chunks(table: InputTable, featuriser: str, progress: bool) -> Iterator[Chunk]:
    for pairs in chunks(featurised(table, Options(featuriser), progress), _ROWS_AT_ONCE):
        rows, molecules = [], []
        for row, molecule in pairs:
            if isinstance(molecule, str):
                row = row._replace(fault=molecule)
            else:
                molecules.append(molecule)
                if row.molblock is not None:
                    row.cells[table.smiles] = molecule.smiles
            rows.append(row)
        yield Chunk(rows, pack_graphs([each.graph for each in molecules], featuriser), molecules)


def _from_graphs(graphs: Sequence[Any], columns: dict[str, Any], needs: Needs) -> Unlabelled:
    limits.refuse_rows("The input", len(graphs), "graphs")
    if not graphs:
        raise GraphshiftError("The input has no graphs.")
    cells = graph_columns(columns, len(graphs))

    def chunk(positions: list[int]) -> Chunk:
        rows, arrays = [], []
        for position in positions:
            row = InputRow(position, [column[position] for column in cells.values()])
            try:
                arrays.append(_conform(to_arrays(fields_of(graphs[position])), needs.features, needs.weighted))
            except BadRowError as error:
                row = row._replace(fault=str(error))
            rows.append(row)
        return Chunk(rows, pack_arrays(arrays) if arrays else None)

    return Unlabelled("graph", list(cells), map(chunk, chunks(range(len(graphs)), _ROWS_AT_ONCE)))


def _conform(graph: Arrays, features: Features, weighted: bool) -> Arrays:
    """The graph with just the fields that the model reads. The kernels check no bounds, so this must."""
    x = _fitting(graph.x, len(graph.x), features.node_dim, features.node_categories, "node")
    arcs, edge_feat, weight = len(graph.src), None, None
    if features.edge_dim:
        edge_feat = _fitting(graph.edge_feat, arcs, features.edge_dim, features.edge_categories, "edge")
    if weighted:
        if graph.edge_weight is None and arcs:
            raise BadRowError("the model needs a weight for each edge")
        weight = graph.edge_weight if arcs else np.zeros(0, np.float32)
    if features.symmetric and not graph.is_symmetric():
        raise BadRowError("the model was trained on edges that go both ways; give each edge both directions")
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
