"""A table of molecules as people save it. Both `data import` and `predict` read through here."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from ...errors import GraphshiftError, unknown_name
from .. import limits
from ..text import normalised
from .smiles import is_smiles, looks_like_smiles

SEPARATORS = ",;\t| "
HEAD_ROWS = 100
"""The header is sought among this many filled rows."""
_SMILES_NAMES = {"smiles", "smile", "smi", "canonicalsmiles", "isomericsmiles"}
_ARCHIVES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class InputRow(NamedTuple):
    line: int
    """Where the row starts in the file, counting from 1."""
    cells: list[str]
    fault: str | None = None
    """Why the cells can't be trusted to stand under their headings."""


@dataclass(frozen=True)
class InputTable:
    """The filled rows under the header, each as wide as the header."""

    header: list[str]
    rows: list[InputRow]
    smiles: int
    """The position of the SMILES column."""
    titles: int
    """How many filled rows stand above the header."""


def find_column(header: Sequence[str], name: str) -> int:
    """The column with this heading, in any case or spacing unless that leaves a choice."""
    exact = [position for position, heading in enumerate(header) if heading == name]
    found = exact or [position for position, heading in enumerate(header) if normalised(heading) == normalised(name)]
    if not found:
        raise unknown_name("column", name, filter(None, header))
    if len(found) > 1:
        numbers = " and ".join(str(position + 1) for position in found)
        raise GraphshiftError(f"Columns {numbers} are each named '{name}'. Rename all but one.")
    return found[0]


def read_table(path: Path, smiles: str | None = None, wanted: Sequence[str] = ()) -> InputTable:
    """Read a delimited file. `smiles` names its SMILES column, and `wanted` other columns that its header has."""
    text = _read_text(path)
    layouts = [layout for each in SEPARATORS if (layout := _layout(text, each, smiles, wanted))]
    if not layouts:
        raise _no_molecules(path, text, smiles)
    layout = max(layouts, key=lambda each: each.merit)
    position = _smiles_column(layout, smiles)
    if wanted and not layout.line and not any(normalised(name) in map(normalised, layout.header) for name in wanted):
        raise GraphshiftError(f"{path} has no header. Add a first line that names the columns, '{wanted[0]}' too.")
    # In a .smi file, all that follows the SMILES is one name, with any spaces.
    smi = layout.separator == " " and position == 0 and (not layout.line or len(layout.header) == 2)
    header = layout.header[:2] if smi else layout.header
    rows, width = [], len(header)
    for line, cells, _ in _rows(text, layout.separator, path):
        if line > layout.line:
            cells = [cells[0], " ".join(cells[1:]).strip()] if smi else cells
            fault = f"more cells than the header: {len(cells)}, not {width}" if any(cells[width:]) else None
            rows.append(InputRow(line, cells[:width] + [""] * (width - len(cells)), fault))
            limits.refuse_rows(path, len(rows), "rows")
    if not rows:
        raise GraphshiftError(f"{path} has a header, on line {layout.line}, but no rows under it.")
    ragged = [row for row in rows if row.fault]
    if len(ragged) > max(1, len(rows) // 10):
        raise GraphshiftError(
            f"{path}: line {ragged[0].line} and {len(ragged) - 1} more have {ragged[0].fault}. Name every column, "
            f"and put quotes around values that hold {layout.separator!r}, such as numbers with a decimal comma."
        )
    return InputTable(header, rows, position, layout.titles)


def _read_text(path: Path) -> str:
    start = limits.first_bytes(path, 4)
    if start.startswith(_ARCHIVES):
        raise GraphshiftError(f"{path} is a workbook or a zip archive. Save the sheet as CSV, or unpack the archive.")
    limits.refuse_bytes(path, path.stat().st_size, limits.TABLE_BYTES)
    try:
        with gzip.open(path) if start.startswith(b"\x1f\x8b") else path.open("rb") as stream:
            data = stream.read(limits.TABLE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise GraphshiftError(f"{path} is cut short or damaged: {error}.") from None
    limits.refuse_bytes(path, len(data), limits.TABLE_BYTES)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise GraphshiftError(f'{path} is not UTF-8 text (line {line}). Save it as "CSV UTF-8".') from None
    if "\0" in text[:8]:  # Further on it spoils one cell at most.
        raise GraphshiftError(f'{path} is not UTF-8 text: it holds NUL bytes. Save it as "CSV UTF-8".')
    if "\nM  END" in text[: 10**6]:
        raise GraphshiftError(f"{path} is an SD file or a molfile. Export it as CSV, with a column of SMILES.")
    return text


def _rows(text: str, separator: str, path: Path | None = None) -> Iterator[InputRow]:
    # Strict, or one stray quote would swallow the rows after it.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells):
                yield InputRow(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise GraphshiftError(f"{path}: line {line} has an unmatched quote or an overlong cell ({error}).") from None


class _Layout(NamedTuple):
    """The table's head as one separator reads it."""

    separator: str
    line: int
    """The header's line, or 0 if there is no header."""
    header: list[str]
    molecules: list[int]
    """Distinct molecules in each column."""
    body: list[InputRow]
    titles: int
    merit: tuple[int, ...]


def _layout(text: str, separator: str, smiles: str | None, wanted: Sequence[str]) -> _Layout | None:
    head: list[InputRow] = []
    with suppress(GraphshiftError):  # Quotes may be out of place only because the separator is wrong.
        head.extend(islice(_rows(text[: 10**7], separator), HEAD_ROWS))
    if any(len(row.cells) > limits.COLUMNS for row in head):
        raise GraphshiftError(f"The table is over the limit of {limits.COLUMNS:,} columns, or isn't a table.")
    valid = cache(is_smiles)

    def named(row: InputRow) -> int:
        return max(_smiles_rank(cell, smiles) for cell in row.cells)

    def likeness(row: InputRow) -> tuple[int, ...]:
        """How like a header a row is. A title has fewer cells, and names fewer of the columns."""
        names = {normalised(cell) for cell in row.cells}
        filled = sum(map(bool, row.cells))
        return (
            sum(normalised(name) in names for name in wanted),
            named(row) > 1,
            2 * filled > len(counts),
            named(row),
            filled,
        )

    def distinct(rows: Iterable[InputRow], position: int) -> int:
        return sum(map(valid, {row.cells[position] for row in rows if position < len(row.cells)}))

    counts = [distinct(head, position) for position in range(max((len(row.cells) for row in head), default=0))]
    above = head
    if any(counts):
        best = counts.index(max(counts))
        above = head[: next(number for number, row in enumerate(head) if distinct([row], best))]
        if not any(likeness(row)[0] or named(row) for row in above):
            # Where there is no header, a first row whose SMILES has a mistake must not become one.
            above = list(takewhile(lambda row: not any(map(looks_like_smiles, row.cells[best : best + 1])), above))
    elif not any(map(named, head)):
        return None
    if not any(map(named, above)):  # Something in a title may have passed for a molecule.
        above = above + [row for row in head if named(row) > 1][:1]
    header = max(above, key=likeness, default=None)
    if header is None:
        header = InputRow(0, [f"column {position + 1}" for position in range(len(counts))])
    body = [row for row in head if row.line > header.line]
    molecules = [distinct(body, position) for position in range(len(header.cells))]
    found, exact, *_ = likeness(header)
    return _Layout(
        separator,
        header.line,
        header.cells,
        molecules,
        body,
        len(head) - len(body) - bool(header.line),
        (max(molecules), exact, found),
    )


def _smiles_rank(heading: str, smiles: str | None) -> int:
    """2 if this is the SMILES column's name, 1 if it might be, and otherwise 0."""
    if any(mark in heading for mark in SEPARATORS.strip(" ")) and heading != smiles:
        return 0
    if smiles is not None:
        return 2 * (normalised(heading) == normalised(smiles))
    return 2 if normalised(heading) in _SMILES_NAMES else int("smiles" in normalised(heading))


def _smiles_column(layout: _Layout, smiles: str | None) -> int:
    if smiles is not None:
        return find_column(layout.header, smiles)
    columns = range(len(layout.header))
    filled = [each for each in columns if layout.molecules[each]]
    found = (
        [each for each in columns if normalised(layout.header[each]) == "smiles"]
        or [each for each in filled if _smiles_rank(layout.header[each], None)]
        or [each for each in filled if 2 * layout.molecules[each] > max(layout.molecules) and _molecular(layout, each)]
        or [each for each in columns if _smiles_rank(layout.header[each], None)]
    )
    if len(found) != 1:
        names = ", ".join(f"'{layout.header[each]}'" for each in found or columns)
        raise GraphshiftError(f"Can't tell which column holds the molecules: {names}. Name one with --smiles.")
    return found[0]


def _molecular(layout: _Layout, position: int) -> bool:
    """Whether a column is plainly one of molecules. "N", "C" and "NO" are valid SMILES, but seldom meant so."""
    cells = {row.cells[position] for row in layout.body if position < len(row.cells)} - {""}
    return 2 * sum(map(looks_like_smiles, cells)) > sum(len(cell) > 1 or not is_smiles(cell) for cell in cells)


def _no_molecules(path: Path, text: str, smiles: str | None) -> GraphshiftError:
    if not text.strip():
        return GraphshiftError(f"{path} is empty.")
    return GraphshiftError(
        f"{path} has no column named '{smiles or 'smiles'}', and no SMILES in its first {HEAD_ROWS} rows. It should be "
        f"a table with a header, or a file from dgl.save_graphs. It starts with {text.strip()[:80]!r}."
    )
