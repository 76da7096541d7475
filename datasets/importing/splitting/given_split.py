"""The split that a user's data already has."""

import re
from collections.abc import Mapping, Sequence

from ...errors import GraphshiftError
from ..text import normalised, word

_WORDS = (("train", "training", "trn"), ("val", "valid", "validation", "validate", "dev"), ("test", "testing", "tst"))
_PLAIN = {name: part for part, names in enumerate(_WORDS) for name in names}
# How far each qualifier moves val and test along ALL_SPLITS.
_QUALIFIERS = {"ood": 0, "outofdistribution": 0, "id": 2, "iid": 2, "indistribution": 2}
_QUALIFIED = {
    spelling: part + step if part else 0
    for name, part in _PLAIN.items()
    for qualifier, step in _QUALIFIERS.items()
    for spelling in (qualifier + name, name + qualifier)
}
_PART = {name + end: part for name, part in (_QUALIFIED | _PLAIN).items() for end in ("", "set")}
_NUMBERS = {"0": 0, "1": 1, "2": 2}


def find_split_column(columns: Mapping[str, Sequence[str]]) -> str | None:
    """The column that is named "split", or whose cells are mostly words such as "train" and "test"."""
    found = [name for name, cells in columns.items() if normalised(name) == "split" or _names_splits(cells)]
    if len(found) > 1:
        raise GraphshiftError(
            f"Several columns hold a split: {', '.join(found)}. Name one with --split, or pass --split none."
        )
    return found[0] if found else None


def training_marks(cells: Sequence[str]) -> list[int]:
    """The positions of the cells in a row that say "train". Most rows of a wide table cost one search."""
    text = word("\t".join(cells)) if not all(map(str.isascii, cells)) else "\t".join(cells).lower()
    if "train" not in text and "trn" not in text:
        return []
    return [at for at, cell in enumerate(cells) if len(cell) > 2 and not cell[-1].isdigit() and part_of(cell) == 0]


def _names_splits(cells: Sequence[str]) -> bool:
    # A spread of rows, since a file may be sorted by split and have many columns.
    sample = [cell for cell in cells[:: max(1, len(cells) // 1000)] if cell]
    parts = [part for cell in sample if (part := part_of(cell)) is not None]
    return 0 in parts and 2 * len(parts) > len(sample)


def part_of(cell: str) -> int | None:
    """The position in ALL_SPLITS of the split that a word names."""
    key = normalised(cell)
    # Only its punctuation tells "val_id" from "valid".
    return _PART["idval"] if key == "valid" and re.search(r"l[\W_]+i", word(cell)) else _PART.get(key)


def read_split(name: str, cells: Sequence[str]) -> list[int | None]:
    """Each row's split as a position in ALL_SPLITS, or None if its cell names none."""
    numbered = {cell.removesuffix(".0") for cell in cells if cell} == _NUMBERS.keys()
    parts = [_NUMBERS.get(cell.removesuffix(".0")) if numbered else part_of(cell) for cell in cells]
    if 0 not in parts or 2 not in parts:
        values = ", ".join(f"'{cell}'" for cell in sorted(set(cells))[:6])
        raise GraphshiftError(
            f"The split column '{name}' must mark rows as train and test, and may mark some as val, id_val or "
            f"id_test (or use all of 0, 1 and 2), but it has {values}. Mend it, or pass --split none to have a split "
            "made."
        )
    return parts
