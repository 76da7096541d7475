"""What each part of DLG+ adds on validation, and how often validation adds the shape's term back."""

from dataclasses import replace

import msgspec
import torch
from attempts import Attempt, Log, arguments, attempt, label
from dlg_masks import mask_table, masks

from graphshift.datasets import Split
from graphshift.methods import DLGPlus

EPOCHS = {"ec50-assay": 20, "tpg-0.8-0.9": 30, "spmotif-0.9": 8}
SEEDS = (1, 2)
# Max pooling, noise and the correction answer shifts that some validation splits lack, so only these are chosen here.
CHOICES = [{}, {"average_steps": 0}, {"validate_correction": False}]
ABLATIONS = [
    {"modifiers": False},
    {"max_pooling": False},
    {"correction": 0.0},
    {"feature_noise": 0.0},
    {"average": False},
]
# These explain a loss that was seen after DLG+ was fixed, and choose nothing.
ON_NODES = [{}, {"feature_noise": 0.0}, {"average": False}, {"modifiers": False}]


def runs(change: dict[str, object]) -> list[Attempt]:
    seeds = SEEDS if change in CHOICES else SEEDS[:1]
    return [attempt(name, "dlg-plus", seed, change, epochs=most) for name, most in EPOCHS.items() for seed in seeds]


def with_max_for_sum(run: Attempt) -> Attempt:
    return msgspec.structs.replace(run, architecture=replace(run.architecture, pool="max"))


@torch.no_grad()
def probe(model: DLGPlus, split: Split) -> dict[str, float]:
    with model.averaged():
        found = masks(model, split) if model.config.modifiers else {}
    return found | {"uses_shape": float(getattr(model, "uses_shape", 0))}


def main() -> None:
    workers, log = arguments(__doc__).workers, Log("dlg-plus-choices")
    rows = {label(change): runs(change) for change in CHOICES + ABLATIONS}
    rows["max in place of a sum"] = [with_max_for_sum(run) for run in runs({}) if run.architecture.pool == "sum"]
    log.complete((each for tried in rows.values() for each in tried), workers, probe)
    nodes = {label(each): [attempt("good-cbas-concept", "dlg-plus", seed, each) for seed in SEEDS] for each in ON_NODES}
    log.complete((each for tried in nodes.values() for each in tried), workers)
    print(log.table(rows), mask_table(log, runs({})), log.table(nodes), log.cost(), sep="\n\n")


if __name__ == "__main__":
    main()
