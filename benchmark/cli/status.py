"""`graphshift status`."""

from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import get_args

from ..storage.states import Slot, State, status
from ..text import aligned, counted, printable_line
from .options import add_out, out_folder

_ALWAYS = ("done", "running", "failed", "missing")
_LINES = 10


def add_arguments(parser: ArgumentParser) -> None:
    add_out(parser)
    parser.add_argument("--all", action="store_true", help="list every run that isn't done, not only the first few")


def execute(args: Namespace) -> int:
    print(summary(status(out_folder(args)), everything=args.all))
    return 0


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
    counts = [[row, *(each[state] for state in states)] for row, each in by_row.items()]
    lines = [f"{counted(len(slots), 'run')}: {', '.join(f'{totals[state]} {state}' for state in states)}.", ""]
    lines += aligned(["", *states], counts)
    for state in states:
        details = [
            f"  {row} on {dataset}, {_seeds(seeds)}: {reason}" if row else f"  {dataset}: {reason}"
            for (row, dataset, reason), seeds in unfinished[state].items()
        ]
        if len(details) > _LINES and not everything:
            details[_LINES:] = [f"  and {len(details) - _LINES} more, which --all shows"]
        lines += ["", f"{state.capitalize()}:", *details] if details else []
    return "\n".join(map(printable_line, lines))


def _seeds(seeds: list[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"
