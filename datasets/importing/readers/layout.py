"""Finding the header and the column of molecules among a table's first rows."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from ...errors import GraphshiftError
from .. import limits
from ..text import normalised
from .smiles import EXTENDED, is_smiles, looks_like_smiles
from .table import InputRow, find_column

HEAD_ROWS = 100
"""The header is sought among this many filled rows."""
_SMILES_NAMES = {"smiles", "smile", "smi", "canonicalsmiles", "isomericsmiles"}


class Layout(NamedTuple):
    """One reading of a table's first rows."""

    place: int
    """The header's line or row, or 0 if there is no header."""
    header: list[str]
    molecules: list[int]
    """Distinct molecules in each column."""
    body: list[InputRow]
    titles: int
    merit: tuple[int, ...]
    """Of several readings of a file, the one with the highest is right."""

    @property
    def notes(self) -> tuple[str, ...]:
        return (f"{self.titles} row(s) above the header were taken for a title.",) if self.titles else ()

    def require_header(self, title: str, wanted: Sequence[str]) -> None:
        if wanted and not self.place and set(map(normalised, wanted)).isdisjoint(map(normalised, self.header)):
            raise GraphshiftError(f"{title} has no header. Add a first line that names the columns, '{wanted[0]}' too.")


def find_layout(head: list[InputRow], smiles: str | None, wanted: Sequence[str]) -> Layout | None:
    """`smiles` names the column of molecules, and `wanted` other columns. None if no column could hold molecules."""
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
    body = [row for row in head if row.place > header.place]
    molecules = [distinct(body, position) for position in range(len(header.cells))]
    found, exact, *_ = likeness(header)
    extended = sum(bool(EXTENDED.fullmatch(cell)) for row in body for cell in row.cells if "|" in cell)
    titles = len(head) - len(body) - bool(header.place)
    return Layout(header.place, header.cells, molecules, body, titles, (max(molecules), exact, found, extended))


def _smiles_rank(heading: str, smiles: str | None) -> int:
    """2 if this is the SMILES column's name, 1 if it might be, and otherwise 0."""
    if any(mark in heading for mark in ",;\t|") and heading != smiles:
        return 0
    if smiles is not None:
        return 2 * (normalised(heading) == normalised(smiles))
    return 2 if normalised(heading) in _SMILES_NAMES else int("smiles" in normalised(heading))


def smiles_column(layout: Layout, smiles: str | None) -> int:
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


def _molecular(layout: Layout, position: int) -> bool:
    """Whether a column is plainly one of molecules. "N", "C" and "NO" are valid SMILES, but seldom meant so."""
    cells = {row.cells[position] for row in layout.body if position < len(row.cells)} - {""}
    return 2 * sum(map(looks_like_smiles, cells)) > sum(len(cell) > 1 or not is_smiles(cell) for cell in cells)
