"""What the report's figures share: their look, their panels and how they are saved."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from ...methods.catalog import BUILT_IN
from ..storage.records import Row
from ..tables import labels
from ..tables.board import Board, Column
from ..text import counted, printable_line

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#00835f", "#7b8490"
COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#7a4fc0", ORANGE, "#8c6d31", "#9aa800", "#a3123a", GREY)
MARKERS = "s^vDP<X>ph*o"
MOST_METHODS = 20
_DPI = 130
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a929c",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#eceef1",
    "xtick.color": "#4a525c",
    "ytick.color": "#4a525c",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 5,
    "pdf.fonttype": 42,
    # Dollar signs in a user's names are text.
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Chart:
    """A figure of the report. Without a `figure` the records lack its data, and `caption` says how to get them."""

    name: str
    title: str
    caption: str
    figure: Figure | None = None
    footnote: str = ""
    """What the figure must say even outside the report."""


@contextmanager
def house_style() -> Iterator[None]:
    """The same look whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def panels(number: int, across: int, width: float, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """`number` panels of about `width` by `height` inches, in even lines of at most `across`."""
    down = -(-number // across)
    across = -(-number // down)
    figure = Figure(figsize=(max(across * width + 0.8, 6), down * height + 0.6), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for unused in axes[number:]:
        unused.remove()
    return figure, axes[:number]


def legend(figure: Figure, handles: dict[str, Any]) -> None:
    longest = max(map(len, handles))
    across = max(1, min(len(handles), int(figure.get_figwidth() / (0.55 + 0.07 * longest))))
    lines = -(-len(handles) // across)
    figure.set_figheight(figure.get_figheight() + 0.2 * (lines - 1))
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=-(-len(handles) // lines))


def label(text: str, most: int = 44) -> str:
    """A user's name, cut in the middle if it would crowd out the plot."""
    text = printable_line(text)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def panel_title(board: Board, column: Column, rows: Iterable[Row]) -> str:
    """With the seed counts of the rows that are drawn."""
    title, data = labels.column_title(column), labels.provenance(board, column)
    seeds = sorted({len(board.cell(row, column).runs) for row in rows} - {0}) or [0]
    details = [f"{seeds[0]} to " * (len(seeds) > 1) + counted(seeds[-1], "seed")]
    if data != "official" and data not in title:
        details.append(data)
    return f"{label(title, 28)}\n{label(', '.join(details), 30)}"


def score_label(board: Board, column: Column, split: str = "Test") -> str:
    return f"{split} {labels.metric_name(board, column)}{labels.unit(board, [column])}"


def line_style(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def method_styles(board: Board) -> dict[Row, dict[str, Any]]:
    """The rows to draw, each with the colour and marker that it keeps in every figure.

    If there are too many, each method is drawn by its fullest row.
    """
    rows: dict[str, list[Row]] = {}
    for row in board.rows:
        rows.setdefault(row.method, []).append(row)
    variants = [variant for column in board.columns for variant in board.variants(column)]
    fullest = [max(own, key=lambda row: sum(board.cell(row, v).scored for v in variants)) for own in rows.values()]
    # A built-in method looks the same in every report. ERM comes first, and is black.
    places = {method: i for i, method in enumerate(BUILT_IN, start=-1)}
    fixed = {row: places[row.method] for row in fullest if row.method in places}
    free = (i for i in count() if i not in fixed.values())
    styles = {}
    for row in board.rows if len(board.rows) <= MOST_METHODS else fullest[:MOST_METHODS]:
        style = line_style(fixed[row] if row in fixed else next(free))
        if row not in fullest:
            style["markerfacecolor"] = "white"
        styles[row] = style | {"color": "black"} if row.method == "erm" else style
    return styles


def encode(figure: Figure, footnote: str) -> dict[str, bytes]:
    """The figure as PNG and PDF, with no date in either. The footnote travels with it, out of the report."""
    lines = textwrap.wrap(printable_line(footnote), int(figure.get_figwidth() * 17))
    figure.supxlabel("\n".join(lines), x=0.005, ha="left", fontsize=7, color=GREY)
    raster, vector, png = io.BytesIO(), io.BytesIO(), io.BytesIO()
    figure.savefig(raster, format="png", dpi=_DPI, pil_kwargs={"compress_level": 0})
    figure.set_layout_engine("none")  # Laying out is most of the work, and once is enough.
    figure.savefig(vector, format="pdf", dpi=_DPI, metadata=dict.fromkeys(["CreationDate", "Creator", "Producer"]))
    # Charts have few colours, and a palette makes the page a third of the size.
    Image.open(raster).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(png, "png", dpi=(_DPI, _DPI))
    return {"png": png.getvalue(), "pdf": vector.getvalue()}
