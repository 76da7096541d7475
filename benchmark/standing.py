"""`status`: where the runs of a results folder stand."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from ..datasets.locations import expanded
from .phrases import counted
from .results import read_slots
from .slots import Slot, State

_ALWAYS = ("done", "running", "failed", "missing")
_LINES = 10


def status(out: str | Path) -> list[Slot]:
    """Every run that the results folder expects or holds, with its state."""
    return read_slots(expanded(out))


def summary(slots: Sequence[Slot], everything: bool = False) -> str:
    """Counts for each row, and then the runs that aren't done, with the reasons."""
    totals, by_row = Counter(slot.state for slot in slots), defaultdict[str, Counter](Counter)
    protocols = {slot.row.protocol for slot in slots}
    unfinished: dict[State, dict[tuple[str, str, str | None], list[int]]] = defaultdict(lambda: defaultdict(list))
    for slot in slots:
        row = f"{slot.row.protocol}: {slot.row.label}" if len(protocols) > 1 else slot.row.label
        by_row[row][slot.state] += 1
        if slot.state != "done":
            unfinished[slot.state]["" if slot.state == "skipped" else row, slot.dataset, slot.reason].append(slot.seed)
    states = [state for state in get_args(State) if state in _ALWAYS or totals[state]]
    width = max(map(len, by_row))
    lines = [f"{counted(len(slots), 'run')}: {', '.join(f'{totals[state]} {state}' for state in states)}.", ""]
    lines.append(" " * width + "".join(f"{state:>10}" for state in states))
    lines += [row.ljust(width) + "".join(f"{each[state]:>10}" for state in states) for row, each in by_row.items()]
    for state in states:
        details = [
            f"  {row} on {dataset}, {_seeds(seeds)}: {reason}" if row else f"  {dataset}: {reason}"
            for (row, dataset, reason), seeds in unfinished[state].items()
        ]
        if len(details) > _LINES and not everything:
            details[_LINES:] = [f"  and {len(details) - _LINES} more, which --all shows"]
        lines += ["", f"{state.capitalize()}:", *details] if details else []
    return "\n".join("".join(letter if letter.isprintable() else " " for letter in line) for line in lines)


def _seeds(seeds: list[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"
