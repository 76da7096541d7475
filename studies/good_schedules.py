"""ERM on GOOD's validation splits, with the networks and schedules that `laptop` could have had."""

from itertools import product
from statistics import fmean
from typing import NamedTuple

from attempts import Attempt, Log, arguments, attempt, label


class Candidate(NamedTuple):
    width: int
    dropout: float
    batch_size: int
    epochs: int

    def on(self, dataset: str, seed: int) -> Attempt:
        """As in GOOD, nothing stops early, and the learning rate falls after three quarters of the epochs."""
        length = {"epochs": self.epochs, "min_epochs": self.epochs, "lr_drop": self.epochs * 3 // 4}
        run = attempt(dataset, "erm", seed, {}, batch_size=self.batch_size, **length)
        return run.with_networks(width=self.width, dropout=self.dropout)


CANDIDATES = {
    "good-motif": [(32, 0.0, 128, 40), (32, 0.5, 128, 40), (64, 0.0, 128, 40), (32, 0.5, 32, 20), (64, 0.5, 128, 20)],
    "good-hiv": [(32, 0.5, 128, 24), (32, 0.5, 32, 14), (64, 0.5, 128, 14)],
}
TRIED_ON = {
    "good-motif": list(product(["good-motif-basis", "good-motif-size"], [1, 2])),
    "good-hiv": [("good-hiv-scaffold", 1)],
}


def main() -> None:
    args, log = arguments(__doc__, list(CANDIDATES)), Log("good-schedules")
    for family in args.datasets:
        candidates = [Candidate(*values) for values in CANDIDATES[family]]
        runs = {each: [each.on(dataset, seed) for dataset, seed in TRIED_ON[family]] for each in candidates}
        log.complete([run for tried in runs.values() for run in tried], args.workers)
        seconds = {each: fmean(log[run].seconds for run in tried) for each, tried in runs.items()}
        rows = {f"{label(each._asdict())} ({seconds[each]:.0f} s)": tried for each, tried in runs.items()}
        print(log.table(rows), end="\n\n")
    print(log.cost())


if __name__ == "__main__":
    main()
