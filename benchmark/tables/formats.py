"""Tables as Markdown, LaTeX, CSV and terminal text."""

import csv
import io
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest

from rich.cells import cell_len

from ..escaping import csv_text, latex_text, markdown_text
from ..storage.records import Value
from ..text import printable_line
from .layout import Entry, Table

Boxes = list[list[str]]
"""A column as plain text: the lines of its heading, then those of each entry."""
_LATEX_WIDTH = 120
"""About how many characters fit across a two-column paper."""


def as_markdown(tables: list[Table]) -> str:
    return "\n".join(_markdown(table) for table in tables)


def as_latex(tables: list[Table]) -> str:
    return "% Needs \\usepackage{booktabs}.\n" + "\n".join(_latex(table) for table in tables)


def as_csv(tables: list[Table]) -> str:
    """A line for each of the tables' lines, and a few fields for each column."""
    fields: dict[str, dict[str, None]] = {}
    lines = []
    for table in tables:
        for line in table.lines:
            values: dict[str, Value] = {"protocol": table.protocol, "method": line.name}
            values["label"] = line.row.label if line.row else None
            for heading, entry in zip(table.headings, line.entries, strict=True):
                title = f"{heading.title} {heading.suffix}".strip()
                known = fields.setdefault(title, {})
                for name, value in entry.values.items():
                    field = f"{title} {name}".strip()
                    known[field] = None
                    # Rounded, so that the last digits of a t quantile can't differ between machines.
                    values[field] = round(value, 4) + 0.0 if isinstance(value, float) else value
                values[f"{title} note"] = entry.note
            lines.append(values | {"remarks": " ".join(table.remarks)})
    by_column = [field for title, names in fields.items() for field in (*names, f"{title} note")]
    return csv_file(["protocol", "method", "label", *by_column, "remarks"], lines)


def csv_file(header: Sequence[str], lines: Iterable[Mapping[str, Value]]) -> str:
    def guarded(values: Iterable[Value]) -> list[Value]:
        return [csv_text(printable_line(value)) if isinstance(value, str) else value for value in values]

    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(guarded(header))
    writer.writerows(guarded(line.get(field) for field in header) for line in lines)
    return buffer.getvalue()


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
    columns = _plain_columns(table)
    text = [*map(bold, wrap(_title(table))), *wrap(table.caption + _best(table, "starred"))]
    for span in _blocks(columns, width - _width(names)):
        block = columns[span]
        widths = [_width(column) for column in (names, *block)]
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


def _plain_columns(table: Table) -> list[Boxes]:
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


def _width(column: Boxes) -> int:
    return max(cell_len(text) for box in column for text in box)


def _blocks(columns: list[Boxes], room: int) -> list[slice]:
    """The fewest runs of columns, of nearly equal length, that each fit in `room` characters."""
    widths = [_width(column) + 2 for column in columns]
    for count in range(1, len(columns) + 1):
        size = -(-len(columns) // count)
        spans = [slice(start, start + size) for start in range(0, len(columns), size)]
        if all(sum(widths[span]) <= room for span in spans):
            break
    return spans


def _title(table: Table) -> str:
    return f"{table.title} (protocol {table.protocol})"


def _best(table: Table, how: str) -> str:
    marked = any(entry.bold for line in table.lines for entry in line.entries)
    return f" The best mean of a column is {how}." if marked else ""


def _markdown(table: Table) -> str:
    def cell(entry: Entry) -> str:
        text = f"**{entry.text}**" if entry.bold else entry.text
        mark = f" <sup>{table.marks[entry.note]}</sup>" if entry.note else ""
        return text + mark + (f" ({entry.detail})" if entry.detail else "")

    header = ["<br>".join(markdown_text(text) for text in (h.title, *h.details) if text) for h in table.headings]
    grid = [["Method", *header], [":--", *["--:"] * len(header)]]
    grid += [[markdown_text(line.name), *map(cell, line.entries)] for line in table.lines]
    text = [f"## {markdown_text(_title(table))}", "", markdown_text(table.caption + _best(table, "bold")), ""]
    text += [f"| {' | '.join(cells)} |" for cells in grid]
    text += ["", *(f"- <sup>{mark}</sup> {markdown_text(note)}" for note, mark in table.marks.items())]
    return "\n".join(text + [f"- {markdown_text(remark)}" for remark in table.remarks]) + "\n"


def _latex(table: Table) -> str:
    def cell(entry: Entry) -> str:
        text = _latex_numbers(entry.text)
        mark = rf"\textsuperscript{{{table.marks[entry.note]}}}" if entry.note else ""
        return (rf"\textbf{{{text}}}" if entry.bold else text) + mark

    def line(first: str, cells: Iterable[str]) -> str:
        return " & ".join([first, *cells]) + r" \\"

    def lesser(texts: list[str]) -> list[str]:
        return [line("", (rf"{{\scriptsize {text}}}" if text else "" for text in texts))] if any(texts) else []

    text = [
        r"\begin{table*}[tp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{latex_text(_title(table) + '. ' + table.caption + _best(table, 'bold'))}}}",
    ]
    room = _LATEX_WIDTH - min(40, max(len(each.name) for each in table.lines))
    for span in _blocks(_plain_columns(table), room):
        headings = table.headings[span]
        text += [r"\smallskip", rf"\begin{{tabular}}{{l{'c' * len(headings)}}}", r"\toprule"]
        text.append(line("Method", (latex_text(heading.title) for heading in headings)))
        for details in zip_longest(*(heading.details for heading in headings), fillvalue=""):
            text += lesser([latex_text(detail) for detail in details])
        text.append(r"\midrule")
        for each in table.lines:
            text.append(line(latex_text(each.name), map(cell, each.entries[span])))
            text += lesser([_latex_numbers(entry.detail) for entry in each.entries[span]])
        text += [r"\bottomrule", r"\end{tabular}\par"]
    notes = [rf"\textsuperscript{{{mark}}}\,{latex_text(note)}" for note, mark in table.marks.items()]
    text += [r"\smallskip\raggedright\scriptsize", *(n + r"\par" for n in [*notes, *map(latex_text, table.remarks)])]
    return "\n".join([*text, "\\end{table*}\n"])


def _latex_numbers(text: str) -> str:
    return re.sub(r"-(?=[0-9])", "$-$", latex_text(text)).replace(r" $\pm$ ", r"\,$\pm$\,")
