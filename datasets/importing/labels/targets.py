"""What is to be predicted: one class for each row, or a value for each row and endpoint."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...core.dataset import Metric
from ...errors import GraphshiftError, unknown_name
from .. import limits
from ..input_data import InputData
from ..numbers import Decimal, read_numbers
from ..text import NO_VALUE, values_in, word
from .classes import NUMBERED_CLASSES, Labels, ambiguous, as_class, read_labels, relation

TaskName = Literal["classification", "regression"]
TASKS = ("classification", "regression")
NO_LABEL = -1


@dataclass(frozen=True)
class LabelOptions:
    task: TaskName = "classification"
    threshold: float | None = None
    positive: Sequence[str] = ()
    ignore: Sequence[str] = ()
    decimal: Decimal | None = None

    @property
    def measured(self) -> bool:
        return self.task == "regression" or self.threshold is not None


@dataclass(frozen=True, eq=False)
class Targets:
    columns: tuple[str, ...]
    values: np.ndarray
    """A class for each row, or NO_LABEL. With endpoints, rows x endpoints, with NaN for a gap."""
    class_names: tuple[str, ...]
    metric: Metric
    dropped: tuple[tuple[int, str], ...] = ()
    """The place and the reason of each value that became a gap in a row that has others."""
    positives: tuple[str, ...] = ()

    @property
    def endpoints(self) -> tuple[str, ...]:
        return () if self.class_names else self.columns

    @property
    def strata(self) -> np.ndarray:
        """What a random split keeps in proportion. It is NO_LABEL for a row without any."""
        return np.where(np.isnan(self.values).all(1), NO_LABEL, 0) if self.endpoints else self.values

    @property
    def is_sorted(self) -> bool:
        """Whether the rows are in the order of one of the endpoints."""
        steps = [np.diff(each[~np.isnan(each)]) for each in self.values.T] if self.endpoints else []
        return any(len(each) > 8 and ((each >= 0).all() or (each <= 0).all()) for each in steps)


def metric_for(class_names: tuple[str, ...]) -> Metric:
    return "roc_auc" if len(class_names) == 2 else "accuracy"


def read_targets(source: InputData, columns: Mapping[str, Sequence[str]], options: LabelOptions) -> Targets:
    """The source's `left_out` gains the rows without a label, and its `notes` what a user should know."""
    cells = {name: dict(zip(source.places, each, strict=True)) for name, each in columns.items()}
    several = {name: _take_several(name, each, source.unit) for name, each in cells.items()}
    faults = {name: each | several[name] for name, each in _ignored(cells, options.ignore).items()}
    cells = {name: {at: cell for at, cell in each.items() if at not in faults[name]} for name, each in cells.items()}
    span = NUMBERED_CLASSES if source.smiles else limits.CLASSES
    if options.task == "classification" and len(cells) == 1:
        ((name, own),) = cells.items()
        read = read_labels(own, source.unit, options.threshold, options.positive, options.decimal, span)
        source.left_out.update(faults[name] | read.faults)
        classes = np.array([read.classes.get(place, NO_LABEL) for place in source.places])
        return Targets((name,), classes, read.class_names, metric_for(read.class_names))
    if options.threshold is None and options.task == "classification":
        _check_named(options.positive, "class for --positive", cells)
    values = np.full((len(source.places), len(cells)), np.nan)
    positives = []
    for position, (name, own) in enumerate(cells.items()):
        try:
            found: Mapping[int, float]
            if options.task == "regression":
                found = _measurements(own, source.unit, options.decimal, faults[name])
            else:
                read = _two_classes(own, source.unit, options, span)
                found, faults[name] = read.classes, faults[name] | read.faults
                positives.append(read.class_names[1])
                if read.class_names != ("0", "1"):
                    source.notes.append(f"In '{name}', the positive class is '{read.class_names[1]}'.")
        except GraphshiftError as error:
            raise GraphshiftError(f"In the column '{name}': {error}") from None
        values[:, position] = [found.get(place, np.nan) for place in source.places]
    dropped = _account_for_gaps(source, values, faults)
    metric: Metric = "rmse" if options.task == "regression" else "roc_auc"
    return Targets(tuple(cells), values, (), metric, dropped, () if set(positives) == {"1"} else tuple(positives))


def _take_several(name: str, cells: dict[int, str], unit: str) -> dict[int, str]:
    """Remove the cells that hold different values, and give the reason for each. A repeated value counts once."""
    faults = {}
    for place, cell in list(cells.items()):
        if len(values := values_in(cell)) > 1:
            faults[place] = f"several values: {', '.join(map(repr, values))}"
            del cells[place]
        else:
            cells[place] = "".join(values)
    if faults and all(word(cell) in NO_VALUE for cell in cells.values()):
        place, reason = min(faults.items())
        raise GraphshiftError(
            f"No label in '{name}' is a single value ({unit} {place} has {reason}). Keep one in each."
        )
    return faults


def _check_named(names: Sequence[str], what: str, cells: Mapping[str, Mapping[int, str]]) -> None:
    if names:
        known = _classes_of({cell for each in cells.values() for cell in each.values()})
        for name in names:
            if as_class(word(name)) not in known.values():
                raise unknown_name(what, name, sorted(filter(None, set(known.values())))[:50])


def _classes_of(cells: set[str]) -> dict[str, str]:
    return {cell: as_class(word(cell)) for cell in cells}


def _ignored(cells: Mapping[str, Mapping[int, str]], ignore: Sequence[str]) -> dict[str, dict[int, str]]:
    _check_named(ignore, "class for --ignore", cells)
    unwanted = set(_classes_of(set(ignore)).values())
    faults = {}
    for name, each in cells.items():
        meaning = _classes_of(set(each.values())) if ignore else {}
        faults[name] = {at: f"ignored class: '{cell}'" for at, cell in each.items() if meaning.get(cell) in unwanted}
    return faults


def _two_classes(cells: Mapping[int, str], unit: str, options: LabelOptions, span: int) -> Labels:
    positive = options.positive
    if options.threshold is None and positive:  # Each endpoint may have its own words.
        known = set(_classes_of(set(cells.values())).values())
        positive = [each for each in positive if as_class(word(each)) in known]
    read = read_labels(cells, unit, options.threshold, positive, options.decimal, span)
    if len(read.class_names) > 2:
        raise GraphshiftError(
            f"There are {len(read.class_names)} classes ({', '.join(read.class_names[:5])}), and each of several "
            "endpoints must have two. Merge them with --positive, or leave some out with --ignore."
        )
    return read


def _measurements(
    cells: Mapping[int, str], unit: str, decimal: Decimal | None, faults: dict[int, str]
) -> dict[int, float]:
    parts = {place: relation(word(cell)) for place, cell in cells.items()}
    numbers = read_numbers((text for _, text in parts.values()), decimal)
    values = {}
    for place, (sign, text) in parts.items():
        if text not in numbers:
            faults[place] = "no label" if text in NO_VALUE else f"label is not a number: '{cells[place]}'"
        elif sign not in ("", "=", "~"):
            faults[place] = f"censored value: '{cells[place]}'"
        elif len(numbers[text]) > 1:
            raise ambiguous(f"{unit} {place}", text, numbers[text])
        elif abs(numbers[text][0]) > limits.MAGNITUDE:
            raise GraphshiftError(
                f"'{cells[place]}' ({unit} {place}) is over the limit of {limits.MAGNITUDE:g}. Rescale the values, or "
                "leave this one out with --ignore if it stands for a gap."
            )
        else:
            values[place] = numbers[text][0]
    if not values:
        example = next((f"they are like '{cell}'" for cell in cells.values() if cell), "there are none")
        raise GraphshiftError(f"Regression needs exact numbers for labels, but {example}.")
    return values


def _account_for_gaps(
    source: InputData, values: np.ndarray, faults: Mapping[str, Mapping[int, str]]
) -> tuple[tuple[int, str], ...]:
    dropped: list[tuple[int, str]] = []
    for place, empty in zip(source.places, np.isnan(values).all(1).tolist(), strict=True):
        reasons = [
            each[place] + f" in '{name}'" * (len(faults) > 1)
            for name, each in faults.items()
            if each.get(place, "no label") != "no label"
        ]
        if empty:
            source.left_out[place] = "; ".join(reasons) or "no label"
        else:
            dropped += [(place, f"{reason}; the row's other values are used") for reason in reasons]
    for name, each in faults.items() if len(faults) > 1 else ():
        kinds = Counter(reason.partition(":")[0] for reason in each.values() if reason != "no label")
        if kinds:
            counts = ", ".join(f"{count:,} x {kind}" for kind, count in kinds.items())
            source.notes.append("Warning: " * (kinds.keys() != {"ignored class"}) + f"Left out of '{name}': {counts}.")
    return tuple(dropped)
