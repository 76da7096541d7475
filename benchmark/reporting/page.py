"""Put the tables and figures of a results folder on one page."""

import base64
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...datasets.cache.locations import expanded
from ..storage.records import Record, Row, digest, setting_text
from ..storage.states import Slot
from ..tables import labels
from ..tables.board import Board, Column
from ..tables.layout import Table
from ..tables.output import all_tables, replace_files, write_tables
from ..tables.significance import WITHIN
from ..tables.view import Names, listed, read_boards
from ..text import counted
from . import comparisons, controls, curves, glossary, summary
from .drawing import Chart, encode, house_style, method_styles
from .subgraphs import subgraphs

_LIST = ".written"
"""In figures/: the files of the last call, so that the next can remove those, and none of the user's own."""


@dataclass(frozen=True)
class Picture:
    chart: Chart
    stem: str = ""
    png: str = ""
    """In base 64. Empty if the chart was left out."""
    width: int = 0


@dataclass(frozen=True)
class Section:
    """One protocol's part of the page."""

    id: str
    board: Board
    tables: dict[str, Table]
    pictures: dict[str, list[Picture]]

    @cached_property
    def runs(self) -> dict[str, list[Slot]]:
        """The seeds of each row on each dataset, by their id on the page."""
        board = self.board
        variants = [variant for column in board.columns for variant in board.variants(column)]
        found = {self._id(row, v.key): board.cell(row, v).slots for row in board.rows for v in variants}
        return {key: slots for key, slots in found.items() if slots}

    def runs_of(self, row: Row | None, column: Column | None) -> str:
        """The ids of the runs behind an entry."""
        ids = [self._id(row, dataset) for dataset in column.datasets] if row and column else []
        return " ".join(key for key in ids if key in self.runs)

    @property
    def rows_drawn(self) -> int:
        return len(method_styles(self.board))

    def _id(self, row: Row, dataset: str) -> str:
        return f"{self.id}-{self.board.rows.index(row)}-{self.board.datasets.index(dataset)}"


def report(out: str | Path, *, methods: Names = None, datasets: Names = None) -> Path:
    """Write report.html into the results folder `out`, and return its path.

    Its figures also go to figures/ as PNG and PDF, and the tables' files are brought up to date. With `methods` or
    `datasets`, the page and its figures go to a folder of their own under views/, and no other file changes.
    """
    out = results = expanded(out)
    boards = read_boards(out, methods, datasets)
    tables = [all_tables(board) for board in boards]
    if boards[0].chosen:
        names = [*listed(methods), *listed(datasets)]
        out = out / "views" / f"{_slug('-'.join(names), 60)}-{digest(names)[:6]}".lstrip("-")
    else:
        write_tables(out, boards, tables)
    figures: dict[str, bytes] = {}
    sections = []
    for number, (board, by_name) in enumerate(zip(boards, tables, strict=True)):
        prefix = f"{board.protocol}-" if len(boards) > 1 else ""
        with house_style():
            pictures = {
                topic: [_picture(c, board, prefix, figures) for c in cs] for topic, cs in _charts(board).items()
            }
        sections.append(Section(f"p{number}", board, by_name, pictures))

    page, folder = out / summary.PAGE, out / "figures"
    earlier = (folder / _LIST).read_text("ascii", "replace").split() if (folder / _LIST).is_file() else []
    contents: dict[Path, bytes | None] = {folder / n: None for n in earlier if re.fullmatch(r"[\w-]+\.(png|pdf)", n)}
    contents |= {folder / name: content for name, content in figures.items()}
    contents[folder / _LIST] = "".join(f"{name}\n" for name in figures).encode()
    contents[page] = _render(sections, summary.read_about(results), summary.neighbours(results, out)).encode(
        errors="replace"
    )
    replace_files(contents)
    return page


def _charts(board: Board) -> dict[str, list[Chart]]:
    return {
        "versus": [comparisons.differences(board)],
        "published": [comparisons.against_published(board)],
        "bias": [comparisons.bias(board)],
        "sweeps": curves.sweeps(board),
        "training": [curves.learning(board), comparisons.cost(board)],
        "subgraphs": subgraphs(board),
    }


def _picture(chart: Chart, board: Board, prefix: str, figures: dict[str, bytes]) -> Picture:
    """Adds the chart's files to `figures`, under a name that is safe on any file system and not yet taken."""
    if chart.figure is None:
        return Picture(chart)
    stem = _slug(prefix + chart.name, 80)
    if f"{stem}.png" in figures:
        stem += f"-{len(figures) // 2}"
    footnote = [f"{chart.title}, protocol {board.protocol}.", labels.conditions(board), chart.footnote]
    encoded = encode(chart.figure, " ".join(filter(None, footnote)))
    figures |= {f"{stem}.{suffix}": content for suffix, content in encoded.items()}
    return Picture(chart, stem, base64.b64encode(encoded["png"]).decode(), round(chart.figure.get_figwidth() * 104))


def _slug(text: str, most: int) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", text.lower())[:most].strip("-")


def _render(sections: list[Section], about: summary.About, neighbours: dict[str, str]) -> str:
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"sparkline": _sparkline, "settings": _settings, "points": _points}
    environment.tests["with_network"] = _with_network
    environment.globals |= {"controls": controls, "glossary": glossary, "labels": labels, "summary": summary}
    environment.globals |= {"counted": counted, "WITHIN": WITHIN}
    return environment.get_template("report.html.jinja").render(sections=sections, about=about, neighbours=neighbours)


def _with_network(record: Record) -> bool:
    """Every recipe has the protocol's networks and schedule, but a forest, or a plug-in like it, trains no weights."""
    return record.parameters != 0 and record.recipe.method != "forest"


def _points(score: float | None) -> str:
    return "" if score is None else f"{score:.2f}"


def _settings(values: dict[str, Any]) -> str:
    flat = {name: f"({_settings(value)})" if isinstance(value, dict) else value for name, value in values.items()}
    return ", ".join(setting_text(name, flat[name]) for name in sorted(flat)) or "none"


def _sparkline(record: Record) -> str:
    """The points of a run's validation curve, thinned to fit a box of 100 by 20."""
    curve = record.curves.get("val", [])
    if len(curve) < 2:
        return ""
    low, span = min(curve), (max(curve) - min(curve)) or 1
    kept = [*range(0, len(curve) - 1, -(-len(curve) // 50)), len(curve) - 1]
    return " ".join(f"{100 * i / (len(curve) - 1):.0f},{19 - 18 * (curve[i] - low) / span:.0f}" for i in kept)
