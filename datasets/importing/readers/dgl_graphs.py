"""Users' DGLGraphs, from a list or a `dgl.save_graphs` file, as checked arrays."""

import hashlib
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ...core.dataset import ALL_SPLITS, Features
from ...core.dgl_import import dgl
from ...core.packed import Packed, pack
from ...errors import GraphshiftError
from .. import limits
from ..input_data import InputData
from ..splitting.shifts import number
from .smiles import BadRowError

_MAGIC = struct.pack("<Q", 0xDD2E4FF046B4A13F)
_MASKS = {f"{part}_mask": part for part in ALL_SPLITS} | {"valid_mask": "val"}


class Arrays(NamedTuple):
    """One graph. Integer features are categories, and floating-point ones are values."""

    x: np.ndarray
    src: np.ndarray
    dst: np.ndarray
    edge_feat: np.ndarray | None
    edge_weight: np.ndarray | None

    @property
    def form(self) -> str:
        """What all the graphs of a dataset must agree on."""
        weights = "weights" if self.edge_weight is not None else "no weights"
        return f"{describe(self.x)} per node, {describe(self.edge_feat)} per edge and {weights}"

    def is_symmetric(self) -> bool:
        nodes = len(self.x)
        return np.array_equal(np.unique(self.src * nodes + self.dst), np.unique(self.dst * nodes + self.src))


def describe(values: np.ndarray | None) -> str:
    if values is None:
        return "no features"
    return f"{values.shape[1]} {'float' if values.dtype.kind == 'f' else 'integer'} feature(s)"


def is_graph_file(path: Path) -> bool:
    return limits.first_bytes(path, len(_MAGIC)) == _MAGIC


def load_graph_file(path: Path) -> tuple[list[Any], dict[str, Any]]:
    """The graphs and the `labels` dictionary that `dgl.save_graphs` was given."""
    size = path.stat().st_size
    limits.refuse_bytes(path, size, limits.GRAPH_FILE_BYTES)
    with suppress(dgl.DGLError, struct.error):
        # The header is the magic number, the format's version, the kind of graph and the count of graphs.
        _, version, _, count = struct.unpack("<4Q", limits.first_bytes(path, 32))
        limits.refuse_rows(path, count if version == 2 else 0, "graphs")
        if version != 2 or _has_index(path, size, count):
            return dgl.load_graphs(str(path.absolute()))
    raise GraphshiftError(f"{path} is cut short or damaged, so DGL can't read it. Save it again.")


def _has_index(path: Path, size: int, count: int) -> bool:
    """Whether the file ends as DGL ends it: the count, each graph's offset, and the size of those two.

    DGL doesn't look, and a file that is cut short can crash the process.
    """
    length = 8 * (count + 1)
    with path.open("rb") as stream:
        stream.seek(max(0, size - length - 8))
        index = stream.read()
    return index[:8] + index[-8:] == struct.pack("<2Q", count, length)


def to_arrays(graph: Any) -> Arrays:
    if not isinstance(graph, dgl.DGLGraph):
        raise BadRowError(f"it is a {type(graph).__name__}, not a DGLGraph")
    if not graph.is_homogeneous:
        raise BadRowError("it has several types of node or edge; convert it with dgl.to_homogeneous")
    if graph.batch_size > 1:
        raise BadRowError(f"it is a batch of {graph.batch_size} graphs; split it with dgl.unbatch")
    if not graph.num_nodes():
        raise BadRowError("it has no nodes")
    if graph.num_nodes() > limits.NODES or graph.num_edges() > limits.ARCS:
        raise BadRowError(f"it is over the limit of {limits.NODES:,} nodes and {limits.ARCS:,} edges")
    others = [name for name in graph.ndata if not name.startswith("_")]
    if others and "feat" not in others:
        # Not guessed, since a field of another name may well give the label away.
        raise BadRowError(f"it has no ndata['feat'], only {others}; store its node features under that name")
    x = _features(graph.ndata["feat"], "ndata['feat']") if others else np.ones((graph.num_nodes(), 1), np.float32)
    edge_feat = _features(graph.edata["feat"], "edata['feat']") if "feat" in graph.edata else None
    weight = None
    if "weight" in graph.edata:
        weight = _features(graph.edata["weight"].float(), "edata['weight']")
        if weight.shape[1] != 1:
            raise BadRowError("its edata['weight'] must be one number per edge")
        # `Graphs.dgl` shows weights under both names, so graphs that came from there have no features of their own.
        if edge_feat is not None and np.array_equal(edge_feat, weight):
            edge_feat = None
    src, dst = (ends.cpu().numpy().astype(np.int64) for ends in graph.edges(order="eid"))
    if len(src) and (min(src.min(), dst.min()) < 0 or max(src.max(), dst.max()) >= len(x)):
        raise BadRowError("it has an edge to a node that it doesn't have")
    return Arrays(x, src, dst, edge_feat, None if weight is None else weight[:, 0])


def _features(tensor: torch.Tensor, name: str) -> np.ndarray:
    tensor = tensor.detach().cpu()
    values = (tensor.float() if tensor.is_floating_point() or tensor.dtype == torch.bool else tensor.long()).numpy()
    values = values.reshape(len(values), int(np.prod(values.shape[1:])))
    if not values.shape[1]:
        raise BadRowError(f"its {name} has no columns")
    if not np.isfinite(values).all():
        raise BadRowError(f"its {name} holds NaN or infinity")
    if values.dtype.kind == "i" and values.size and not 0 <= values.min() <= values.max() < limits.CATEGORIES:
        raise BadRowError(
            f"its {name} holds integers, which are read as categories from 0 to {limits.CATEGORIES - 1:,}, but they "
            f"run from {values.min()} to {values.max()}; convert measured values with .float()"
        )
    return values


def pack_arrays(graphs: Sequence[Arrays]) -> Packed:
    """Graphs of one form. One without edges may lack the edge fields."""
    x, src, dst = (np.concatenate([getattr(graph, name) for graph in graphs]) for name in ("x", "src", "dst"))
    linked = [graph for graph in graphs if len(graph.src)] or graphs[:1]
    edge_feat, weight = (
        None if getattr(linked[0], name) is None else np.concatenate([getattr(graph, name) for graph in linked])
        for name in ("edge_feat", "edge_weight")
    )
    return pack(x, src, dst, [len(each.x) for each in graphs], [len(each.src) for each in graphs], edge_feat, weight)


def graph_source(
    title: str, graphs: Sequence[Any], columns: Mapping[str, Any], name: Callable[[int], str] | None = None
) -> InputData:
    """Graphs come from a program, so a bad one is a fault in that program and stops the import.

    `name` says in a message which graph stands at a position.
    """
    name = name or (lambda position: f"graph {position} of {title}")
    limits.refuse_rows(title, len(graphs), "graphs")
    if not graphs:
        raise GraphshiftError(f"There are no graphs in {title}.")
    arrays = []
    for position, graph in enumerate(graphs):
        try:
            arrays.append(to_arrays(graph))
        except BadRowError as error:
            raise GraphshiftError(f"Can't use {name(position)}: {error}.") from None
    first = next((position for position, each in enumerate(arrays) if len(each.src)), 0)
    for position, each in enumerate(arrays):
        if (each if len(each.src) else arrays[first]._replace(x=each.x)).form != arrays[first].form:
            raise GraphshiftError(
                f"The graphs differ: {name(first)} has {arrays[first].form}, but {name(position)} has {each.form}."
            )
    packed, cells = pack_arrays(arrays), graph_columns(columns, len(graphs))
    unused = [f"ndata['{key}']" for key in graphs[first].ndata if key not in ("feat", dgl.NID)]
    unused += [f"edata['{key}']" for key in graphs[first].edata if key not in ("feat", "weight", dgl.EID)]
    notes = [f"Not used: {', '.join(unused)}. Only 'feat' and the edges' 'weight' are read."] if unused else []
    if "feat" not in graphs[first].ndata:
        notes.append("The graphs have no ndata['feat'], so every node has the one feature 1.")
    features = _describe_features(packed, all(each.is_symmetric() for each in arrays))
    if not features.symmetric:
        notes.append("Some edges have no reverse, and messages follow edges one way. dgl.add_reverse_edges adds them.")
    identities = number(map(_digest, arrays))
    places = list(range(len(graphs)))
    return InputData(
        title, "graph", places, packed, features, identities, list(cells), list(cells.values()), notes=notes
    )


def graph_columns(columns: Mapping[str, Any], count: int) -> dict[str, list[str]]:
    """The entries that have one value per graph, as text like a table's. DGL's masks become a split column."""
    values = {name: each for name, column in columns.items() if len(each := scalars(column)) == count}
    cells = {name: [_text(value) for value in each] for name, each in values.items()}
    masks = {part: values[name] for name, part in _MASKS.items() if name in values}
    if "train" in masks and "split" not in cells:
        cells["split"] = ["+".join(part for part, mask in masks.items() if mask[row]) for row in range(count)]
    return cells


def scalars(column: Iterable[Any]) -> list[Any]:
    """A tensor, array or list as Python values, or nothing if an entry holds several."""
    if isinstance(column, torch.Tensor):
        # Through its shortest spelling, float32's 6.1 stays 6.1 and so reaches a threshold of 6.1.
        column = column.detach().cpu()
        column = (column.float() if column.dtype == torch.bfloat16 else column).numpy()
    if isinstance(column, np.ndarray) and not column.ndim:
        return []
    entries = [np.asarray(each.detach().cpu() if isinstance(each, torch.Tensor) else each) for each in column]
    return [each.reshape(())[()] for each in entries] if all(each.size == 1 for each in entries) else []


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def _describe_features(packed: Packed, symmetric: bool) -> Features:
    def categories(values: np.ndarray | None) -> tuple[int, ...] | None:
        if values is None or values.dtype.kind == "f":
            return None
        return tuple((values.max(axis=0, initial=0) + 1).tolist())

    edge_dim = 0 if packed.edge_kinds is None else packed.edge_kinds.shape[1]
    return Features(packed.x.shape[1], edge_dim, categories(packed.x), categories(packed.edge_kinds), symmetric)


def _digest(graph: Arrays) -> bytes:
    """Equal for graphs with the same numbering of nodes, in whatever order their edges are listed."""
    order = np.lexsort((graph.dst, graph.src))
    parts = [graph.x, *(each[order] for each in graph[1:] if each is not None)]
    return hashlib.sha256(f"{graph.x.shape}".encode() + b"".join(part.tobytes() for part in parts)).digest()
