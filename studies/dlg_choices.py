"""Validation scores of DLG with each open choice changed in turn. The test splits are never scored."""

import argparse
import statistics
import sys
from collections import defaultdict
from itertools import product
from typing import Any

import msgspec
from tabulate import tabulate

from graphshift.benchmark.protocol import load_protocol
from graphshift.benchmark.training import train
from graphshift.datasets import load
from graphshift.methods import DLG, Task
from graphshift.methods.nn import tune_process
from graphshift.methods.task import Architecture

EPOCHS = {"spmotif-0.9": 8, "tpg-0.8-0.9": 15}
CHANGES: list[dict[str, Any]] = [
    {},
    {"classifier_input": "raw"},
    {"classifier_input": "feat"},
    {"alpha": 0.8},
    {"temperature": 0.3},
    {"sample": "hard"},
    {"stop_target": True},
    {"inference": "threshold"},
    {"shared_mlp": True},
    {"scaled": False},
    {"candidates": "all"},
]


def validation_score(name: str, change: dict[str, Any], seed: int) -> float | None:
    """The best epoch's score, or None if the change is what the protocol has already."""
    setup = load_protocol("paper").setup(name)
    usual, config = DLG.Config(**setup.settings("dlg")), DLG.Config(**setup.settings("dlg") | change)
    if change and config == usual:
        return None
    data = load(name, sources=setup.sources)
    task = Task(data.features, data.num_classes, msgspec.convert(setup.architecture, Architecture))
    return train(DLG, config, task, data.train, data.val, setup.schedule, data.metric, seed, cap=EPOCHS[name]).val


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2, help="seeds 1 to N (default: 2)")
    seeds = range(1, parser.parse_args().seeds + 1)
    tune_process(threads=1)
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: {name: [] for name in EPOCHS})
    for seed, change, name in product(seeds, CHANGES, EPOCHS):
        label = " ".join(f"{setting}={value}".lower() for setting, value in change.items()) or "defaults"
        if (score := validation_score(name, change, seed)) is not None:
            scores[label][name].append(score)
            print(label, name, f"seed {seed}: {score:.2f}", file=sys.stderr)
    rows = [[label, *map(_cell, columns.values())] for label, columns in scores.items()]
    print(tabulate(rows, ["Change", *EPOCHS], "github"))


def _cell(scores: list[float]) -> str:
    return f"{statistics.mean(scores):.1f} ({min(scores):.1f} to {max(scores):.1f})" if scores else ""


if __name__ == "__main__":
    main()
