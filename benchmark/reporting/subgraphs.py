"""Figures of the subgraphs that methods chose, from the few test graphs that run records keep."""

import io
from functools import lru_cache
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.lines import Line2D
from rdkit import Chem, rdBase
from rdkit.Chem.Draw import rdMolDraw2D
from scipy.spatial.distance import pdist, squareform

from ..storage.records import Example, Record, Row
from ..tables import labels
from ..tables.board import Board, Column
from . import glossary
from .drawing import MOST_METHODS, Chart, label, legend

_MOST_EXAMPLES = 4
_MOST_NODES, _MOST_EDGES = 150, 200
_TRUE, _LEFT_OUT = "#ffd98a", "#a9b0b9"
_ON_GRAPH, _ON_MOLECULE = ("#7fc0ea", "#00467a"), ("#cdeafb", "#45a8e8")
Edge = tuple[int, int]


def subgraphs(board: Board) -> list[Chart]:
    """A chart for each column whose records keep examples, on the variant where most methods have them."""
    charts, kinds = [], set()
    for column in board.columns:
        # Reversed, so that a tie goes to the last variant: on motifs, the one with the strongest bias.
        variants = {variant: _with_examples(board, variant) for variant in reversed(board.variants(column))}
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


def _scale(record: Record) -> Normalize:
    """From 0 to 1, or wider if the scores are. A narrower one would make nearly equal scores look different."""
    scores = [0, 1, *(score for example in record.examples for score in example.scores)]
    return Normalize(min(scores), max(scores))


def _shades(example: Example, scale: Normalize, ends: tuple[str, str]) -> dict[Edge, tuple[float, ...]]:
    """A colour for each chosen edge, by its score. A soft mask may choose every edge, and still prefer some."""
    ramp = LinearSegmentedColormap.from_list("", ends)
    return {edge: ramp(float(scale(score)))[:3] for edge, score in _edges(example, example.chosen).items()}


def _drawable(record: Record) -> list[Example]:
    small = [example for example in record.examples if example.num_nodes <= _MOST_NODES]
    return [example for example in small if 0 < len(_edges(example)) <= _MOST_EDGES][:_MOST_EXAMPLES]


def _with_examples(board: Board, variant: Column) -> dict[Row, Record]:
    """For each method, its first row's lowest seed with examples: never the one that looks best."""
    found: dict[str, Record] = {}
    for row in board.rows:
        for record in filter(_drawable, board.cell(row, variant).records):
            found.setdefault(row.method, record)
    return {record.row: record for record in list(found.values())[:MOST_METHODS]}


def _draw(board: Board, column: Column, variant: Column, records: dict[Row, Record], molecules: bool) -> Chart:
    name, title = f"subgraphs-{column.key}", f"Chosen subgraphs on {variant.title}"
    if lack := glossary.of_family("texts", variant):
        records = {row: record for row, record in records.items() if record.examples[0].words}
        if not records:
            return Chart(name, title, lack)
    across = max(len(_drawable(record)) for record in records.values())
    figure = Figure(figsize=(max(3.0 * across + 0.4, 6), 2.0 * len(records) + 0.7), layout="constrained")
    has_rationale = False
    for axes, (row, record) in zip(figure.subplots(len(records), across, squeeze=False), records.items(), strict=True):
        for ax in axes:
            ax.set(xticks=[], yticks=[], frame_on=False)
        axes[0].set_ylabel(label(board.names[row], 20), fontweight="bold")
        scale = _scale(record)
        for ax, example in zip(axes, _drawable(record), strict=False):
            has_rationale |= bool(example.rationale) and not molecules
            if not (example.smiles and _draw_molecule(ax, example, scale)):
                _draw_graph(ax, example, scale)
            right = example.label == example.predicted
            outcome = "right" if right else f"predicted {example.predicted}"
            scores = " to ".join(dict.fromkeys(f"{end(example.scores):.2f}" for end in (min, max)))
            text = "" if example.label is None else f"class {example.label}, {outcome}; "
            text += f"{'scores' if ' ' in scores else 'every score is'} {scores}"
            ax.set_title(text, fontsize=7.5, color="#4a525c" if right else "#b3420a")
    ends = zip(("chosen, low score", "chosen, high score"), _ON_MOLECULE if molecules else _ON_GRAPH, strict=True)
    handles = {text: Line2D([], [], color=colour, linewidth=3) for text, colour in ends}
    if has_rationale:
        handles["true rationale"] = Line2D([], [], color=_TRUE, linewidth=8)
    legend(figure, handles)
    caption = (
        f"A few test graphs of {variant.title} ({labels.provenance(board, variant)}), from each method's first seed. "
        "An edge is marked if either of its directions was chosen, and shaded by its score. The shades run from 0 "
        "to 1, or over all of a method's scores if some are outside that range."
    )
    return Chart(name, title, caption, figure, glossary.of_family("examples", variant))


def _draw_graph(ax: Axes, example: Example, scale: Normalize) -> None:
    edges = tuple(_edges(example))
    places = _layout(example.num_nodes, edges) if example.words is None else _write(ax, example.words)
    true = _edges(example, example.rationale) if example.rationale else {}
    chosen = _shades(example, scale, _ON_GRAPH)
    for drawn, colours, width in ((true, [_TRUE], 8), (edges, [_LEFT_OUT], 0.8), (chosen, list(chosen.values()), 2.2)):
        segments = [places[list(edge)] if example.words is None else _arch(*edge) for edge in drawn]
        ax.add_collection(LineCollection(segments, colors=colours, linewidths=width, capstyle="round"))
    ax.scatter(places[:, 0], places[:, 1], s=7, color="#39414b", zorder=3, linewidths=0)
    ax.margins(0.08)


def _write(ax: Axes, words: list[str]) -> np.ndarray:
    """Write a text from left to right, and return its words' places."""
    slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if len(words) > 4 else {"ha": "center"}
    for position, word in enumerate(words):
        ax.annotate(label(word, 16), (position, 0), (0, -5), textcoords="offset points", va="top", size=8, **slant)
    ax.update_datalim([(-0.3, -0.15 * len(words)), (len(words) - 0.7, 0.5 * len(words))])
    return np.column_stack([np.arange(len(words)), np.zeros(len(words))])


def _arch(left: int, right: int) -> np.ndarray:
    angles, radius = np.linspace(0, np.pi, 24), (right - left) / 2
    return np.column_stack([left + radius * (1 - np.cos(angles)), radius * np.sin(angles)])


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


def _draw_molecule(ax: Axes, example: Example, scale: Normalize) -> bool:
    """False, with nothing drawn, if RDKit doesn't read the same atoms from the SMILES string as the graph has."""
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(example.smiles)
    if molecule is None or molecule.GetNumAtoms() != example.num_nodes:
        return False
    shades = _shades(example, scale, _ON_MOLECULE)
    colours = {bond.GetIdx(): shades[edge] for edge in shades if (bond := molecule.GetBondBetweenAtoms(*edge))}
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
