"""What a reader hands on: graphs, with the columns that stood beside them."""

from dataclasses import dataclass, field

import numpy as np

from ..core.dataset import Features
from ..core.packed import Packed
from .readers.table import Unit, find_column


@dataclass(frozen=True, eq=False)
class InputData:
    """The rows that gave a graph. Every list, array and column has one entry for each."""

    title: str
    unit: Unit
    places: list[int]
    """Where each row stands in the input."""
    packed: Packed
    features: Features
    identities: np.ndarray
    """Equal for rows that hold the same molecule or graph."""
    header: list[str]
    columns: list[list[str]]
    """Of a table, only those that the import may use."""
    smiles: list[str] | None = None
    scaffolds: np.ndarray | None = None
    left_out: dict[int, str] = field(default_factory=dict)
    """The places that gave no graph, and why."""
    notes: list[str] = field(default_factory=list)

    def column(self, name: str) -> list[str]:
        return self.columns[find_column(self.header, name)]

    def name_places(self, places: list[int], most: int = 8) -> str:
        """Such as "lines 4, 9 and 12 more"."""
        more = f" and {len(places) - most:,} more" if len(places) > most else ""
        return f"{self.unit}{'s' * (len(places) > 1)} {', '.join(map(str, places[:most]))}{more}"
