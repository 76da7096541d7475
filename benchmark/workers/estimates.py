"""How long runs will take: by the size of the data at first, and by the finished runs from then on."""

from collections import defaultdict
from statistics import fmean

from ..planning.cells import PlannedCell

# For one node in one epoch of a network 32 wide, on one core. It gives only the order of magnitude.
_SECONDS = 5e-6


class Estimator:
    """Scales a guess by how far off it was for the same method and dataset, or else for the method, or for any run."""

    def __init__(self) -> None:
        self.ratios: dict[tuple[str, ...], list[float]] = defaultdict(list)

    def learn(self, cell: PlannedCell, seconds: float) -> None:
        for key in _keys(cell):
            self.ratios[key].append(seconds / _guess(cell))

    def seconds(self, cell: PlannedCell) -> float:
        return _guess(cell) * next((fmean(self.ratios[key][-20:]) for key in _keys(cell) if key in self.ratios), 1)


def _keys(cell: PlannedCell) -> list[tuple[str, ...]]:
    return [(cell.expected.row.method, cell.expected.dataset), (cell.expected.row.method,), ()]


def _guess(cell: PlannedCell) -> float:
    assert cell.built
    schedule, width = cell.specs[0].schedule, cell.specs[0].architecture.classifier.width
    share = min(1, schedule.subset[0] / cell.built.examples) if schedule.subset else 1
    epochs = min(schedule.epochs, schedule.min_epochs + 3 * schedule.patience)
    return _SECONDS * epochs * share * cell.built.nodes * width / 32
