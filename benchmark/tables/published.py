"""Measured scores beside published ones. This is the only table in which a published number appears."""

import csv
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from ...datasets.catalog import FAMILIES, FAMILY_OF
from ..protocols.loader import load_protocol
from ..storage.records import Row, Value
from ..text import counted, in_a_list
from . import labels
from .board import Board, Column, spread
from .layout import Entry, Line, Table
from .leaderboard import rows_in, score_text
from .scale import PERCENT

_TABLE_I = "DLG Table I"
_METHODS = {"V-REx": "vrex", "CIGAv1": "ciga", "Group DRO": "groupdro"}
_GOOD = "GOOD's leaderboard"
_VARIANT_SOURCES = {"tpg": "GALA preprint Table 2", "ec50": "GALA preprint Table 3", "spmotif": "DIR Table 1"}
_VARIANT_SOURCES |= {"good-motif": _GOOD, "good-hiv": _GOOD}
_FULL_SIZE = ("paper", "laptop")
_DIRS_CODE = (
    "the baselines' figures come from DIR's code, which takes one optimiser step per epoch and reports the last"
)
_OTHER_PROTOCOLS = {
    "spmotif": f"{_DIRS_CODE}, and CIGA's released experiments use another generator and backbone",
    "mnist-75sp": _DIRS_CODE,
}


@dataclass(frozen=True)
class Published:
    mean: float
    std: float


class Likeness(NamedTuple):
    """How far a column's scores can be compared with published ones."""

    level: str
    reason: str


def likeness(board: Board, column: Column) -> Likeness:
    family = FAMILY_OF[column.datasets[0]]
    if family.name in _OTHER_PROTOCOLS:
        return Likeness("not comparable", _OTHER_PROTOCOLS[family.name])
    rows = [row for row in rows_in(board, [column]) if not row.settings]
    schedules = [record.recipe.schedule for row in rows for record in board.cell(row, column).records]
    if any(schedule.get("subset") for schedule in schedules) or any("epochs" in row.budget for row in rows):
        return Likeness("not comparable", "runs here used a subset of the data, or --epochs")
    if board.protocol not in _FULL_SIZE:
        return Likeness("not checked", "graphshift doesn't know how this protocol differs from the published one")
    ours, theirs = (load_protocol(name).setup(column.datasets[0]) for name in (board.protocol, "paper"))
    differs = {
        # A generated dataset has no official files.
        "data": not family.bias and any(data.provenance != "official" for data in board.data(column)),
        "networks": ours.architecture != theirs.architecture,
        "schedule": ours.schedule != theirs.schedule,
    }
    if parts := [part for part, unlike in differs.items() if unlike]:
        return Likeness("roughly comparable", f"the runs here differ in their {in_a_list(parts)}")
    return Likeness("comparable", "the runs here have the published kind of data, networks and schedule")


def published(row: Row, column: Column, source: str = _TABLE_I) -> Published | None:
    """The figure for the same method on the same variants. A row with settings of its own has none."""
    if column.own or not column.whole or row.settings:
        return None
    return _figures().get((source, row.method, column.key))


def published_table(board: Board, family: Column | None = None) -> Table | None:
    """Beside the DLG paper's Table I, or for a family's variants, beside the paper that gives them one by one."""
    source = _VARIANT_SOURCES.get(family.key, "") if family else _TABLE_I
    asked = board.variants(family) if family else board.columns
    columns = [column for column in asked if any(published(row, column, source) for row in board.rows)]
    rows = [row for row in rows_in(board, columns) if any(published(row, column, source) for column in columns)]
    if not rows or not board.measure.standard:
        return None
    lines = []
    for row in rows:
        measured, quoted = zip(*(_entries(board, row, column, source) for column in columns), strict=True)
        lines.append(Line(f"{board.names[row]}, measured", list(measured), row))
        lines.append(Line(f"{row.title.removesuffix('v1').removesuffix('v2')}, published", list(quoted)))
    alike = {column: likeness(board, column) for column in columns}
    remarks = [
        f"{', '.join(labels.column_title(c) for c in columns if alike[c] == each)}: {each.level}, as {each.reason}."
        for each in dict.fromkeys(alike.values())
    ]
    remarks += labels.remarks(board, columns, rows)
    if left_out := [labels.column_title(column) for column in asked if column not in columns]:
        remarks.append(f"Left out, with no published figure for the same data and variants: {', '.join(left_out)}.")
    if any(row.method == "ciga" for row in rows):
        versions = "." if source == _GOOD else " in the GALA preprint. The DLG paper names no version."
        remarks.append(f"CIGA's published figures are v1{versions}")
    if source == _GOOD:
        remarks.append("GOOD's figures are of ten runs, with each method's settings tuned on each variant.")
    caption = (
        f"Test score (%). Published lines are quoted from {source} and were not measured here. A column's heading says "
        "whether the two can be compared. Under a measured score: measured less published."
    )
    name, title = (f"{family.key}-published", f"{family.title} by variant") if family else ("published", "Table I")
    plain = {column: labels.heading(board, column) for column in columns}
    headings = [replace(each, details=(*each.details, alike[column].level)) for column, each in plain.items()]
    return Table(name, board.protocol, f"{title}: measured against published", caption, headings, lines, remarks)


def _entries(board: Board, row: Row, column: Column, source: str) -> tuple[Entry, Entry]:
    cell, figure = board.cell(row, column), published(row, column, source)
    quoted = Entry(note="None was published.")
    if figure:
        quoted = Entry(
            f"{figure.mean:.2f} ± {figure.std:.2f}",
            values={"published mean": figure.mean, "published std": figure.std, "published in": source},
        )
    if not cell.scored:
        return Entry(note=cell.note), quoted
    gap = cell.mean - figure.mean if figure else None
    details = [] if gap is None else [PERCENT.signed(gap)]
    if len(cell.runs) != labels.usual_seeds(board, column):
        details.append(counted(len(cell.runs), "seed"))
    values: dict[str, Value] = {"mean": cell.mean, "std": spread(cell.scores()), "less published": gap}
    values |= {"seeds": len(cell.runs), "metric": board.metric(column), "data": labels.provenance(board, column)}
    text, quantity = score_text(cell.scores()), labels.quantity(board, column)
    return Entry(text, ", ".join(details), False, cell.note, values, quantity, cell.by_seed), quoted


@cache
def _figures() -> dict[tuple[str, str, str], Published]:
    """By source, method and column key. Ki's figures stay under "ki", so the stand-in never meets them."""
    families = {family.title: family.name for family in FAMILIES.values()}
    figures = {}
    for line in csv.DictReader(files(__package__).joinpath("published.csv").read_text("utf-8").splitlines()):
        key = families[line["dataset"]]
        if line["source"] != _TABLE_I:
            variant = line["variant"].replace("1/3", "0.33").replace("a=", "").replace("b=", "")
            key = "-".join([key, *variant.split()])
        method = _METHODS.get(line["method"], line["method"].lower())
        figures[line["source"], method, key] = Published(float(line["mean"]), float(line["std"]))
    return figures
