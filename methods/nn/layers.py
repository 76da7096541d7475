"""Message-passing layers. The mask m multiplies a finished message, and enters neither degrees nor self terms.

Each layer ends in a `Dense`, so that the BatchNorm, ReLU and dropout after it, given as `after`, are fused with it.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ...datasets import Graphs
from . import ops
from .dense import Dense
from .embedding import EdgeTable


class GINLayer(nn.Module):
    """h'_v = MLP((1 + eps) h_v + sum_u m ReLU(h_u + e))."""

    def __init__(self, inputs: int, width: int, edges: EdgeTable | None, **after: Any) -> None:
        super().__init__()
        self.edges = edges
        self.own = nn.Parameter(torch.ones(1))  # 1 + eps
        self.hidden = Dense(inputs, 2 * width, norm=True, relu=True)
        self.out = Dense(2 * width, width, **after)

    def forward(self, h: Tensor, graphs: Graphs, mask: Tensor | None) -> Tensor:
        table = None if self.edges is None else self.edges(graphs)
        return self.out(self.hidden(ops.aggregate(h, graphs, mask, edge_table=table, relu=True, own=self.own)))


class GCNLayer(nn.Module):
    """With x = Linear(h) and D = out-degree + 1: h'_v = sum_u m ReLU(x_u + e) / sqrt(D_u D_v) + ReLU(x_v + q) / D_v."""

    def __init__(self, inputs: int, width: int, edges: EdgeTable | None, **after: Any) -> None:
        super().__init__()
        self.edges = edges
        self.linear = Dense(inputs, width)
        self.root = nn.Parameter(torch.randn(width))  # q
        self.out = Dense(None, width, bias=after["norm"], **after)

    def forward(self, h: Tensor, graphs: Graphs, mask: Tensor | None) -> Tensor:
        x = self.linear(h)
        degree = x.new_ones(graphs.num_nodes).index_add(0, graphs.src, x.new_ones(graphs.num_edges))
        scale = times((degree[graphs.src] * degree[graphs.dst]).rsqrt(), mask)
        table = None if self.edges is None else self.edges(graphs)
        received = ops.aggregate(x, graphs, scale, edge_table=table, relu=True)
        return self.out(received + (x + self.root).relu() / degree[:, None])


class LEConvLayer(nn.Module):
    """h'_v = W3 h_v + b3 + sum_u m w (W1 h_u + b1 - W2 h_v), as one product with the sums taken first."""

    def __init__(self, inputs: int, width: int, **after: Any) -> None:
        super().__init__()
        self.out = Dense(3 * inputs + 1, width, fan_in=inputs, **after)  # rows: W3, W1, -W2, b1

    def forward(self, h: Tensor, graphs: Graphs, mask: Tensor | None) -> Tensor:
        return self.out(ops.neighbourhood(h, graphs, times(graphs.edge_weight, mask), with_degree=True))


class GraphConvLayer(nn.Module):
    """h'_v = W1 h_v + b + W2 sum_u m w h_u."""

    def __init__(self, inputs: int, width: int, **after: Any) -> None:
        super().__init__()
        self.out = Dense(2 * inputs, width, fan_in=inputs, **after)  # rows: W1, W2

    def forward(self, h: Tensor, graphs: Graphs, mask: Tensor | None) -> Tensor:
        return self.out(ops.neighbourhood(h, graphs, times(graphs.edge_weight, mask)))


class ARMALayer(nn.Module):
    """h'_v = ReLU(V h_v + b + sum_u m w W h_u / sqrt(D_u D_v)), with D the weighted in-degree and 1 / sqrt(0) = 0."""

    def __init__(self, inputs: int, width: int, **after: Any) -> None:
        super().__init__()
        self.out = Dense(2 * inputs, width, fan_in=inputs, **after | {"relu": True})  # rows: V, W

    def forward(self, h: Tensor, graphs: Graphs, mask: Tensor | None) -> Tensor:
        weight = h.new_ones(graphs.num_edges) if graphs.edge_weight is None else graphs.edge_weight
        degree = h.new_zeros(graphs.num_nodes).index_add(0, graphs.dst, weight)
        root = torch.where(degree > 0, degree.rsqrt(), 0)
        return self.out(ops.neighbourhood(h, graphs, times(root[graphs.src] * weight * root[graphs.dst], mask)))


def times(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    """The product of two per-arc factors, where None means all ones."""
    return second if first is None else first if second is None else first * second
