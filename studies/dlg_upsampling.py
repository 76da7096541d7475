"""How often DLG should see an early assistant's mistakes on TPG, by the same search as JTT's."""

from attempts import Attempt, Log, arguments, attempt
from baseline_settings import EPOCHS, TPG

FACTORS = (2, 4, 6)


def run(factor: int) -> Attempt:
    return attempt(TPG, "dlg", 1, {}, epochs=EPOCHS[TPG], upsample=factor)


def main() -> None:
    log = Log("dlg-upsampling")
    log.complete(map(run, FACTORS), arguments(__doc__).workers)
    print(log.table({f"upsample={factor}": [run(factor)] for factor in FACTORS}), log.cost(), sep="\n\n")


if __name__ == "__main__":
    main()
