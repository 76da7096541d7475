"""A table as terminal text."""

import textwrap
from collections.abc import Iterable

from rich.cells import cell_len

from ...text import printable_line
from ..layout import Entry, Table
from .sheet import blocks

Boxes = list[list[str]]
"""A column as plain text: the lines of its heading, then those of each entry."""


def as_terminal(table: Table, width: int, styled: bool, said: Iterable[str] = ()) -> str:
    """Columns that don't fit in `width` go on in a block below. Remarks that were already `said` aren't repeated."""

    def wrap(text: str, indent: str = "") -> list[str]:
        return textwrap.wrap(printable_line(text), width, subsequent_indent=indent, break_on_hyphens=False)

    def bold(text: str) -> str:
        return f"\x1b[1m{text}\x1b[0m" if styled else text

    names = [
        ["Method"],
        *(textwrap.wrap(printable_line(line.name), 34, subsequent_indent="  ") for line in table.lines),
    ]
    columns = plain_columns(table)
    text = [*map(bold, wrap(table.full_title)), *wrap(table.full_caption("starred"))]
    for span in blocks(list(map(box_width, columns)), width - box_width(names), table.together):
        block = columns[span]
        widths = [box_width(column) for column in (names, *block)]
        text.append("")
        for number, boxes in enumerate(zip(names, *block, strict=True)):
            for depth in range(max(map(len, boxes))):
                parts = [box[depth] if depth < len(box) else "" for box in boxes]
                padded = [
                    (bold(part) if number and i and "*" in part else part) + " " * (room - cell_len(part))
                    for i, (part, room) in enumerate(zip(parts, widths, strict=True))
                ]
                text.append("  ".join(padded).rstrip())
            if number == 0:
                text.append("  ".join("-" * room for room in widths))
    notes = [f"[{mark}] {note}" for note, mark in table.marks.items()]
    notes += [remark for remark in table.remarks if remark not in said]
    return "\n".join([*text, "", *(part for note in notes for part in wrap(note, "    "))]).rstrip()


def plain_columns(table: Table) -> list[Boxes]:
    def texts(entry: Entry) -> list[str]:
        mark = f" [{table.marks[entry.note]}]" if entry.note else ""
        return [entry.text.replace(" ± ", "±") + "*" * entry.bold + mark, *filter(None, [entry.detail])]

    return [
        [
            [printable_line(text) for text in (heading.title, *heading.details)],
            *(texts(x.entries[i]) for x in table.lines),
        ]
        for i, heading in enumerate(table.headings)
    ]


def box_width(column: Boxes) -> int:
    return max(cell_len(text) for box in column for text in box)
