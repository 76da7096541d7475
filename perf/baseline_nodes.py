"""ERM on a node task in plain DGL, with dense features and the network of the protocol's `node-tasks`."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphshift.benchmark.protocols.schema import Schedule
from graphshift.benchmark.training.scoring import score
from graphshift.datasets import Dataset
from graphshift.datasets.core.dgl_import import dgl
from graphshift.methods import Task

import dgl.nn as dglnn  # isort: skip


class GCN(nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        width, depth = task.architecture.classifier.width, range(task.architecture.classifier.layers)
        self.input_map, self.head = nn.Linear(task.features.node_dim, width), nn.Linear(width, task.num_classes)
        self.layers = nn.ModuleList(dglnn.GraphConv(width, width, bias=False) for _ in depth)
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in depth)

    def forward(self, graph: Any) -> Tensor:
        h = self.input_map(graph.ndata["feat"])
        for depth, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            h = norm(layer(graph, h.relu() if depth else h))
        return self.head(h[graph.ndata["target"]])


def trainer(dataset: Dataset, task: Task, schedule: Schedule, tuned: bool) -> tuple[nn.Module, Callable[[], float]]:
    """As `baseline.trainer`."""
    train, val = (dgl.add_self_loop(split.graph) for split in (dataset.train, dataset.val))
    model = GCN(task)
    optimiser = torch.optim.Adam(model.parameters(), schedule.lr, fused=tuned or None)

    def epoch() -> float:
        optimiser.zero_grad()
        F.cross_entropy(model.train()(train), dataset.train.labels).backward()
        optimiser.step()
        with torch.no_grad():
            return score(model.eval()(val), dataset.val.labels, dataset.metric)

    return model, epoch
