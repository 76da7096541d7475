"""The split that a user's data already has."""

from collections.abc import Mapping, Sequence

from ...errors import GraphshiftError
from ..text import normalised

_WORDS = (("train", "training", "trn"), ("val", "valid", "validation", "validate", "dev"), ("test", "testing", "tst"))
_PART = {name + end: part for part, names in enumerate(_WORDS) for name in names for end in ("", "set")}
_NUMBERS = {"0": 0, "1": 1, "2": 2}


def find_split_column(columns: Mapping[str, Sequence[str]]) -> str | None:
    """The column that is named "split", or whose cells are mostly words such as "train" and "test"."""
    found = [name for name, cells in columns.items() if normalised(name) == "split" or _names_splits(cells)]
    if len(found) > 1:
        raise GraphshiftError(
            f"Several columns hold a split: {', '.join(found)}. Name one with --split, or pass --split none."
        )
    return found[0] if found else None


def _names_splits(cells: Sequence[str]) -> bool:
    # A spread of rows, since a file may be sorted by split and have many columns.
    sample = [normalised(cell) for cell in cells[:: max(1, len(cells) // 1000)] if cell]
    parts = [_PART[cell] for cell in sample if cell in _PART]
    return 0 in parts and 2 * len(parts) > len(sample)


def read_split(name: str, cells: Sequence[str]) -> list[int | None]:
    """Each row's split: 0 for train, 1 for val, 2 for test, and None for any other cell."""
    numbered = {cell.removesuffix(".0") for cell in cells if cell} == _NUMBERS.keys()
    parts = [_NUMBERS.get(cell.removesuffix(".0")) if numbered else _PART.get(normalised(cell)) for cell in cells]
    if 0 not in parts or 2 not in parts:
        values = ", ".join(f"'{cell}'" for cell in sorted(set(cells))[:6])
        raise GraphshiftError(
            f"The split column '{name}' must mark rows as train and test, and may mark some as val (or use all of "
            f"0, 1 and 2), but it has {values}. Mend it, or pass --split none to have a split made."
        )
    return parts
