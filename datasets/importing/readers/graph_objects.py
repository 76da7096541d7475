"""One graph of DGL, PyTorch Geometric or NetworkX as checked arrays."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import torch

from ...core.dgl_import import dgl
from ...errors import unknown_name
from .. import limits
from .smiles import BadRowError

_LABEL_KEYS = ("y", "label")


class Arrays(NamedTuple):
    """One graph. Integer features are categories, and floating-point ones are values."""

    x: np.ndarray
    src: np.ndarray
    dst: np.ndarray
    edge_feat: np.ndarray | None
    edge_weight: np.ndarray | None
    rationale: np.ndarray | None = None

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


class Fields(NamedTuple):
    """A graph with its fields under its library's names, not yet checked."""

    nodes: int
    src: Any
    dst: Any
    of_nodes: Mapping[str, Any]
    of_edges: Mapping[str, Any]
    keys: tuple[str, str, str] = ("feat", "feat", "weight")
    """The names of the nodes' features, the edges' features and the edges' weights."""
    shown: tuple[str, str] = ("node attribute '{}'", "edge attribute '{}'")
    """How a message names a field of the nodes, and one of the edges."""

    def unused(self, rationale: str | None) -> list[str]:
        nodes = [self.shown[0].format(key) for key in self.of_nodes if key != self.keys[0]]
        return nodes + [self.shown[1].format(key) for key in self.of_edges if key not in (*self.keys[1:], rationale)]


def is_graph(value: Any) -> bool:
    return isinstance(value, dgl.DGLGraph | nx.Graph | Fields) or _is_pyg(value)


def _is_pyg(value: Any) -> bool:
    """Told by name, since PyTorch Geometric needn't be installed."""
    return any(cls.__module__ == "torch_geometric.data.data" for cls in type(value).__mro__)


def as_list(graphs: Iterable[Any]) -> list[Any]:
    """The graphs of a list, a dataset or a batch. One graph or molecule gives a list of one."""
    if isinstance(graphs, dgl.DGLGraph):
        return dgl.unbatch(graphs)
    if _is_pyg(graphs) and hasattr(graphs, "to_data_list"):
        return graphs.to_data_list()
    if isinstance(graphs, dgl.data.DGLDataset):  # It needn't raise IndexError at its end.
        return [graphs[at] for at in range(len(graphs))]
    return [graphs] if is_graph(graphs) or not np.iterable(graphs) else list(graphs)


def own_label(graph: Any) -> Any:
    """The label that a graph of PyTorch Geometric or NetworkX carries, or None."""
    return next(iter(own_labels(graph).values()), None)


def own_labels(graph: Any) -> dict[str, Any]:
    held = graph.graph if isinstance(graph, nx.Graph) else graph.to_dict() if _is_pyg(graph) else {}
    return {key: held[key] for key in _LABEL_KEYS if key in held}


def fields_of(graph: Any, limit: limits.Size | None = None) -> Fields:
    if isinstance(graph, dgl.DGLGraph):
        return _from_dgl(graph, limit)
    if isinstance(graph, nx.Graph):
        return _from_networkx(graph, limit)
    if _is_pyg(graph):
        return _from_pyg(graph)
    if isinstance(graph, Fields):
        return graph
    raise BadRowError(f"it is a {type(graph).__name__}, not a DGLGraph, a PyTorch Geometric Data or a NetworkX graph")


def _from_dgl(graph: Any, limit: limits.Size | None) -> Fields:
    if not graph.is_homogeneous:
        raise BadRowError("it has several types of node or edge; convert it with dgl.to_homogeneous")
    if graph.batch_size > 1:
        raise BadRowError(f"it is a batch of {graph.batch_size} graphs; split it with dgl.unbatch")
    _check_size(graph.num_nodes(), graph.num_edges(), limit)
    nodes, edges = ({key: data[key] for key in data if not key.startswith("_")} for data in (graph.ndata, graph.edata))
    src, dst = graph.edges(order="eid")
    return Fields(graph.num_nodes(), src, dst, nodes, edges, shown=("ndata['{}']", "edata['{}']"))


def _from_pyg(graph: Any) -> Fields:
    if hasattr(graph, "node_types"):
        raise BadRowError("it has several types of node or edge; convert it with to_homogeneous()")
    if hasattr(graph, "to_data_list"):
        raise BadRowError("it is a batch of graphs; split it with to_data_list()")
    held = graph.to_dict()
    if "edge_index" not in held and not held.keys().isdisjoint(("adj", "adj_t", "face", "pos")):
        raise BadRowError("it has no edge_index")
    ends = to_array(held.pop("edge_index", np.zeros((2, 0), int)))
    if ends.ndim != 2 or len(ends) != 2 or (ends.size and ends.dtype.kind != "i"):
        raise BadRowError(f"its edge_index must be integers of shape 2 x edges, not {ends.dtype} of {ends.shape}")
    count = graph.num_nodes or 0
    sizes = {key: len(each) for key, each in held.items() if getattr(each, "ndim", 0) and key not in _LABEL_KEYS}
    edges = {key: held[key] for key, size in sizes.items() if key != "x" and ("edge" in key or size == ends.shape[1])}
    nodes = {key: held[key] for key, size in sizes.items() if key == "x" or (key not in edges and size == count > 1)}
    return Fields(count, ends[0], ends[1], nodes, edges, ("x", "edge_attr", "edge_weight"), ("'{}'", "'{}'"))


def _from_networkx(graph: nx.Graph, limit: limits.Size | None) -> Fields:
    """Nodes are numbered in the graph's own order. An undirected edge becomes two arcs."""
    _check_size(len(graph), graph.number_of_edges(), limit)
    number = {node: position for position, node in enumerate(graph)}
    arcs = []
    for first, second, data in graph.edges(data=True):
        arcs.append((number[first], number[second], data))
        if not graph.is_directed() and first != second:
            arcs.append((number[second], number[first], data))
    nodes, edges = _by_key([data for _, data in graph.nodes(data=True)]), _by_key([arc[2] for arc in arcs])
    return Fields(len(graph), [arc[0] for arc in arcs], [arc[1] for arc in arcs], nodes, edges)


def _by_key(attributes: list[dict[Any, Any]]) -> dict[str, list[Any]]:
    keys = dict.fromkeys(key for each in attributes for key in each)
    return {str(key): [each.get(key) for each in attributes] for key in keys}


def to_arrays(graph: Fields, rationale: str | None = None, limit: limits.Size | None = None) -> Arrays:
    """`rationale` names the field that marks the edges of the true rationale."""
    src, dst = (to_array(ends).astype(np.int64) for ends in (graph.src, graph.dst))
    _check_size(graph.nodes, len(src), limit)
    if len(src) and (min(src.min(), dst.min()) < 0 or max(src.max(), dst.max()) >= graph.nodes):
        raise BadRowError("it has an edge to a node that it doesn't have")
    key, name = graph.keys[0], graph.shown[0].format(graph.keys[0])
    if graph.of_nodes and key not in graph.of_nodes:
        # Not guessed, since a field of another name may well give the label away.
        raise BadRowError(f"it has no {name}, only {list(graph.of_nodes)}; store its node features under that name")
    x = _features(graph.of_nodes[key], graph.nodes, name) if graph.of_nodes else np.ones((graph.nodes, 1), np.float32)
    edge_feat, key = None, graph.keys[1]
    if key in graph.of_edges:
        edge_feat = _features(graph.of_edges[key], len(src), graph.shown[1].format(key))
    weight = _per_edge(graph, graph.keys[2])
    # `Graphs.dgl` shows weights under both names, so graphs that came from there have no features of their own.
    if edge_feat is not None and weight is not None and np.array_equal(edge_feat, weight[:, None]):
        edge_feat = None
    return Arrays(x, src, dst, edge_feat, weight, None if rationale is None else _rationale(graph, rationale))


def _check_size(nodes: int, arcs: int, limit: limits.Size | None) -> None:
    limit = limit or limits.GRAPH
    if not nodes:
        raise BadRowError("it has no nodes")
    if nodes > limit.nodes or arcs > limit.arcs:
        raise BadRowError(f"it is over the limit of {limit.nodes:,} nodes and {limit.arcs:,} edges")


def _rationale(graph: Fields, key: str) -> np.ndarray:
    if not len(graph.src):
        return np.zeros(0, bool)
    if isinstance(given := graph.of_edges.get(key), list):  # In NetworkX, people mark only the edges that belong.
        graph = graph._replace(of_edges={key: [each or 0 for each in given]})
    if (marks := _per_edge(graph, key)) is None:
        raise BadRowError(str(unknown_name("edge field for the rationale", key, graph.of_edges)).rstrip("."))
    if not np.isin(marks, (0, 1)).all():
        raise BadRowError(f"its {graph.shown[1].format(key)} must be 0 or 1 for each edge")
    return marks.astype(bool)


def _per_edge(graph: Fields, key: str) -> np.ndarray | None:
    if key not in graph.of_edges:
        return None
    name = graph.shown[1].format(key)
    values = _features(graph.of_edges[key], len(graph.src), name, measured=True)
    if values.shape[1] != 1:
        raise BadRowError(f"its {name} must be one number per edge")
    return values[:, 0]


def to_array(values: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu().to_dense()
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    if isinstance(values, list) and values and isinstance(values[0], torch.Tensor):
        return np.array([to_array(each) for each in values])
    return np.asarray(values)


def _features(given: Any, count: int, name: str, measured: bool = False) -> np.ndarray:
    try:
        values = to_array(given)
    except ValueError:
        values = np.array(None)
    if values.dtype.kind not in "biuf":
        raise BadRowError(f"its {name} must be the same count of numbers everywhere, with none missing")
    if len(values) != count:
        raise BadRowError(f"its {name} has {len(values):,} rows, not {count:,}")
    values = values.reshape(count, int(np.prod(values.shape[1:])))
    if not values.shape[1]:
        raise BadRowError(f"its {name} has no columns")
    if not np.isfinite(values).all():
        raise BadRowError(f"its {name} holds NaN or infinity")
    if measured or values.dtype.kind in "bf":
        if (largest := float(np.abs(values).max(initial=0))) > limits.MAGNITUDE:
            raise BadRowError(
                f"its {name} reaches {largest:.3g}, and training overflows above {limits.MAGNITUDE:g}; rescale it, or "
                "replace the value if it stands for a gap"
            )
        return values.astype(np.float32, copy=False)
    if values.size and not 0 <= values.min() <= values.max() < limits.CATEGORIES:
        raise BadRowError(
            f"its {name} holds integers, which are read as categories from 0 to {limits.CATEGORIES - 1:,}, but they "
            f"run from {values.min()} to {values.max()}; convert measured values to floats"
        )
    return values.astype(np.int64, copy=False)
