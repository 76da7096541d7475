"""A table ready to be shown, whatever the format."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, product
from string import ascii_lowercase

from ..storage.records import Row, Value
from .board import Column
from .scale import PERCENT, Scale

BLANK = "\N{EN DASH}"


@dataclass(frozen=True)
class Heading:
    title: str
    details: tuple[str, ...] = ()
    """Lines under the title: the metric, the seed count, the data."""
    column: Column | None = None
    suffix: str = ""
    """Tells headings with the same title apart in CSV."""


@dataclass(frozen=True)
class Entry:
    text: str = BLANK
    detail: str = ""
    """A second, lesser line."""
    bold: bool = False
    note: str = ""
    values: dict[str, Value] = field(default_factory=dict)
    """What CSV holds in place of the text."""
    quantity: str = ""
    """What the text's number is, such as "test accuracy (%)"."""
    by_seed: dict[int, float] = field(default_factory=dict)
    """The values whose mean it is."""
    scale: Scale = PERCENT


@dataclass(frozen=True)
class Line:
    name: str
    entries: list[Entry]
    row: Row | None = None


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its files. It never comes from a name that a user chose."""
    protocol: str
    title: str
    caption: str
    headings: list[Heading]
    lines: list[Line]
    remarks: list[str]
    """Sentences under the table that concern all of it."""

    @property
    def full_title(self) -> str:
        return f"{self.title} (protocol {self.protocol})"

    @property
    def together(self) -> int:
        """How many neighbouring headings are about one column. A wide table is not cut between them."""
        return sum(heading.column == self.headings[0].column for heading in self.headings)

    @property
    def marks_best(self) -> bool:
        return any(entry.bold for line in self.lines for entry in line.entries)

    def full_caption(self, best: str) -> str:
        """`best` is how the format marks a best mean."""
        return self.caption + f" The best mean of a column is {best}." * self.marks_best

    @cached_property
    def marks(self) -> dict[str, str]:
        """The letter of each distinct note, in reading order."""
        notes = dict.fromkeys(entry.note for line in self.lines for entry in line.entries if entry.note)
        letters = ("".join(word) for length in count(1) for word in product(ascii_lowercase, repeat=length))
        return dict(zip(notes, letters, strict=False))
