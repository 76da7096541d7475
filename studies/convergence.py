"""What `laptop`'s economies cost ERM on validation: at two widths, under its schedule and when trained on unstopped."""

from attempts import Attempt, Log, arguments, attempt
from tabulate import tabulate

from graphshift.benchmark.protocols.loader import load_protocol
from graphshift.benchmark.protocols.schema import Schedule
from graphshift.benchmark.training.checkpoints import History

EPOCHS = {"ec50-assay": 100, "ki-standin-assay": 100, "mnist-75sp": 60, "graph-sst2": 15, "molhiv": 60}
WIDTHS = {
    "ec50-assay": (64, 32),
    "ki-standin-assay": (64, 32),
    "mnist-75sp": (32,),
    "graph-sst2": (128, 64),
    "molhiv": (64, 32),
}


def unstopped(dataset: str, width: int) -> Attempt:
    """Patience has no effect here. It is fixed so that a change to the protocol's leaves the log valid."""
    run = attempt(dataset, "erm", 1, {}, epochs=EPOCHS[dataset], min_epochs=EPOCHS[dataset], patience=5)
    return run.with_networks(width=width)


def stopped(curve: list[float], schedule: Schedule) -> list[float]:
    """The part of a curve that a run under this schedule would have trained."""
    history = History()
    while history.epochs < min(schedule.epochs, len(curve)) and history.waited < schedule.patience:
        history.add({}, curve[history.epochs], schedule.min_epochs)
    return curve[: history.epochs]


def main() -> None:
    args, log = arguments(__doc__, list(EPOCHS)), Log("convergence")
    runs = {(name, width): unstopped(name, width) for name in args.datasets for width in WIDTHS[name]}
    log.complete(runs.values(), args.workers)
    rows = []
    for (name, width), run in runs.items():
        whole = log[run].curve
        part = stopped(whole, load_protocol("laptop").setup(name).schedule)
        rows.append([name, width, len(part), max(part), len(whole), max(whole)])
    headings = ["Dataset", "Width", "Stops after", "Best by then", "Trained on to", "Best by then"]
    print(tabulate(rows, headings, "github", floatfmt=".1f"), log.cost(), sep="\n\n")


if __name__ == "__main__":
    main()
