"""The graphs of a node task, as checked arrays, with what their nodes carry beside features."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ...errors import GraphshiftError
from .. import limits
from .graph_objects import Arrays, Fields, fields_of, own_label, to_array, to_arrays
from .smiles import BadRowError


class NodeGraph(NamedTuple):
    arrays: Arrays
    fields: Fields

    def column(self, name: str) -> np.ndarray | None:
        """The node field of this name, which must hold one value for each node."""
        if name not in self.fields.of_nodes:
            return None
        values = to_array(self.fields.of_nodes[name])
        if values.shape not in ((self.fields.nodes,), (self.fields.nodes, 1)):
            raise BadRowError(
                f"its {self.fields.shown[0].format(name)} must hold one value for each of its {self.fields.nodes:,} "
                f"nodes, but has the shape {values.shape}"
            )
        return values.reshape(-1)


def read_node_graphs(graphs: Sequence[Any]) -> list[NodeGraph]:
    """Their sizes are compared with the limits before any features are read."""
    if not graphs:
        raise GraphshiftError("The input has no graphs.")
    limits.refuse_rows("The input", len(graphs), "graphs")
    fields = for_each(graphs, _fields)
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
    return for_each(fields, lambda each: NodeGraph(to_arrays(each, limit=limits.NODE_TASK), each))


def for_each(graphs: Sequence[Any], read: Callable[[Any], Any]) -> list[Any]:
    """A fault in a graph stops the reading, and names that graph."""
    results = []
    for position, graph in enumerate(graphs):
        try:
            results.append(read(graph))
        except BadRowError as error:
            raise GraphshiftError(f"Can't use graph {position}: {error}.") from None
    return results


def _fields(graph: Any) -> Fields:
    fields = fields_of(graph, limits.NODE_TASK)
    own = {} if (label := own_label(graph)) is None or np.ndim(label) == 0 else {"label": label}
    # PyTorch Geometric doesn't say whose a field is, so with as many edges as nodes it was taken for the edges'.
    either = {
        name: each for name, each in fields.of_edges.items() if len(fields.src) == fields.nodes and "edge" not in name
    }
    of_nodes = {**own, **(either if fields.keys[0] == "x" else {}), **fields.of_nodes}
    if fields.keys[0] not in of_nodes and all(map(_is_annotation, of_nodes)):
        of_nodes[fields.keys[0]] = np.ones((fields.nodes, 1), np.float32)
    return fields._replace(of_nodes=of_nodes)


def _is_annotation(name: str) -> bool:
    return name in ("label", "labels", "y", "env") or name.endswith("_mask")
