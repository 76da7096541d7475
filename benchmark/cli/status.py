"""`graphshift status`."""

from argparse import ArgumentParser, Namespace
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

from ..storage.paths import TRIALS
from ..storage.records import Record
from ..storage.states import Slot, State, failures, status
from ..text import aligned, counted, printable_line
from .options import add_out, out_folder

_ALWAYS = ("done", "running", "failed", "missing")
_LINES = _EPOCHS = 10


def add_arguments(parser: ArgumentParser) -> None:
    add_out(parser)
    parser.add_argument("--all", action="store_true", help="list every unfinished run, or every epoch of a failure")
    parser.add_argument("--failures", action="store_true", help="show the tracebacks and curves of the failed runs")


def execute(args: Namespace) -> int:
    slots = status(out := out_folder(args))
    print(failure_details(failures(out), args.all) if args.failures else summary(slots, args.all))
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
    if totals["failed"]:
        lines += ["", "--failures shows the tracebacks and curves of the failed runs."]
    return "\n".join(map(printable_line, lines))


def failure_details(records: Mapping[Path, Record], everything: bool = False) -> str:
    """Each traceback once, after the runs that ended in it and their last epochs."""
    by_cause = defaultdict(list)
    for path, record in records.items():
        by_cause[record.traceback or record.error or ""].append(path)
    lines = []
    for cause, found in by_cause.items():
        for path in found:
            record = records[path]
            which = "a trial" if path.parent.parent.name == TRIALS else f"seed {record.seed}"
            epochs = counted(record.epochs, "epoch")
            lines += [f"{record.row.label} on {record.recipe.data.name}, {which}, after {epochs}"]
            lines += [f"  {line}" for line in (path, *_curves(record, everything))]
        lines += ["", *cause.split("\n"), ""]
    return "\n".join(map(printable_line, lines[:-1])) or "No run has failed."


def _curves(record: Record, everything: bool) -> list[str]:
    epochs = enumerate(zip(*record.curves.values(), strict=False), 1)
    rows = [[epoch, *(f"{value:g}" for value in values)] for epoch, values in epochs]
    header = ["epoch", *map(printable_line, record.curves)]
    return aligned(header, rows if everything else rows[-_EPOCHS:]) if rows else []


def _seeds(seeds: list[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"
