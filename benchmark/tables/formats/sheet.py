"""A table's text in pieces, so that the report can join those of any rows and columns without knowing the format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Strip(NamedTuple):
    """One line of text. Each cell belongs to a column, and includes its separator."""

    start: str
    cells: Sequence[str] = ()
    end: str = ""
    blank: str | None = None
    """The line is left out if all its cells are this."""


@dataclass(frozen=True)
class Sheet:
    head: list[Strip]
    body: list[list[Strip]]
    """For each of the table's lines."""
    foot: list[Strip] = field(default_factory=list)
    """With `head` and `body`, it makes one block."""
    before: list[str] = field(default_factory=list)
    between: list[str] = field(default_factory=list)
    """After the last block, and before the notes."""
    notes: dict[str, str] = field(default_factory=dict)
    """By their marks."""
    after: list[str] = field(default_factory=list)
    widths: list[int] = field(default_factory=list)
    room: int = 0
    """If not 0, columns whose widths don't fit in this go on in another block."""
    together: int = 1

    def text(self) -> str:
        strips = [*self.head, *(strip for line in self.body for strip in line), *self.foot]
        lines = [
            strip.start + "".join(strip.cells[span]) + strip.end
            for span in (blocks(self.widths, self.room, self.together) if self.room else [slice(None)])
            for strip in strips
            if set(strip.cells[span]) != {strip.blank}
        ]
        return "\n".join([*self.before, *lines, *self.between, *self.notes.values(), *self.after]) + "\n"


def blocks(widths: list[int], room: int, together: int) -> list[slice]:
    """The fewest runs of columns, of nearly equal length, that each fit in `room` characters.

    A run's length is a multiple of `together`, unless only single columns fit.
    """
    groups = len(widths) // together
    for size in [*(together * -(-groups // count) for count in range(1, groups + 1)), 1]:
        spans = [slice(start, start + size) for start in range(0, len(widths), size)]
        if all(sum(width + 2 for width in widths[span]) <= room for span in spans):
            break
    return spans
