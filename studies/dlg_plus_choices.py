"""DLG+'s settings, and how it stands against DLG."""

from attempts import Log, arguments
from dlg_choices import DLG
from dlg_masks import mask_table, masks
from search import Search

PLUS = Search(
    "dlg-plus-choices",
    "dlg-plus",
    start=DLG.start | {"stop_target": True, "correction": 1.0, "average": True},
    changes=[{"average": False}, {"temperature": 3.0}, {"alpha": 0.1}, {"scaled": False}, {"shared_mlp": True}],
    short={"tpg-0.8-0.9": 40},
    long={"tpg-0.8-0.9": 100},
)
ELSEWHERE = {name: DLG.long[name] for name in ("spmotif-0.9", "ec50-assay")}


def main() -> None:
    workers, log = arguments(__doc__).workers, Log(PLUS.study)
    print(PLUS.complete(log, workers, masks))
    chosen = PLUS.runs(PLUS.chosen(log), PLUS.long | ELSEWHERE)
    log.complete(chosen, workers, masks)
    print("", log.table({"chosen": chosen}), mask_table(log, chosen), log.cost(), sep="\n\n")


if __name__ == "__main__":
    main()
