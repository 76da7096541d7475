"""What DLG's paper leaves open, and what the chosen DLG's masks learn."""

from attempts import Log, arguments
from dlg_masks import mask_table, masks
from search import Search

DLG = Search(
    "dlg-choices",
    "dlg",
    # The plainest reading of the paper. The classifier's input is the protocol's.
    start={
        "alpha": 0.5,
        "temperature": 1.0,
        "sample": "soft",
        "stop_target": False,
        "inference": "weights",
        "shared_mlp": False,
        "scaled": True,
        "candidates": "own",
    },
    changes=[
        {"alpha": 0.1},
        {"alpha": 0.9},
        {"temperature": 0.3},
        {"sample": "hard"},
        {"stop_target": True},
        {"inference": "threshold"},
        {"shared_mlp": True},
        {"scaled": False},
        {"candidates": "all"},
    ],
    short={"tpg-0.8-0.9": 30, "spmotif-0.9": 8},
    long={"tpg-0.8-0.9": 100, "spmotif-0.9": 20, "ec50-assay": 20, "mnist-75sp": 10},
)
# Measured but never adopted, since it changes the classifier's depth, which all methods must share.
OTHER_INPUT = {"tpg-0.8-0.9": "feat", "spmotif-0.9": "raw"}


def main() -> None:
    workers, log = arguments(__doc__).workers, Log(DLG.study)
    print(DLG.complete(log, workers, masks))
    others = [
        each
        for name, reads in OTHER_INPUT.items()
        for each in DLG.runs({"classifier_input": reads}, {name: DLG.short[name]})
    ]
    log.complete(others, workers, masks)
    chosen = DLG.runs(DLG.chosen(log), DLG.long)
    print("", log.table({"the other input": others}), mask_table(log, chosen), log.cost(), sep="\n\n")


if __name__ == "__main__":
    main()
