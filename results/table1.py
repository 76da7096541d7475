"""Train what the shipped results lack, then rewrite their tables and reports. Data is needed only where runs lack."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphshift.benchmark import report, run, table
from graphshift.benchmark.planning.cells import expected_on
from graphshift.benchmark.planning.request import Request
from graphshift.benchmark.protocols.loader import load_protocol
from graphshift.benchmark.storage.files import read_records
from graphshift.benchmark.storage.records import Expected, Record
from graphshift.datasets import GraphshiftError
from graphshift.datasets.cache.locations import Locations, expanded
from graphshift.datasets.registry import resolve
from graphshift.methods.catalog import PAPER_METHODS

SHIPPED = Path(__file__).parent / "laptop"
PROTOCOL = load_protocol("laptop")


@dataclass(frozen=True)
class Grid:
    methods: Sequence[str]
    datasets: Sequence[str]
    settings: dict[str, Any] = field(default_factory=dict)
    folder: str = "."

    def expected(self, records: dict[str, Record]) -> dict[str, list[Expected]]:
        """By dataset, what today's methods and protocol expect on the records' data. Empty if no record has used it."""
        where = Locations.resolve(None, None, None)
        request = Request(PROTOCOL, self.methods, self.datasets, PROTOCOL.seeds, None, self.settings, None, 1, where)
        newest_last = sorted(records.values(), key=lambda record: record.finished)
        data = {record.recipe.data.name: record.recipe.data for record in newest_last}
        names = [spec.name for spec in resolve(self.datasets, where.cache)]
        return {name: expected_on(request, data[name]) if name in data else [] for name in names}

    def lacking(self, root: Path) -> list[str]:
        """The datasets on which some run has no finished record."""
        done = _done(root / self.folder)
        return [
            name
            for name, cells in self.expected(done).items()
            if not cells or any(cell.recipe.run_id(seed) not in done for cell in cells for seed in cell.seeds)
        ]


GRIDS = [
    Grid(PAPER_METHODS, PROTOCOL.datasets),
    Grid(["dlg-plus", "jtt", "logit-correction"], ["tpg", "ec50", "spmotif"]),
    Grid(
        ["erm", "dlg"],
        ["spmotif-0.9", "mnist-75sp"],
        {"dlg.alpha": [0, 0.25, 0.5, 0.75], "dlg.consistency": [True, False]},
        "ablation",
    ),
]


def _done(out: Path) -> dict[str, Record]:
    return {run_id: record for run_id, record in read_records(out).items() if record.status == "done"}


def complete(grids: Sequence[Grid], root: Path, **where: Any) -> list[str]:
    """Returns what kept runs from finishing. `where` goes to `run`."""
    faults = []
    for grid in grids:
        if datasets := grid.lacking(root):
            out = root / grid.folder
            # The runs that a grid in a folder of its own has in common with the table train only once.
            folders = {"out": out, "baselines": root if out != root and _done(root) else None}
            outcome = run(grid.methods, datasets, protocol=PROTOCOL.name, settings=grid.settings, **folders, **where)
            faults += [*outcome.unavailable.values(), *outcome.failures]
    # A report links to those that exist already, so each page below is written before the main one and after it.
    below = list(dict.fromkeys(grid.folder for grid in grids if grid.folder != "."))
    for folder in [*(each for each in below if not (root / each / "report.html").exists()), ".", *below]:
        report(root / folder)
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default=SHIPPED, help="a new folder trains everything afresh")
    parser.add_argument("--workers", type=int, help="runs at one time (default: one per core)")
    args = parser.parse_args()
    try:
        faults = complete(GRIDS, expanded(args.out), workers=args.workers)
    except GraphshiftError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command resumes.")
    print(table(args.out))
    sys.exit("\n".join(dict.fromkeys(faults)) or 0)


if __name__ == "__main__":
    main()
