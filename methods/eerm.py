"""EERM: Wu et al., "Handling Distribution Shifts on Graphs: An Invariance Perspective", ICLR 2022.

Here the edits are random. The reference code keeps n x n logits for them, which it redraws at every step on Cora.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..datasets import Batch, Graphs
from .erm import ERM
from .nn.masks import with_arcs, without_arcs
from .settings import choice, log_uniform, require


class EERM(ERM):
    """L = Var_k R_k + beta_t mean_k R_k, where R_k is the risk on the k-th edited copy of the graph."""

    task_levels = ("node",)

    @dataclass(frozen=True)
    class Config:
        copies: int = 3
        """K."""
        flips: int = choice(1, 2, 5, default=5)
        """s: how many arcs into each node are flipped."""
        beta: float = log_uniform(0.1, 10.0, default=1.0)
        beta_growth: float = 0.0
        """In epoch t of T, beta_t = beta (1 + beta_growth t / T)."""

        def __post_init__(self) -> None:
            require(self.copies >= 2, "copies must be 2 or more")
            require(1 <= self.flips <= 100, "flips must be from 1 to 100")
            require(self.beta > 0 and self.beta_growth >= 0, "beta must be above 0, and beta_growth can't be negative")

    def loss(self, batch: Batch, epoch: int) -> dict[str, Tensor]:
        graphs, config = batch.graphs, self.config
        copies = (flipped(graphs, draw_nodes(graphs, config.flips)) for _ in range(config.copies))
        risks = torch.stack([self.task.loss(self(copy).logits, batch.labels) for copy in copies])
        beta = config.beta * (1 + config.beta_growth * epoch / self.planned_epochs)
        return {"weighted risk": beta * risks.mean(), "variance": risks.var()}


def draw_nodes(graphs: Graphs, count: int) -> Tensor:
    """Nodes x `count`: for each node, random nodes of its own graph."""
    first, sizes = (each[graphs.node_graph, None] for each in (graphs.node_ptr, graphs.node_ptr.diff()))
    return first + torch.randint(2**62, (graphs.num_nodes, count), device=graphs.device) % sizes


def flipped(graphs: Graphs, drawn: Tensor) -> Graphs:
    """For each node v and each other node u in drawn[v], the arc u -> v is removed if present, and added if absent."""
    own = torch.arange(graphs.num_nodes, device=graphs.device)[:, None]
    drawn = drawn.sort(1).values
    drawn = drawn.masked_fill((drawn == own) | (drawn.diff(dim=1, prepend=own) == 0), -1)  # Each u counts once.
    arcs, places = (drawn.index_select(0, graphs.dst) == graphs.src[:, None]).nonzero().T
    drawn[graphs.dst[arcs], places] = -1
    dst, places = (drawn >= 0).nonzero().T
    removed = torch.zeros_like(graphs.src, dtype=torch.bool).index_fill(0, arcs, True)
    return with_arcs(without_arcs(graphs, removed), drawn[dst, places], dst)[0]
