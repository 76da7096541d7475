"""Figures of the subgraphs that methods chose, from the few test graphs that run records keep."""

import io
from functools import lru_cache
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.lines import Line2D
from rdkit import Chem, rdBase
from rdkit.Chem.Draw import rdMolDraw2D
from scipy.spatial.distance import pdist, squareform

from ..records import Example, Record, Row
from ..tables import labels
from ..tables.board import Board, Column
from .drawing import BLUE, Chart, label, legend, method_styles

_MOST_EXAMPLES = 4
_MOST_NODES, _MOST_EDGES = 150, 200
_TRUE, _ON_MOLECULE, _LEFT_OUT = "#ffd98a", "#a3d8f8", "#a9b0b9"
Edge = tuple[int, int]


def subgraphs(board: Board) -> list[Chart]:
    """A chart for each column whose records keep examples, on the variant where most methods have them."""
    rows = list(method_styles(board))
    charts, kinds = [], set()
    for column in board.columns:
        # Reversed, so that a tie goes to the last variant: on motifs, the one with the strongest bias.
        variants = {variant: _with_examples(board, rows, variant) for variant in reversed(board.variants(column))}
        variant = max(variants, key=lambda variant: len(variants[variant]))
        if records := variants[variant]:
            molecules = any(example.smiles for record in records.values() for example in record.examples)
            kinds.add("molecules" if molecules else "motifs")
            charts.append(_draw(board, column, variant, records, molecules))
    for kind, dataset in (("motifs", "tpg"), ("molecules", "molhiv")):
        if kind not in kinds:
            how = f"Run a method that scores edges, as with --methods ciga dlg --datasets {dataset}."
            charts.append(Chart(f"subgraphs-{kind}", f"Chosen subgraphs on {kind}", how))
    return charts


def chosen_edges(example: Example, flags: list[bool] | None = None) -> set[Edge]:
    """The edges with at least one arc flagged, by default as chosen."""
    arcs = zip(example.src, example.dst, example.chosen if flags is None else flags, strict=True)
    return {(min(u, v), max(u, v)) for u, v, flag in arcs if flag and u != v}


def _edges(example: Example) -> set[Edge]:
    return chosen_edges(example, [True] * len(example.src))


def _drawable(record: Record) -> list[Example]:
    small = [example for example in record.examples if example.num_nodes <= _MOST_NODES]
    return [example for example in small if 0 < len(_edges(example)) <= _MOST_EDGES][:_MOST_EXAMPLES]


def _with_examples(board: Board, rows: list[Row], variant: Column) -> dict[Row, Record]:
    """For each row, its lowest seed with examples: never the one that looks best."""
    found: dict[Row, Record] = {}
    for row in rows:
        cell = board.cell(row, variant)
        for (record,) in cell.runs.values():
            if cell.comparable and row not in found and _drawable(record):
                found[row] = record
    return found


def _draw(board: Board, column: Column, variant: Column, records: dict[Row, Record], molecules: bool) -> Chart:
    across = max(len(_drawable(record)) for record in records.values())
    figure = Figure(figsize=(max(2.6 * across + 0.4, 6), 1.85 * len(records) + 0.7), layout="constrained")
    has_rationale = False
    for axes, (row, record) in zip(figure.subplots(len(records), across, squeeze=False), records.items(), strict=True):
        for ax in axes:
            ax.set(xticks=[], yticks=[], frame_on=False)
        axes[0].set_ylabel(label(board.names[row], 20), fontweight="bold")
        for ax, example in zip(axes, _drawable(record), strict=False):
            has_rationale |= bool(example.rationale) and not molecules
            if not (example.smiles and _draw_molecule(ax, example)):
                _draw_graph(ax, example)
            right = example.label == example.predicted
            outcome = "predicted right" if right else f"predicted {example.predicted}"
            ax.set_title(f"class {example.label}, {outcome}", fontsize=8, color="#4a525c" if right else "#b3420a")
    handles = {"chosen by the method": Line2D([], [], color=_ON_MOLECULE if molecules else BLUE, linewidth=3)}
    if has_rationale:
        handles["true rationale"] = Line2D([], [], color=_TRUE, linewidth=8)
    legend(figure, handles)
    caption = (
        f"A few test graphs of {variant.title} ({labels.provenance(board, variant)}), from each method's first seed. "
        "An edge is marked if either of its arcs was chosen. They illustrate, and measure nothing."
    )
    return Chart(f"subgraphs-{column.key}", f"Chosen subgraphs on {variant.title}", caption, figure)


def _draw_graph(ax: Axes, example: Example) -> None:
    edges = tuple(sorted(_edges(example)))
    places = _layout(example.num_nodes, edges)
    true = chosen_edges(example, example.rationale) if example.rationale else set()
    for drawn, colour, width in ((true, _TRUE, 8), (edges, _LEFT_OUT, 0.8), (chosen_edges(example), BLUE, 2.2)):
        segments = [places[list(edge)] for edge in sorted(drawn)]
        ax.add_collection(LineCollection(segments, colors=colour, linewidths=width, capstyle="round"))
    ax.scatter(places[:, 0], places[:, 1], s=7, color="#39414b", zorder=3, linewidths=0)
    ax.margins(0.08)


@lru_cache(maxsize=64)
def _layout(num_nodes: int, edges: tuple[Edge, ...]) -> Any:
    """Nodes x 2, the same for every method, with the graph's long axis lying flat."""
    graph = nx.empty_graph(num_nodes)
    graph.add_edges_from(edges)
    # Loose pieces are kept a few steps from the rest.
    hops = np.nan_to_num(nx.floyd_warshall_numpy(graph), posinf=4.0)
    distances = {node: dict(enumerate(row)) for node, row in enumerate(hops)}

    def attempt(seed: int) -> Any:
        by_node = nx.kamada_kawai_layout(graph, distances, nx.spring_layout(graph, seed=seed))
        return np.array([by_node[node] for node in range(num_nodes)])

    def fit(places: Any) -> float:
        stretch = pdist(places) / squareform(hops)
        return stretch.sum() / (np.linalg.norm(stretch) or 1)

    # A single start often leaves the motif twisted over itself.
    places = max(map(attempt, range(6)), key=fit)
    return places @ np.linalg.svd(places - places.mean(axis=0))[2].T


def _draw_molecule(ax: Axes, example: Example) -> bool:
    """False, with nothing drawn, if RDKit doesn't read the same atoms from the SMILES string as the graph has."""
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(example.smiles)
    if molecule is None or molecule.GetNumAtoms() != example.num_nodes:
        return False
    found = (molecule.GetBondBetweenAtoms(u, v) for u, v in sorted(chosen_edges(example)))
    bonds = [bond.GetIdx() for bond in found if bond is not None]
    drawer = rdMolDraw2D.MolDraw2DCairo(520, 330)
    options: Any = drawer.drawOptions()
    options.highlightBondWidthMultiplier = 14
    options.minFontSize = 15
    colours = dict.fromkeys(bonds, to_rgb(_ON_MOLECULE))
    rdMolDraw2D.PrepareAndDrawMolecule(
        drawer, molecule, highlightAtoms=[], highlightBonds=bonds, highlightBondColors=colours
    )
    drawer.FinishDrawing()
    ax.imshow(imread(io.BytesIO(drawer.GetDrawingText())), interpolation="antialiased")
    return True
