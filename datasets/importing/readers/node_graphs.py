"""The graphs of a node task, as checked arrays, with what their nodes carry beside features."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ...errors import GraphshiftError
from .. import limits
from .graph_objects import Arrays, Fields, fields_of, own_labels, to_array, to_arrays
from .smiles import BadRowError

LABEL_NAMES = ("label", "labels", "y")


class NodeGraph(NamedTuple):
    arrays: Arrays
    fields: Fields

    def column(self, name: str) -> np.ndarray | None:
        """The node field of this name, which must hold one value for each node."""
        if name not in self.fields.of_nodes:
            return None
        given = self.fields.of_nodes[name]
        # NumPy would turn a gap among names into the name "nan".
        has_names = isinstance(given, list) and any(isinstance(each, str) for each in given)
        values = np.array(given, object) if has_names else to_array(given)
        if values.shape not in ((self.fields.nodes,), (self.fields.nodes, 1)):
            raise BadRowError(
                f"its {self.fields.shown[0].format(name)} must hold one value for each of its {self.fields.nodes:,} "
                f"nodes, but has the shape {values.shape}; if it holds several, choose one, as in [:, 0]"
            )
        return values.reshape(-1)


def read_node_graphs(graphs: Sequence[Any], label: str | None = None) -> list[NodeGraph]:
    """Their sizes are compared with the limits before any features are read."""
    if not graphs:
        raise GraphshiftError("The input has no graphs.")
    limits.refuse_rows("The input", len(graphs), "graphs")
    fields = for_each(graphs, lambda graph: _fields(graph, label))
    features = (each.of_nodes.get(each.keys[0], ()) for each in fields)
    sizes = {
        "nodes": (sum(each.nodes for each in fields), limits.NODE_TASK.nodes),
        "edges": (sum(len(each.src) for each in fields), limits.NODE_TASK.arcs),
        "feature values": (sum(prod(getattr(x, "shape", (len(x),))) for x in features), limits.NODE_TASK_FEATURES),
    }
    for what, (count, limit) in sizes.items():
        if count > limit:
            raise GraphshiftError(
                f"The graphs have {count:,} {what}, which is over a node task's limit of {limit:,}. Each step reads "
                "them whole, so use a part of them."
            )
    return for_each(fields, lambda each: NodeGraph(_without_loops(to_arrays(each, limit=limits.NODE_TASK)), each))


def for_each(graphs: Sequence[Any], read: Callable[[Any], Any]) -> list[Any]:
    """A fault in a graph stops the reading, and names that graph."""
    results = []
    for position, graph in enumerate(graphs):
        try:
            results.append(read(graph))
        except BadRowError as error:
            raise GraphshiftError(f"Can't use graph {position}: {error}.") from None
    return results


def _without_loops(graph: Arrays) -> Arrays:
    """Every backbone gives a node its own value, so a self-loop would count twice."""
    kept, names = graph.src != graph.dst, ("src", "dst", "edge_feat", "edge_weight")
    return graph._replace(**{name: each[kept] for name in names if (each := getattr(graph, name)) is not None})


def _fields(graph: Any, label: str | None) -> Fields:
    fields = fields_of(graph, limits.NODE_TASK)
    own = {name: values for name, values in own_labels(graph).items() if np.ndim(values)}
    # PyTorch Geometric doesn't say whose a field is, so with as many edges as nodes it was taken for the edges'.
    either = {
        name: each for name, each in fields.of_edges.items() if len(fields.src) == fields.nodes and "edge" not in name
    }
    of_nodes = {**own, **(either if fields.keys[0] == "x" else {}), **fields.of_nodes}
    if fields.keys[0] not in of_nodes and all(is_annotation(name, label) for name in of_nodes):
        of_nodes[fields.keys[0]] = np.ones((fields.nodes, 1), np.float32)
    return fields._replace(of_nodes=of_nodes)


def is_annotation(name: str, label: str | None) -> bool:
    return name in (label, *LABEL_NAMES, "env") or name.endswith("_mask")
