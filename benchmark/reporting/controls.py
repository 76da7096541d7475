"""What the page's script needs to sort, narrow and copy a table, and to explain its numbers."""

import re
from dataclasses import asdict, replace
from typing import Any

from rich.cells import cell_len

from ..storage.records import Record, digest
from ..tables.board import Board
from ..tables.formats import csv_sheet, latex_sheet, markdown_sheet
from ..tables.layout import Entry, Line, Table

_SHEETS = {"LaTeX": latex_sheet, "Markdown": markdown_sheet, "CSV": csv_sheet}


def groups(table: Table) -> list[list[Line]]:
    """The lines that move and hide together: a row's own, and the quoted one under it."""
    found: list[list[Line]] = []
    for line in table.lines:
        if line.row or not found:
            found.append([])
        found[-1].append(line)
    return found


def pieces(entry: Entry) -> list[str]:
    """An entry's text, with a line for each part of a verdict."""
    return re.split(r"(?<=\d\d) (?=[a-z])|(?<=,) ", entry.text)


def characters(table: Table) -> int:
    """About how wide the table is on the page."""
    width = 18
    for j, heading in enumerate(table.headings):
        texts = [text for line in table.lines for text in (*pieces(line.entries[j]), line.entries[j].detail)]
        width += 3 + max(map(cell_len, [heading.title, *heading.details, *texts]))
    return width


def table_data(board: Board, table: Table) -> dict[str, Any]:
    # Which means are bold depends on the rows that are shown.
    plain, bold = (
        replace(table, lines=[replace(x, entries=[replace(e, bold=on) for e in x.entries]) for x in table.lines])
        for on in (False, True)
    )
    sheets = {}
    for name, sheet_of in _SHEETS.items():
        body, strong = sheet_of(plain).body, sheet_of(bold).body
        sheets[name] = asdict(sheet_of(table)) | {"body": body, "bold": table.marks_best and strong != body and strong}
    return {
        "marksBest": table.marks_best,
        "columns": [_column(table, j) for j in range(len(table.headings))],
        "lines": [_line(board, table, line) for line in table.lines],
        "sheets": sheets,
    }


def repeat_command(record: Record) -> str:
    """With a new --out, since a folder that has the record trains nothing."""
    folder = f"results/repeat-{digest([record.recipe, record.finished])[:6]}"
    return f"{record.command} --out {folder}"


def _column(table: Table, number: int) -> dict[str, Any]:
    heading, lower = table.headings[number], any(line.entries[number].scale.sign < 0 for line in table.lines)
    name = f"{heading.title} {heading.details[0]}" if heading.suffix else heading.title
    return {"title": heading.title, "name": name, "lowestIsBest": lower or heading.column is None}


def _line(board: Board, table: Table, line: Line) -> dict[str, Any]:
    entries = [
        {
            "merit": _merit(entry),
            "mark": table.marks.get(entry.note),
            "quantity": entry.quantity,
            "seeds": [[seed, entry.scale.text(value)] for seed, value in entry.by_seed.items()],
        }
        for entry in line.entries
    ]
    return {"name": board.names[line.row] if line.row else line.name, "quoted": not line.row, "entries": entries}


def _merit(entry: Entry) -> float | None:
    """Higher is better, and numbers that print alike are equal."""
    if entry.text == "baseline":
        return 0.0
    for name, sign in (("mean", 1), ("difference", 1), ("", -1)):
        if isinstance(value := entry.values.get(name), float):
            return sign * entry.scale.merit(value)
    return None
