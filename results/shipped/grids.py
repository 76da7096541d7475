"""Train what a shipped leaderboard lacks, rewrite its tables and reports, and pack its records into one file."""

import argparse
import os
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import dropwhile
from pathlib import Path
from typing import Any

from graphshift.benchmark import report, run, table
from graphshift.benchmark.options import RunOptions
from graphshift.benchmark.planning.cells import Cell
from graphshift.benchmark.planning.data import BuiltDataset, build
from graphshift.benchmark.planning.plan import plan
from graphshift.benchmark.protocols.loader import Protocol, load_protocol
from graphshift.benchmark.storage.baselines import Baselines
from graphshift.benchmark.storage.files import pack, read_plans, write_plan
from graphshift.benchmark.storage.ledger import Ledger
from graphshift.benchmark.storage.records import Expected, Plan, now
from graphshift.benchmark.workers.backlog import Backlog
from graphshift.datasets import GraphshiftError
from graphshift.datasets.availability import availability_of
from graphshift.datasets.cache.locations import expanded
from graphshift.datasets.errors import check_names
from graphshift.datasets.registry import DatasetSpec, resolve

PROTOCOL = load_protocol("laptop")
CLONE = Path(__file__).parents[2]
REPORT_INPUTS = ("records*", "records/*", "trials", "trials/*", "plans", "about.txt", "notes.txt")
"""A folder's time changes when a file in it is written or deleted."""


@dataclass(frozen=True)
class Grid:
    methods: Sequence[str]
    datasets: Sequence[str]
    settings: dict[str, Any] = field(default_factory=dict)
    folder: str = "."
    seeds: int | None = None
    trials: int | None = None
    protocol: Protocol = field(default_factory=lambda: PROTOCOL)

    def part(self, methods: Collection[str] | None, seeds: int | None, datasets: Collection[str] | None) -> "Grid":
        """Only these of its methods and datasets, and only its first seeds."""
        grid = replace(self, seeds=seeds) if seeds is not None and seeds < (self.seeds or self.protocol.seeds) else self
        if datasets is not None:
            wanted = _variants(datasets)
            grid = replace(grid, datasets=[name for name in _variants(self.datasets) if name in wanted])
        return grid if methods is None else replace(grid, methods=[name for name in self.methods if name in methods])

    def arguments(self, root: Path) -> dict[str, Any]:
        """For `run`."""
        names = ("methods", "datasets", "settings", "seeds", "trials")
        where = {"protocol": self.protocol.name, "out": root / self.folder}
        return {name: getattr(self, name) for name in names} | where


class Survey:
    """Finds what a folder lacks, as `run` would. It downloads nothing: records describe the data that isn't here."""

    def __init__(self, folder: Path, read_data: bool = False, **where: Any) -> None:
        self.ledger, self.read_data, self.where = Ledger(folder), read_data, where | {"offline": True}
        oldest_first = sorted(self.ledger.records.values(), key=lambda record: record.finished)
        self.recorded = {record.recipe.data.name: record.recipe.data for record in oldest_first}
        self.found: dict[tuple[str, str], BuiltDataset | str] = {}

    def options(self, grid: Grid) -> RunOptions:
        return RunOptions(**grid.arguments(Path()) | self.where)

    def cells(self, grid: Grid) -> list[Cell]:
        return plan(self.options(grid), find=self._find)

    def lacking(self, grid: Grid) -> list[str]:
        """The datasets on which some run has no finished record."""
        cells = self.cells(grid)
        backlog = Backlog(cells, self.options(grid), self.ledger, Baselines(None, self.ledger.folder))
        names = [spec.recipe.data.name for spec in backlog.remaining()]
        return list(dict.fromkeys([*names, *(c.expected.dataset for c in cells if c.skipped_for == "dataset")]))

    def _find(self, options: RunOptions, spec: DatasetSpec) -> BuiltDataset | str:
        if spec.name not in self.recorded:
            return "No run has used it."
        if (key := (options.rules.name, spec.name)) not in self.found:
            sources = availability_of(spec.name, options.locations) if self.read_data else []
            here = {source.spec.provenance for source in sources if source.present or source.blocked}
            # An absent source would be reported as failed, although `run` may still download it.
            wanted = list(dropwhile(lambda kind: kind not in here, options.rules.setup(spec.name, spec.own).sources))
            self.found[key] = build(options, spec, wanted) if here else BuiltDataset(self.recorded[spec.name])
        return self.found[key]


def complete(
    grids: Sequence[Grid],
    root: Path,
    methods: Collection[str] | None = None,
    seeds: int | None = None,
    packed: bool = False,
    datasets: Collection[str] | None = None,
    **where: Any,
) -> list[str]:
    """Returns what kept runs from finishing. `methods`, `seeds` and `datasets` choose a part. `where` is for `run`."""
    check_names("method", methods or (), dict.fromkeys(name for grid in grids for name in grid.methods))
    check_names("dataset", _variants(datasets or ()), _variants([name for grid in grids for name in grid.datasets]))
    faults = []
    survey = cache(lambda folder: Survey(folder, read_data=methods is None or bool(methods), **where))
    for whole in grids:
        grid, out = whole.part(methods, seeds, datasets), root / whole.folder
        if grid.methods and grid.datasets and (lacking := survey(out).lacking(grid)):
            # The runs that a grid in a folder of its own has in common with the table train only once.
            baselines = root if out != root and survey(root).ledger.records else None
            outcome = run(**grid.arguments(root) | {"datasets": lacking, "baselines": baselines} | where)
            faults += [*outcome.unavailable.values(), *outcome.failures]
            survey.cache_clear()
        # The tables must show the runs that were left out as missing.
        if grid != whole and survey(out).recorded and survey(out).lacking(whole):
            expected = [cell.expected for cell in survey(out).cells(whole) if cell.skipped_for != "dataset"]
            # Only the data tells where a method is skipped. Without it, keep a plan that has the same extent.
            stored = [entry for each in read_plans(out).values() for entry in each.expected]
            if survey(out).read_data or not _extent(expected) <= _extent(stored):
                write_plan(out, Plan(created=now(), expected=expected))
    folders = list(dict.fromkeys(root / grid.folder for grid in grids))
    for folder in folders if packed else ():
        pack(folder)
    _refresh_reports(root, folders)
    return faults


def _variants(names: Collection[str]) -> list[str]:
    return [spec.name for spec in resolve(names)]


def _extent(entries: Sequence[Expected]) -> set[tuple[str, int]]:
    """Each row and each dataset, with its seeds."""
    return {(name, seed) for entry in entries for name in (entry.row.label, entry.dataset) for seed in entry.seeds}


def _refresh_reports(root: Path, folders: Sequence[Path]) -> None:
    """Drawing takes most of the time. So, as in make, a report is kept if it is newer than the runs and the code."""
    code = [path for name in ("benchmark", "methods", "datasets") for path in (CLONE / name).rglob("*.*")]
    inputs = [path for pattern in REPORT_INPUTS for path in root.rglob(pattern)]
    changed = max(path.stat().st_mtime for path in (*code, *inputs) if "__pycache__" not in path.parts)
    pages = [folder / "report.html" for folder in folders]
    for page in pages:
        if page.parent.is_dir() and not page.exists():  # A report links only to those that exist.
            page.touch()
            os.utime(page, (0, 0))
    for page in pages:
        if not page.exists() or page.stat().st_mtime <= changed:
            report(page.parent)


def main(grids: Sequence[Grid], shipped: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default=shipped, help="a new folder trains everything afresh")
    parser.add_argument("--workers", type=int, help="runs at one time (default: one per core)")
    parser.add_argument("--methods", nargs="*", help="train only these; without a name, train nothing and read no data")
    parser.add_argument("--datasets", nargs="+", help="train only on these")
    parser.add_argument("--seeds", type=int, help="train only the first so many seeds")
    args = parser.parse_args()
    try:
        root = expanded(args.out)
        packed = root.resolve() == shipped.resolve()
        faults = complete(grids, root, args.methods, args.seeds, packed, args.datasets, workers=args.workers)
    except GraphshiftError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command resumes.")
    print(table(args.out))
    sys.exit("\n".join(dict.fromkeys(faults)) or 0)
