"""CSV, TSV and .smi files as people save them."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...errors import GraphshiftError
from .. import limits
from .layout import HEAD_ROWS, Layout, find_layout, smiles_column
from .smiles import EXTENDED
from .table import InputRow, InputTable
from .text_files import check_size, lines

SEPARATORS = ",;\t| "


def read_delimited(path: Path, smiles: str | None, wanted: Sequence[str]) -> InputTable:
    check_size(path, limits.TABLE_BYTES)
    separator, layout = _best_layout(path, smiles, wanted)
    position = smiles_column(layout, smiles)
    layout.require_header(str(path), wanted)
    # In a .smi file, all that follows the SMILES is one name, with any spaces.
    smi = separator == " " and position == 0 and (not layout.place or len(layout.header) == 2)
    header = layout.header[:2] if smi else layout.header
    width = len(header)

    def rows() -> Iterator[InputRow]:
        for line, cells, *_ in _records(lines(path), separator, path):
            if line > layout.place and (width == 1 or any(cells)):
                cells = [cells[0], " ".join(cells[1:]).strip()] if smi else cells
                fault = f"more cells than the header: {len(cells)}, not {width}" if any(cells[width:]) else None
                yield InputRow(line, cells[:width] + [""] * (width - len(cells)), fault)

    count, ragged, first = 0, 0, InputRow(0, [])
    for count, row in enumerate(rows(), start=1):
        limits.refuse_rows(path, count, "rows")
        if row.fault:
            ragged, first = ragged + 1, first if ragged else row
    if not count:
        raise GraphshiftError(f"{path} has a header, on line {layout.place}, but no rows under it.")
    if ragged > max(1, count // 10):
        raise GraphshiftError(
            f"{path}: line {first.place} and {ragged - 1} more have {first.fault}. Name every column, "
            f"and put quotes around values that hold {separator!r}, such as numbers with a decimal comma."
        )
    return InputTable(path.name, "line", header, position, count, rows, layout.notes)


def _best_layout(path: Path, smiles: str | None, wanted: Sequence[str]) -> tuple[str, Layout]:
    start = next((line.strip() for line in lines(path) if line.strip()), None)
    if start is None:
        raise GraphshiftError(f"{path} is empty.")
    layouts = []
    for separator in SEPARATORS:
        head: list[InputRow] = []
        with suppress(_QuoteError):  # Quotes may be out of place only because the separator is wrong.
            head.extend(islice((row for row in _records(lines(path), separator, path) if any(row.cells)), HEAD_ROWS))
        if layout := find_layout(head, smiles, wanted):
            layouts.append((separator, layout))
    if not layouts:
        raise GraphshiftError(
            f"{path} has no column named '{smiles or 'smiles'}', and no SMILES in its first {HEAD_ROWS} rows. It "
            f"should be a table with a header, an SD file, or a file from dgl.save_graphs. It starts with "
            f"{start[:80]!r}."
        )
    return max(layouts, key=lambda each: each[1].merit)


class _QuoteError(GraphshiftError):
    pass


def _records(source: Iterable[str], separator: str, path: Path) -> Iterator[InputRow]:
    """The rows that aren't blank. A lone `""`, which is how pandas writes a missing value, isn't blank."""
    taken: list[str] = []

    def feed() -> Iterator[str]:
        for text in source:
            taken.append(_spaced(text) if separator == " " else text)
            yield taken[-1]

    # Strict, or one stray quote would swallow the rows after it.
    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    while True:
        try:
            record = next(reader, None)
        except csv.Error as error:
            if len(taken) > 1 or (record := _with_inner_quotes(taken[0], separator)) is None:
                cause = f"{path}: line {line} has an unmatched quote or an overlong cell ({error})."
                raise _QuoteError(cause) from None
        if record is None:
            return
        cells = list(map(str.strip, record))
        if any(cells) or taken[0].strip() == '""':
            yield InputRow(line, cells)
        line += len(taken)
        taken.clear()


def _with_inner_quotes(text: str, separator: str) -> list[str] | None:
    """A line with quotes inside a quoted cell, which R writes as \\". None if a quote is still open at its end."""
    # Not csv's `escapechar`, which would take the backslashes out of SMILES.
    for attempt, strict in ((text.replace('\\"', '""'), True), (text, False)):
        reader = csv.reader([attempt, ""], delimiter=separator, skipinitialspace=True, strict=strict)
        with suppress(csv.Error):
            record = next(reader)
            if reader.line_num == 1:
                return record
    return None


def _spaced(text: str) -> str:
    """A line of a .smi file, with quotes around the cells that hold spaces: a CXSMILES, and cells between tabs."""
    if "\t" in text.strip():
        return " ".join('"{}"'.format(cell.strip().replace('"', '""')) for cell in text.split("\t"))
    return EXTENDED.sub(r'"\g<0>"', text) if " |" in text and '"' not in text else text
