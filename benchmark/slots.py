"""Where each expected run stands: the view of a results folder that tables, reports and `status` work from."""

from dataclasses import dataclass
from typing import Literal

from .records import Record, Row

State = Literal["done", "running", "failed", "missing", "outdated", "skipped"]


@dataclass(frozen=True)
class Slot:
    """One seed of one row on one dataset."""

    row: Row
    dataset: str
    seed: int
    state: State
    record: Record | None = None
    """Set when the state is "done" or "failed". Done slots of one row and dataset all share a recipe."""
    reason: str | None = None
    """Why it isn't done, in words fit for a table's note."""
