"""A table of molecules, whatever format it came from. Its rows are read as needed, so a wide one takes no memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...errors import GraphshiftError, unknown_name
from ..numbers import Decimal
from ..text import normalised

Unit = Literal["line", "row", "record", "graph"]
"""What a place in the input is called. Places in a file of molecules count from 1, and all others from 0."""


class InputRow(NamedTuple):
    place: int
    cells: list[str]
    fault: str | None = None
    """Why the cells can't be trusted to stand under their headings."""
    molblock: str | None = None
    """The structure, where the SMILES cell is still to be made from it."""


@dataclass(frozen=True)
class InputTable:
    title: str
    unit: Unit
    header: list[str]
    smiles: int
    """The position of the SMILES column."""
    count: int
    rows: Callable[[], Iterator[InputRow]]
    """Each call starts again. Every row is as wide as the header."""
    notes: tuple[str, ...] = ()
    decimal: Decimal | None = None
    """The decimal mark, where the format settles it."""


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
