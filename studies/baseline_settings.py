"""The baselines' unpublished settings: a few values for each method, tried with one seed on short runs."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from attempts import Attempt, Log, arguments, attempt, label
from tabulate import tabulate

# By the variant that chooses for its family. Each is about a third of a run of the grid.
EPOCHS = {"tpg-0.8-0.9": 40, "spmotif-0.9": 10, "ec50-assay": 12, "mnist-75sp": 5, "graph-sst2": 2, "molhiv": 5}
TPG, SPMOTIF, EC50, MNIST, SST2, MOLHIV = TABLE_1 = list(EPOCHS)
MOTIF, HIV = "good-motif-basis", "good-hiv-scaffold"
EPOCHS |= {MOTIF: 14, HIV: 7}
MODES = ("hard", "soft")


@dataclass(frozen=True)
class GridSearch:
    """Every combination of `values`, scored by its mean over `datasets`, which are variants of one family."""

    method: str
    datasets: tuple[str, ...]
    values: dict[str, tuple[Any, ...]]

    @property
    def candidates(self) -> list[dict[str, Any]]:
        return [dict(zip(self.values, each, strict=True)) for each in product(*self.values.values())]

    def runs(self, settings: dict[str, Any]) -> list[Attempt]:
        return [attempt(name, self.method, 1, settings, epochs=EPOCHS[self.datasets[0]]) for name in self.datasets]

    def winner(self, log: Log) -> dict[str, Any]:
        """The candidate with the best validation score, and the first among equals."""
        return max(self.candidates, key=lambda settings: log.mean(self.runs(settings)))


def on_each(method: str, datasets: list[str], **values: tuple[Any, ...]) -> list[GridSearch]:
    return [GridSearch(method, (name,), values) for name in datasets]


DIR_ALPHAS, GIL_WEIGHTS = (1e-6, 1e-4, 1e-2), (1e-5, 1e-3, 1e-1)
SEARCHES = [
    # The assistant matters in another way where the shortcut is the weaker predictor, so both kinds of variant count.
    GridSearch("gala", (TPG, "tpg-0.8-0.7"), {"assistant_epochs": (1, 3, 10, None)}),
    *on_each("dir", [TPG, EC50], mode=MODES, alpha=DIR_ALPHAS),
    *on_each("dir", [SPMOTIF], alpha=DIR_ALPHAS),
    *on_each("gil", [TPG, EC50], mode=MODES, weight=GIL_WEIGHTS),
    *on_each("gil", [SPMOTIF, MNIST, SST2, MOLHIV], weight=GIL_WEIGHTS),
    *on_each("irm", TABLE_1, weight=(0.1, 1.0, 10.0)),
    *on_each("vrex", TABLE_1, weight=(0.1, 1.0, 10.0)),
    *on_each("ciga", TABLE_1, alpha=(0.5, 4.0, 32.0)),
    *on_each("gala", [SPMOTIF, MNIST, MOLHIV], alpha=(0.5, 4.0, 32.0)),
    *on_each("jtt", [TPG, SPMOTIF, EC50], upsample=(2, 4, 6)),
    *on_each("logit-correction", [TPG, SPMOTIF, EC50], weight=(0.5, 1.0, 1.5)),
    *(
        GridSearch("disc", variants, {"reweight": (True, False)})
        for variants in [(TPG, "tpg-0.8-0.7"), (MOTIF, "good-motif-size"), (HIV,)]
    ),
]


def main() -> None:
    args, log = arguments(__doc__, list(EPOCHS)), Log("baseline-settings")
    searches = [search for search in SEARCHES if search.datasets[0] in args.datasets]
    log.complete((run for search in searches for each in search.candidates for run in search.runs(each)), args.workers)
    rows = [
        [search.method, ", ".join(search.datasets), label(each), log.mean(search.runs(each)), "best" * chosen]
        for search in searches
        for each in search.candidates
        for chosen in [each == search.winner(log)]
    ]
    headers = ["Method", "Datasets", "Settings", "Validation", ""]
    print(tabulate(rows, headers, "github", floatfmt=".1f"), log.cost(), sep="\n\n")


if __name__ == "__main__":
    main()
