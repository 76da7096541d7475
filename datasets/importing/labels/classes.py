"""A label column as classes: 0/1, true/false, words, or a measured value cut at a threshold."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...errors import GraphshiftError, unknown_name
from .. import limits
from ..numbers import Decimal, read_numbers
from ..text import MISSING, NO_VALUE, word

_NO = {"0", "false", "f", "no", "n", "inactive", "not active", "negative", "neg", "-"}
_YES = {"1", "true", "t", "yes", "y", "active", "positive", "pos", "+"}
_NEGATION = re.compile(r"(not|non|no|in|im|un)[ _-]?(.+)")
_RELATION = re.compile(r"(<=|>=|[<>=~≤≥]?)\s*(.*)", re.DOTALL)
NUMBERED_CLASSES = 20
"""In a table, whole numbers that span more than this are measurements."""


@dataclass(frozen=True)
class Labels:
    """For each row, its class or the reason why it has none."""

    class_names: tuple[str, ...]
    classes: dict[int, int]
    faults: dict[int, str]


def read_labels(
    cells: Mapping[int, str],
    unit: str,
    threshold: float | None = None,
    positive: Sequence[str] = (),
    decimal: Decimal | None = None,
    span: int = NUMBERED_CLASSES,
) -> Labels:
    """Classes for `cells`, which are keyed by their line or graph (the `unit`). Of two, class 1 is the positive."""
    words = {row: word(cell) for row, cell in cells.items()}
    missing = MISSING - {"-"} if "+" in words.values() else MISSING
    faults = {row: "no label" for row, each in words.items() if each in missing}
    words = {row: each for row, each in words.items() if row not in faults}
    if not words:
        raise GraphshiftError("The label column has no values.")
    if threshold is not None:
        names, classes = _cut(words, unit, threshold, positive, decimal, faults)
    else:
        words = _tidy(words, unit, decimal, span, faults)
        spelling = {each: cells[row] for row, each in reversed(words.items()) if each == word(cells[row])}
        groups = _group(words, unit, [as_class(word(each)) for each in positive])
        names = tuple("/".join(spelling.get(each, each) for each in group) for group in groups)
        number = {each: position for position, group in enumerate(groups) for each in group}
        classes = {row: number[each] for row, each in words.items()}
    return Labels(names, classes, faults)


def _cut(
    words: dict[int, str],
    unit: str,
    threshold: float,
    positive: Sequence[str],
    decimal: Decimal | None,
    faults: dict[int, str],
) -> tuple[tuple[str, ...], dict[int, int]]:
    side = " ".join(positive).casefold() or "above"
    if side not in ("above", "below"):
        raise GraphshiftError(f"With --threshold, --positive is 'above' or 'below', not '{side}'.")
    parts = {row: relation(each) for row, each in words.items()}
    numbers = read_numbers((text for _, text in parts.values()), decimal)
    if not numbers:
        raise GraphshiftError(f"--threshold needs numbers, but the labels are like '{next(iter(words.values()))}'.")
    classes = {}
    for row, (sign, text) in parts.items():
        if text not in numbers:
            faults[row] = "no label" if text in NO_VALUE else f"label is not a number: '{words[row]}'"
            continue
        sides = {_reaches(sign, value, threshold) for value in numbers[text]}
        if len(sides) > 1:
            raise ambiguous(f"{unit} {row}", text, numbers[text])
        if (above := sides.pop()) is None:
            faults[row] = f"label could lie on either side of the threshold: '{words[row]}'"
        else:
            classes[row] = int(above == (side == "above"))
    if len(set(classes.values())) < 2:
        values = [value for each in numbers.values() for value in each]
        raise GraphshiftError(
            f"--threshold {threshold:g} leaves one class: the values run from {min(values):g} to {max(values):g}."
        )
    names = (f"<{threshold:g}", f">={threshold:g}")
    return (names if side == "above" else names[::-1]), classes


def relation(text: str) -> tuple[str, str]:
    """The sign in front of a value, if any, and the rest."""
    match = _RELATION.fullmatch(text)
    assert match is not None
    return match[1], match[2]


def _reaches(sign: str, value: float, threshold: float) -> bool | None:
    """Whether the true value is at or above the threshold. A censored one, such as ">10000", may not tell."""
    if sign in (">", ">=", "≥"):
        return True if value >= threshold else None
    if sign in ("<", "<=", "≤"):
        return False if value < threshold or (value == threshold and sign == "<") else None
    return value >= threshold


def ambiguous(place: str, text: str, values: Sequence[float]) -> GraphshiftError:
    return GraphshiftError(
        f"The label '{text}' ({place}) could mean {values[0]:g} or {values[1]:g}. "
        "Pass --decimal comma or --decimal point."
    )


def as_class(text: str) -> str:
    values = read_numbers([text]).get(text, ())
    return str(int(values[0])) if values and values[0].is_integer() else text


def _tidy(
    words: dict[int, str], unit: str, decimal: Decimal | None, span: int, faults: dict[int, str]
) -> dict[int, str]:
    """One spelling for each whole number. Stray words among numbers or yes/no labels become faults."""
    numbers = read_numbers(words.values(), decimal)
    known = {each for each in words.values() if each in numbers or each in _NO | _YES}
    # "none" is a class beside "mild" and "severe", but a missing value beside 0 and 1.
    if set(words.values()) - known == {"none"} and len(known) > 1:
        faults.update({row: "no label" for row, each in words.items() if each == "none"})
    elif 2 * sum(relation(each)[1] in numbers for each in words.values()) > len(words):
        faults.update({row: f"label is not a number: '{each}'" for row, each in words.items() if each not in known})
    whole = {text: int(values[0]) for text, values in numbers.items() if values[0].is_integer()}
    distinct = set(whole.values())
    if len(whole) < len(numbers) or (len(distinct) > 2 and max(distinct) - min(distinct) >= span):
        values = [each[0] for each in numbers.values()]
        row = next(row for row, each in words.items() if each in numbers and whole.get(each) not in (0, 1))
        raise GraphshiftError(
            f"The labels look like measurements, from {min(values):g} to {max(values):g} ({unit} {row} has "
            f"'{words[row]}'). Pass --task regression to predict them, or --threshold VALUE to cut them into two "
            "classes."
        )
    return {row: str(whole.get(each, each)) for row, each in words.items() if row not in faults}


def _group(words: dict[int, str], unit: str, positive: Sequence[str]) -> list[list[str]]:
    """The classes in order, each as the words that spell it."""
    counts = Counter(words.values())
    numeric = all(re.fullmatch(r"-?\d+", each) for each in counts)
    found = sorted(counts, key=int) if numeric else sorted(counts)
    for each in positive:
        if each not in counts:
            raise unknown_name("class for --positive", each, found[:50])
    if set(found) <= _NO | _YES:
        groups = [group for side in (_NO, _YES) if (group := [each for each in found if each in side])]
    else:
        groups = [[each] for each in found]
    if positive:
        chosen = [each for group in groups if set(group) & set(positive) for each in group]
        groups = [group for group in ([each for each in found if each not in chosen], chosen) if group]
    if len(groups) < 2:
        raise GraphshiftError(f"Every label is of one class ({', '.join(found[:5])}). A classifier needs two or more.")
    if len(groups) > limits.CLASSES:
        raise GraphshiftError(f"There are {len(groups):,} different labels, over the limit of {limits.CLASSES:,}.")
    if len(groups) > 2:
        _refuse_rare(words, counts, unit)
    elif not (positive or numeric or set(found) <= _NO | _YES):
        groups = [[each] for each in _negative_first(*found)]
    return groups


def _refuse_rare(words: dict[int, str], counts: Counter[str], unit: str) -> None:
    """A typing error would otherwise become a class, and turn a binary task into another."""
    rare, count = counts.most_common()[-1]
    if count < 3:
        row = next(row for row, each in words.items() if each == rare)
        raise GraphshiftError(
            f"The labels form {len(counts)} classes, and '{rare}' ({unit} {row}) has only {count} of the three rows "
            "that a class needs. Mend it, leave it out with --ignore, or name the positive class with --positive to "
            "merge the others."
        )


def _negative_first(first: str, second: str) -> tuple[str, str]:
    for no, yes in ((first, second), (second, first)):
        negation = _NEGATION.fullmatch(no)
        if (negation and negation[2] == yes) or (no, yes) == ("low", "high"):
            return no, yes
    raise GraphshiftError(f"Can't tell whether '{first}' or '{second}' is the positive class. Name it with --positive.")
