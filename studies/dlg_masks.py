"""What a trained DLG's two modifiers do to the graphs of a split."""

from collections import defaultdict
from statistics import fmean

import torch
import torch.nn.functional as F
from attempts import Attempt, Log
from tabulate import tabulate
from torch import Tensor

from graphshift.datasets import Graphs, Split
from graphshift.methods import DLG

# An e_ij within this of 0 or 1 counts as saturated.
_MARGIN = 0.05


@torch.no_grad()
def masks(model: DLG, split: Split) -> dict[str, float]:
    """Means over arcs or graphs. Here the probabilities e_ij weigh the edges, without sampling.

    G_a is made twice: with each graph's label, and with the next class in its place. If G_a only spells out the label
    that it is given, the classifier is right on the first and names the false class on the second.
    """
    found: dict[str, list[Tensor]] = defaultdict(list)
    for batch in split.batches(256):
        graphs, false_labels = batch.graphs, (batch.labels + 1) % model.task.num_classes
        candidates, _ = model.candidates(graphs)
        nodes_v = model.gnn_v(graphs)
        probabilities = {
            "v": model.dot(model.mlp_v(nodes_v), candidates).sigmoid(),
            "a": _augmented(model, graphs, candidates, batch.labels),
            "false": _augmented(model, graphs, candidates, false_labels),
        }
        guess = {name: model.head(model.embed(candidates, e, nodes_v)).argmax(1) for name, e in probabilities.items()}
        for name in ("v", "a"):
            found[f"mean_{name}"].append(probabilities[name])
            found[f"near_0_{name}"].append(probabilities[name] < _MARGIN)
            found[f"near_1_{name}"].append(probabilities[name] > 1 - _MARGIN)
            found[f"right_{name}"].append(guess[name] == batch.labels)
        found["false_class_a"].append(guess["false"] == false_labels)
        found["false_class_v"].append(guess["v"] == false_labels)
    return {name: torch.cat(parts).float().mean().item() for name, parts in found.items()}


def mask_table(log: Log, tried: list[Attempt]) -> str:
    """Those measures by dataset, as means over the seeds that didn't diverge."""
    probes = defaultdict(list)
    for each in tried:
        if log[each].probes:
            probes[each.dataset].append(log[each].probes)
    rows = [{"": name} | {key: fmean(run[key] for run in runs) for key in runs[0]} for name, runs in probes.items()]
    return tabulate(rows, "keys", "github", floatfmt=".2f")


def _augmented(model: DLG, graphs: Graphs, candidates: Graphs, labels: Tensor) -> Tensor:
    nodes = model.gnn_a(graphs, extra=F.one_hot(labels, model.task.num_classes).float()[graphs.node_graph])
    return model.dot((model.mlp_v if model.config.shared_mlp else model.mlp_a)(nodes), candidates).sigmoid()
