"""A backbone on PyTorch Geometric's layers, for every method: `--set backbone=./pyg_backbone.py:ResidualSAGE`."""

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.nn import BatchNorm, GraphConv


class ResidualSAGE(nn.Module):
    """GraphSAGE's mean aggregation, with residual connections. It reads no edge features."""

    def __init__(self, inputs, backbone, features):
        super().__init__()
        width, self.dropout = backbone.width, backbone.dropout
        self.linear = nn.Linear(inputs, width)
        # With a mean, GraphConv is SAGEConv that takes edge weights, which the mask needs.
        self.convolutions = nn.ModuleList(GraphConv(width, width, aggr="mean") for _ in range(backbone.layers))
        self.norms = nn.ModuleList(BatchNorm(width) for _ in range(backbone.layers))

    def forward(self, x, graphs, mask):
        edge_index, h = torch.stack([graphs.src, graphs.dst]), self.linear(x)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            update = norm(convolution(h, edge_index, edge_weight=mask)).relu()
            h = h + F.dropout(update, self.dropout, self.training)
        return h
