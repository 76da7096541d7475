"""Tables as Markdown and LaTeX."""

import re
from collections.abc import Iterable
from itertools import zip_longest

from ...escaping import latex_text, markdown_text
from ..layout import Entry, Table
from .sheet import Sheet, Strip
from .terminal import box_width, plain_columns

_LATEX_WIDTH = 120
"""About how many characters fit across a two-column paper."""


def as_markdown(tables: list[Table]) -> str:
    return "\n".join(markdown_sheet(table).text() for table in tables)


def as_latex(tables: list[Table]) -> str:
    return "\n".join(latex_sheet(table, first=table is tables[0]).text() for table in tables)


def markdown_sheet(table: Table) -> Sheet:
    def cell(entry: Entry) -> str:
        text = f"**{entry.text}**" if entry.bold else entry.text
        mark = f" <sup>{table.marks[entry.note]}</sup>" if entry.note else ""
        return text + mark + (f" ({entry.detail})" if entry.detail else "")

    def line(first: str, cells: Iterable[str]) -> Strip:
        return Strip(f"| {first} |", [f" {text} |" for text in cells])

    header = ["<br>".join(markdown_text(text) for text in (h.title, *h.details) if text) for h in table.headings]
    return Sheet(
        before=[f"## {markdown_text(table.full_title)}", "", markdown_text(table.full_caption("bold")), ""],
        head=[line("Method", header), line(":--", ["--:"] * len(header))],
        body=[[line(markdown_text(each.name), map(cell, each.entries))] for each in table.lines],
        between=[""],
        notes={mark: f"- <sup>{mark}</sup> {markdown_text(note)}" for note, mark in table.marks.items()},
        after=[f"- {markdown_text(remark)}" for remark in table.remarks],
    )


def latex_sheet(table: Table, first: bool = True) -> Sheet:
    """The `first` table of a file names the package that all of them need."""

    def cell(entry: Entry) -> str:
        text = _latex_numbers(entry.text)
        mark = rf"\textsuperscript{{{table.marks[entry.note]}}}" if entry.note else ""
        return (rf"\textbf{{{text}}}" if entry.bold else text) + mark

    def line(start: str, cells: Iterable[str], blank: str | None = None) -> Strip:
        return Strip(start, [f" & {text}" for text in cells], r" \\", blank)

    def lesser(texts: Iterable[str]) -> Strip:
        return line("", (rf"{{\scriptsize {text}}}" if text else "" for text in texts), blank=" & ")

    details = zip_longest(*(heading.details for heading in table.headings), fillvalue="")
    return Sheet(
        before=[
            *[r"% Needs \usepackage{booktabs}."] * first,
            r"\begin{table*}[tp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{latex_text(table.full_title + '. ' + table.full_caption('bold'))}}}",
        ],
        head=[
            Strip(r"\smallskip"),
            Strip(r"\begin{tabular}{l", "c" * len(table.headings), "}"),
            Strip(r"\toprule"),
            line("Method", (latex_text(heading.title) for heading in table.headings)),
            *(lesser(map(latex_text, texts)) for texts in details),
            Strip(r"\midrule"),
        ],
        body=[
            [line(latex_text(x.name), map(cell, x.entries)), lesser(_latex_numbers(e.detail) for e in x.entries)]
            for x in table.lines
        ],
        foot=[Strip(r"\bottomrule"), Strip(r"\end{tabular}\par")],
        between=[r"\smallskip\raggedright\scriptsize"],
        notes={mark: rf"\textsuperscript{{{mark}}}\,{latex_text(note)}\par" for note, mark in table.marks.items()},
        after=[*(latex_text(remark) + r"\par" for remark in table.remarks), r"\end{table*}"],
        widths=list(map(box_width, plain_columns(table))),
        room=_LATEX_WIDTH - min(40, max(len(each.name) for each in table.lines)),
        together=table.together,
    )


def _latex_numbers(text: str) -> str:
    return re.sub(r"-(?=[0-9])", "$-$", latex_text(text)).replace(r" $\pm$ ", r"\,$\pm$\,")
