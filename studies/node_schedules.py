"""What `laptop`'s economies on node tasks cost ERM on validation, against `paper`."""

import msgspec
from attempts import Attempt, Log, arguments, attempt
from tabulate import tabulate

from graphshift.benchmark.protocols.loader import load_protocol

DATASETS = ("twitch", "good-cbas", "good-cbas-concept")
PROTOCOLS = ("paper", "laptop")


def under(protocol: str, dataset: str) -> Attempt:
    setup, run = load_protocol(protocol).setup(dataset), attempt(dataset, "erm", 1, {})
    return msgspec.structs.replace(run, schedule=setup.schedule, architecture=setup.architecture)


def main() -> None:
    workers, log = arguments(__doc__).workers, Log("node-schedules")
    runs = {(dataset, protocol): under(protocol, dataset) for dataset in DATASETS for protocol in PROTOCOLS}
    log.complete(runs.values(), workers)
    outcomes = {names: log[run] for names, run in runs.items()}
    rows = [
        [*names, len(each.curve), each.seconds, each.val, each.curve.index(each.val) + 1]
        for names, each in outcomes.items()
    ]
    headings = ["Dataset", "Protocol", "Epochs", "Seconds", "Best score", "At epoch"]
    print(tabulate(rows, headings, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
