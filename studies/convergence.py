"""Whether `laptop` stops too early: ERM's validation score under its schedule, and when trained on without stopping."""

from attempts import Attempt, Log, arguments, attempt
from tabulate import tabulate

from graphshift.benchmark.checkpoints import History
from graphshift.benchmark.protocol import Schedule, load_protocol

EPOCHS = {"ec50-assay": 100, "ki-standin-assay": 100, "mnist-75sp": 60, "graph-sst2": 15, "molhiv": 60}


def unstopped(dataset: str) -> Attempt:
    """Patience has no effect here. It is fixed so that a change to the protocol's leaves the log valid."""
    return attempt(dataset, "erm", 1, {}, epochs=EPOCHS[dataset], min_epochs=EPOCHS[dataset], patience=5)


def stopped(curve: list[float], schedule: Schedule) -> list[float]:
    """The part of a curve that a run under this schedule would have trained."""
    history = History()
    while history.epochs < min(schedule.epochs, len(curve)) and history.waited < schedule.patience:
        history.add({}, curve[history.epochs], schedule.min_epochs)
    return curve[: history.epochs]


def main() -> None:
    args, log = arguments(__doc__, list(EPOCHS)), Log("convergence")
    log.complete(map(unstopped, args.datasets), args.workers)
    rows = []
    for name in args.datasets:
        whole = log[unstopped(name)].curve
        part = stopped(whole, load_protocol("laptop").setup(name).schedule)
        rows.append([name, len(part), max(part), len(whole), max(whole)])
    headings = ["Dataset", "Stops after", "Best by then", "Trained on to", "Best by then"]
    print(tabulate(rows, headings, "github", floatfmt=".1f"), log.cost(), sep="\n\n")


if __name__ == "__main__":
    main()
