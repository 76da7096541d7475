"""Figures of the subgraphs that methods chose, from the few test graphs that run records keep."""

import io
from functools import lru_cache
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.lines import Line2D
from rdkit import Chem, rdBase
from rdkit.Chem.Draw import rdMolDraw2D
from scipy.spatial.distance import pdist, squareform

from ..storage.records import Example, Record, Row
from ..tables import labels
from ..tables.board import Board, Column
from .drawing import Chart, label, legend, method_styles

_MOST_EXAMPLES = 4
_MOST_NODES, _MOST_EDGES = 150, 200
_TRUE, _LEFT_OUT = "#ffd98a", "#a9b0b9"
_ON_GRAPH, _ON_MOLECULE = ("#7fc0ea", "#00467a"), ("#cdeafb", "#45a8e8")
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
            if molecules or any(record.rationale for record in records.values()):
                kinds.add("molecules" if molecules else "motifs")
            charts.append(_draw(board, column, variant, records, molecules))
    for kind, dataset in (("motifs", "tpg"), ("molecules", "molhiv")):
        if kind not in kinds:
            how = f"Run a method that scores edges, as with --methods ciga dlg --datasets {dataset}."
            charts.append(Chart(f"subgraphs-{kind}", f"Chosen subgraphs on {kind}", how))
    return charts


def _edges(example: Example, flags: list[bool] | None = None) -> dict[Edge, float]:
    """The best score of each edge, in order. With `flags`, only the flagged arcs count."""
    scores: dict[Edge, float] = {}
    for arc, (u, v, score) in enumerate(zip(example.src, example.dst, example.scores, strict=True)):
        if u != v and (flags is None or flags[arc]):
            edge = min(u, v), max(u, v)
            scores[edge] = max(score, scores.get(edge, score))
    return dict(sorted(scores.items()))


def _shades(example: Example, ends: tuple[str, str]) -> dict[Edge, tuple[float, ...]]:
    """A colour for each chosen edge, by its score. A soft mask may choose every edge, and still prefer some."""
    chosen = _edges(example, example.chosen)
    low, high = min(chosen.values(), default=0), max(chosen.values(), default=0)
    ramp = LinearSegmentedColormap.from_list("", ends)
    return {edge: ramp((score - low) / (high - low) if high > low else 1.0)[:3] for edge, score in chosen.items()}


def _drawable(record: Record) -> list[Example]:
    small = [example for example in record.examples if example.num_nodes <= _MOST_NODES]
    return [example for example in small if 0 < len(_edges(example)) <= _MOST_EDGES][:_MOST_EXAMPLES]


def _with_examples(board: Board, rows: list[Row], variant: Column) -> dict[Row, Record]:
    """For each row, its lowest seed with examples: never the one that looks best."""
    found: dict[Row, Record] = {}
    for row in rows:
        cell = board.cell(row, variant)
        for (record,) in cell.runs.values():
            if cell.scored and row not in found and _drawable(record):
                found[row] = record
    return found


def _draw(board: Board, column: Column, variant: Column, records: dict[Row, Record], molecules: bool) -> Chart:
    across = max(len(_drawable(record)) for record in records.values())
    figure = Figure(figsize=(max(3.0 * across + 0.4, 6), 2.0 * len(records) + 0.7), layout="constrained")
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
            outcome = "right" if right else f"predicted {example.predicted}"
            title = f"class {example.label}, {outcome}; scores {min(example.scores):.2f} to {max(example.scores):.2f}"
            ax.set_title(title, fontsize=7.5, color="#4a525c" if right else "#b3420a")
    ends = zip(("chosen, lowest score", "chosen, highest score"), _ON_MOLECULE if molecules else _ON_GRAPH, strict=True)
    handles = {name: Line2D([], [], color=colour, linewidth=3) for name, colour in ends}
    if has_rationale:
        handles["true rationale"] = Line2D([], [], color=_TRUE, linewidth=8)
    legend(figure, handles)
    caption = (
        f"A few test graphs of {variant.title} ({labels.provenance(board, variant)}), from each method's first seed. "
        "An edge is marked if either of its arcs was chosen, and shaded by its score within that graph."
    )
    return Chart(f"subgraphs-{column.key}", f"Chosen subgraphs on {variant.title}", caption, figure)


def _draw_graph(ax: Axes, example: Example) -> None:
    edges = tuple(_edges(example))
    places = _layout(example.num_nodes, edges)
    true = _edges(example, example.rationale) if example.rationale else {}
    chosen = _shades(example, _ON_GRAPH)
    for drawn, colours, width in ((true, [_TRUE], 8), (edges, [_LEFT_OUT], 0.8), (chosen, list(chosen.values()), 2.2)):
        segments = [places[list(edge)] for edge in drawn]
        ax.add_collection(LineCollection(segments, colors=colours, linewidths=width, capstyle="round"))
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
    shades = ((molecule.GetBondBetweenAtoms(*edge), colour) for edge, colour in _shades(example, _ON_MOLECULE).items())
    colours = {bond.GetIdx(): colour for bond, colour in shades if bond is not None}
    drawer = rdMolDraw2D.MolDraw2DCairo(520, 330)
    options: Any = drawer.drawOptions()
    options.highlightBondWidthMultiplier = 14
    options.minFontSize = 15
    options.useBWAtomPalette()
    rdMolDraw2D.PrepareAndDrawMolecule(
        drawer, molecule, highlightAtoms=[], highlightBonds=list(colours), highlightBondColors=colours
    )
    drawer.FinishDrawing()
    ax.imshow(imread(io.BytesIO(drawer.GetDrawingText())), interpolation="antialiased")
    return True
