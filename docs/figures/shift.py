"""Draw the README's picture from generated TPG graphs: python docs/figures/shift.py"""

from pathlib import Path

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graphshift.datasets import Split, load

MOTIF, BASE = "#d55e00", "#8a96a3"
BASES = ("tree", "ladder", "wheel")
"""In the order of the classes that they go with in training."""


def graph_at(split: Split, index: int) -> nx.Graph:
    packed = split.packed
    arcs = slice(packed.edge_ptr[index], packed.edge_ptr[index + 1])
    graph = nx.Graph()
    for u, v, motif in zip(packed.src[arcs], packed.dst[arcs], packed.rationale[arcs], strict=True):
        graph.add_edge(int(u), int(v), motif=bool(motif))
    return graph


def parts(graph: nx.Graph) -> tuple[nx.Graph, nx.Graph]:
    """The motif is the last five nodes, and the base is the others."""
    nodes = sorted(graph)
    return graph.subgraph(nodes[-5:]), graph.subgraph(nodes[:-5])


def shapes(graph: nx.Graph) -> tuple[str, str]:
    """The names of the motif and of the base. The random extra edges are too few to change either."""
    motif, base = parts(graph)
    degrees = [degree for _, degree in base.degree]
    kind = "wheel" if max(degrees) >= len(base) - 1 else "tree" if degrees.count(1) > 2 else "ladder"
    return "cycle" if motif.size() == 5 else "crane" if nx.is_bipartite(motif) else "house", kind


def example(split: Split, label: int, wanted: tuple[str, str]) -> nx.Graph:
    """A small graph with this label, motif and base."""
    graphs = (graph_at(split, index) for index in np.flatnonzero(split.labels.numpy() == label)[:200])
    return min((graph for graph in graphs if shapes(graph) == wanted), key=len)


def draw(axes: Axes, graph: nx.Graph) -> None:
    motif, base = parts(graph)
    places = nx.kamada_kawai_layout(base) | nx.kamada_kawai_layout(motif, scale=0.55, center=(1.9, 0))
    nx.draw(
        graph,
        places,
        axes,
        node_size=14,
        node_color=[MOTIF if node in motif else BASE for node in graph],
        edge_color=[MOTIF if in_motif else BASE for *_, in_motif in graph.edges(data="motif")],
        width=[1.8 if in_motif else 0.7 for *_, in_motif in graph.edges(data="motif")],
    )


def main() -> None:
    dataset = load("tpg-0.8-0.9")
    figure = Figure(figsize=(7.2, 2.9), layout="constrained")
    rows = [("Training:\nthe base usually\nfollows the label", dataset.train), ("Test:\nany base", dataset.test)]
    for shift, ((text, split), row) in enumerate(zip(rows, figure.subplots(2, 3), strict=True)):
        for label, (name, axes) in enumerate(zip(dataset.class_names, row, strict=True)):
            base = BASES[(label + shift) % 3]
            draw(axes, example(split, label, (name, base)))
            axes.set_title(f"label: {name}   base: {base}", fontsize=9)
        row[0].text(-0.06, 0.5, text, transform=row[0].transAxes, ha="right", va="center", fontsize=9, weight="bold")
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main()
