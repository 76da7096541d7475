"""`--set`: from the user's values to a method's rows, one for each combination."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

import msgspec

from ...datasets.errors import GraphshiftError, unknown_name
from ..plugins.registry import MethodRef
from ..protocols.schema import Schedule
from ..storage.records import BUDGET, OPTIMISER, Value, label_name, label_value
from .request import MAX_COUNT


@dataclass(frozen=True)
class Overrides:
    """One row's values: for the method's `Config`, and for the schedule."""

    settings: dict[str, Any]
    schedule: dict[str, Any]

    def shown(self, config: Any, schedule: Schedule) -> dict[str, Value]:
        """The same values once checked, as a row's label has them."""
        shown = {name: getattr(schedule, name) for name in self.schedule}
        for name in self.settings:
            shown[label_name(name)] = label_value(getattr(config, name))
        return shown


def parse(assignments: Iterable[str]) -> dict[str, list[str]]:
    """`dlg.alpha=0,0.25` as {"dlg.alpha": ["0", "0.25"]}. Commas inside square brackets belong to one value."""
    settings: dict[str, list[str]] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        values = [value.strip() for value in re.split(r",(?![^\[]*\])", text)]
        if not name or not all(values):
            raise GraphshiftError(
                f"--set takes METHOD.NAME=VALUE, or several values between commas, not '{assignment}'."
            )
        if name in settings:
            raise GraphshiftError(f"--set gives {name} twice. To try several values, put commas between them.")
        settings[name] = values
    return settings


def rows_of(refs: Sequence[MethodRef], settings: Mapping[str, Any]) -> dict[str, list[Overrides]]:
    """By method, its rows. `erm.lr` takes the place of a bare `lr`, which is for every method."""
    by_lower = {ref.name.lower(): ref for ref in refs}
    shared: dict[tuple[bool, str], list] = {}
    own: dict[str, dict[tuple[bool, str], list]] = {ref.name: {} for ref in refs}
    for target, given in settings.items():
        owner, _, name = target.rpartition(".")
        if owner and owner.lower() not in by_lower:
            hint = unknown_name("method", owner, own)
            raise GraphshiftError(f"--set {target} is for a method that --methods doesn't name. {hint}")
        ref = by_lower.get(owner.lower())
        key, values = _find(name, ref, refs), own[ref.name] if ref else shared
        if key in values:
            raise GraphshiftError(f"--set gives {target} twice. To try several values, put commas between them.")
        swept = given.tolist() if hasattr(given, "tolist") else given
        values[key] = [_typed(value) for value in (swept if isinstance(swept, list | tuple | range) else [swept])]
    return {name: _combinations(name, shared | values) for name, values in own.items()}


def with_values(schedule: Schedule, values: Mapping[str, Any]) -> Schedule:
    for name, value in values.items():
        try:
            schedule = msgspec.convert(msgspec.structs.asdict(schedule) | {name: value}, Schedule, strict=False)
        except msgspec.ValidationError as error:
            raise GraphshiftError(f"Bad value '{value}' for {name}: {str(error).partition(' - at ')[0]}.") from None
        if not math.isfinite(getattr(schedule, name)):
            raise GraphshiftError(f"Bad value '{value}' for {name}: it must be a finite number.")
    # A row that is labelled min_epochs=30 trains for 30, also where the protocol stops sooner.
    least = schedule.min_epochs if "min_epochs" in values else 0
    return msgspec.structs.replace(schedule, epochs=max(schedule.epochs, least))


def check_json(method: str, settings: Mapping[str, Any]) -> None:
    """Values that are set or drawn go to workers and into records as JSON."""
    for name, value in settings.items():
        try:
            msgspec.json.encode(value)
        except TypeError:
            raise GraphshiftError(
                f"{method}.{name} can't be set or tuned to a {type(value).__name__}. Use numbers, flags, text or "
                'tuples of them: a name such as "relu" can stand for a function.'
            ) from None


def setting_names(ref: MethodRef) -> list[str]:
    return [field.name for field in fields(ref.load().Config)]


def _find(typed: str, ref: MethodRef | None, refs: Sequence[MethodRef]) -> tuple[bool, str]:
    """Whether a name is one of the method's own settings, and its proper spelling."""
    own, wanted = setting_names(ref) if ref else [], typed.replace("-", "_")
    known = [*((True, name) for name in own), *((False, name) for name in OPTIMISER)]
    matches = [key for key in known if key[1] == wanted] or [key for key in known if key[1].lower() == wanted.lower()]
    if matches:
        return matches[0]
    if wanted in (*BUDGET, "seeds"):
        raise GraphshiftError(f"Use --{wanted} in place of --set {wanted}.")
    if ref:
        raise unknown_name(f"setting of {ref.name}", typed, [name for _, name in known])
    if owners := [f"{each.name}.{wanted}" for each in refs if wanted in setting_names(each)]:
        raise GraphshiftError(f"Say whose setting '{typed}' is: --set {' or '.join(owners)}.")
    raise unknown_name("optimiser setting", typed, OPTIMISER)


def _combinations(method: str, values: dict[tuple[bool, str], list]) -> list[Overrides]:
    count = math.prod(map(len, values.values()))
    if not 0 < count <= MAX_COUNT:
        raise GraphshiftError(f"--set gives {method} {count} rows, and it must give from 1 to {MAX_COUNT}.")
    rows = []
    for combination in product(*values.values()):
        rows.append(row := Overrides({}, {}))
        for (is_own, name), value in zip(values, combination, strict=True):
            (row.settings if is_own else row.schedule)[name] = value
    return rows


def _typed(value: Any) -> Any:
    """A value as typed, in the form that msgspec converts: ".5" gains its zero, and "[1,2]" is a list."""
    if not isinstance(value, str):
        return value.tolist() if hasattr(value, "tolist") else value
    if value.startswith("[") and value.endswith("]"):
        return [_typed(part.strip().strip("\"'")) for part in value[1:-1].split(",") if part.strip()]
    return repr(float(value)) if re.fullmatch(r"[+-]?(\.\d+|\d+\.)([eE][+-]?\d+)?", value) else value
