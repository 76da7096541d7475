"""How long runs will take: by a rough count of their work at first, and by the runs that have finished from then on."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from .records import Recipe


@dataclass(frozen=True)
class Size:
    """A training set, by its number of graphs and its mean graph."""

    graphs: int
    nodes: float
    arcs: float
    features: int


def guess(recipe: Recipe, size: Size) -> float:
    """Seconds on one core. The constants give the order of magnitude, and `Estimator` corrects them."""
    schedule = recipe.schedule
    graphs = min(size.graphs, schedule["subset"][0]) if schedule["subset"] else size.graphs
    epochs = min(schedule["epochs"], schedule["min_epochs"] + 3 * schedule["patience"])
    seconds = 0.0
    for part in ("generator", "classifier"):
        layers, width = (recipe.architecture[part][name] for name in ("layers", "width"))
        products = size.nodes * width * (4 * layers * width + size.features) * 5e-11
        seconds += products + layers * ((size.nodes + size.arcs) * width * 3e-9 + 6e-4 / schedule["batch_size"])
    return epochs * graphs * seconds


class Estimator:
    """Scales guesses by how far off they were for the same method and dataset or, failing that, for either."""

    def __init__(self) -> None:
        self.ratios: dict[tuple[str, str], list[float]] = defaultdict(list)
        self.known: dict[tuple[str, str], float] = {}

    def learn(self, recipe: Recipe, size: Size, seconds: float) -> None:
        if seconds > 0:
            self.ratios[recipe.method, recipe.data.name].append(seconds / guess(recipe, size))
            self.known.clear()

    def seconds(self, recipe: Recipe, size: Size) -> float:
        key = recipe.method, recipe.data.name
        if key not in self.known:
            self.known[key] = fmean(self.ratios[key]) if key in self.ratios else self._from_others(*key)
        return self.known[key] * guess(recipe, size)

    def _from_others(self, method: str, dataset: str) -> float:
        means = {key: fmean(values) for key, values in self.ratios.items()}
        overall = fmean(means.values()) if means else 1.0
        of_method = fmean([mean for key, mean in means.items() if key[0] == method] or [overall])
        of_dataset = fmean([mean for key, mean in means.items() if key[1] == dataset] or [overall])
        return of_method * of_dataset / overall
