"""The order of a column's groups: numbers and dates rise, and names go from the largest group down."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from ...errors import GraphshiftError
from ..numbers import read_numbers
from ..text import NO_VALUE
from .shifts import number, shuffled

_DATE = re.compile(r"(\d{1,4}[-./ ]\w{1,3}([-./ ]\d{1,4})?)([ t]\d\d?:[^;]*)?", re.IGNORECASE)
_DATE_FORMS = ("%Y-%m-%d", "%Y-%m", *(f"{start}-%{year}" for start in ("%d-%m", "%m-%d", "%d-%b") for year in "Yy"))
_MOST = 0.9
"""With this share of numbers or dates in a column, its other cells are stray remarks."""


def sort_keys(column: str, values: Sequence[str]) -> Mapping[str, float]:
    """A key for each value that is a number or a date, or nothing if the column holds names."""
    counts = Counter(value for value in values if value not in NO_VALUE)
    numbers = read_numbers(counts)
    readings = [{text: each[end] for text, each in numbers.items()} for end in (0, -1)]
    readings += [_days(counts, form) for form in _DATE_FORMS]
    rows = [sum(counts[text] for text in reading) for reading in readings]
    if max(rows) < _MOST * counts.total():
        return {}
    first, *others = (reading for reading, count in zip(readings, rows, strict=True) if count == max(rows))
    for other in others:
        if sorted(first.keys(), key=first.__getitem__) != sorted(other.keys(), key=other.__getitem__):
            text = next(text for text in counts if first.get(text) != other.get(text))
            raise GraphshiftError(
                f"'{text}' in the column '{column}' can be read in two ways, which order the rows differently. Write "
                "dates as YYYY-MM-DD, and numbers without thousands marks."
            )
    return first


def rank(values: Sequence[str], keys: Mapping[str, float], ties: int | None = None) -> np.ndarray:
    """Group numbers from 0. Names with equally many rows go in the file's order, or as the seed `ties` draws them."""
    if keys:
        return np.unique([keys[value] for value in values], return_inverse=True)[1]
    groups = number(values) if ties is None else shuffled(number(values), ties)
    return np.argsort(np.argsort(-np.bincount(groups), kind="stable"))[groups]


def without_time(cell: str) -> str:
    return match[1] if (match := _DATE.fullmatch(" ".join(cell.split()))) else cell


def _days(texts: Iterable[str], form: str) -> dict[str, float]:
    days: dict[str, float] = {}
    for text in texts:
        if match := _DATE.fullmatch(text):
            with suppress(ValueError):
                days[text] = datetime.strptime(re.sub("[./ ]", "-", match[1]), form).toordinal()
    return days
