"""The baselines' unpublished settings: three values for each method, tried once on one variant of each family."""

from attempts import Attempt, Log, arguments, attempt
from tabulate import tabulate

# About a third of a run of the grid.
EPOCHS = {"tpg-0.8-0.9": 40, "spmotif-0.9": 10, "ec50-assay": 12, "mnist-75sp": 5, "graph-sst2": 2, "molhiv": 5}
# Spread over the ranges that the methods' papers search.
CANDIDATES: dict[str, tuple[str, tuple[float, ...]]] = {
    "irm": ("weight", (0.1, 1.0, 10.0)),
    "vrex": ("weight", (0.1, 1.0, 10.0)),
    "dir": ("alpha", (1e-4, 1e-2, 1.0)),
    "gil": ("weight", (1e-5, 1e-3, 1e-1)),
    "ciga": ("alpha", (0.5, 4.0, 32.0)),
    "gala": ("alpha", (0.5, 4.0, 32.0)),
    "jtt": ("upsample", (2, 4, 6)),
    "logit-correction": ("weight", (0.5, 1.0, 1.5)),
}
# The others have a published value or, for the two controls, aren't run.
ONLY_ON = {
    "dir": ("ec50-assay",),
    "gala": ("spmotif-0.9", "mnist-75sp", "molhiv"),
    "jtt": ("tpg-0.8-0.9", "spmotif-0.9", "ec50-assay"),
    "logit-correction": ("tpg-0.8-0.9", "spmotif-0.9", "ec50-assay"),
}


def candidates(method: str, dataset: str) -> dict[float, Attempt]:
    setting, values = CANDIDATES[method]
    if dataset not in ONLY_ON.get(method, EPOCHS):
        return {}
    return {value: attempt(dataset, method, 1, {setting: value}, epochs=EPOCHS[dataset]) for value in values}


def winner(log: Log, tried: dict[float, Attempt]) -> float:
    """The value with the best validation score, and the smallest among equals."""
    return max(tried, key=lambda value: log[tried[value]].val)


def main() -> None:
    args, log = arguments(__doc__, list(EPOCHS)), Log("baseline-settings")
    tried = {(method, name): candidates(method, name) for name in args.datasets for method in CANDIDATES}
    log.complete((each for cell in tried.values() for each in cell.values()), args.workers)
    rows = []
    for (method, name), cell in tried.items():
        if cell:
            scores = [f"{value:g}: {log[each].val:.1f}" for value, each in cell.items()]
            rows.append([method, name, CANDIDATES[method][0], *scores, f"{winner(log, cell):g}"])
    print(tabulate(rows, ["Method", "Dataset", "Setting", "", "", "", "Chosen"], "github"), log.cost(), sep="\n\n")


if __name__ == "__main__":
    main()
