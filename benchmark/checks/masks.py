"""Checks that a user's backbone follows the edge mask, through which a subgraph method trains its generator."""

from collections.abc import Iterator

import torch

from ..training.seeding import Stage, reseed
from .findings import Finding
from .samples import Sample


def mask_gradient(sample: Sample) -> Iterator[Finding]:
    reseed(0, Stage.START)
    network, graphs = sample.task.classifier("raw"), sample.split.batch(range(8)).graphs

    def gradient(mask: torch.Tensor) -> torch.Tensor:
        nodes = network(graphs, mask.requires_grad_())
        # A plain sum would be constant after a last BatchNorm or LayerNorm.
        total = (nodes * torch.randn_like(nodes)).sum()
        return torch.autograd.grad(total, mask, materialize_grads=True)[0] if total.requires_grad else 0 * mask

    soft = 0.1 + 0.8 * torch.rand(graphs.num_edges)
    if not gradient(soft).any():
        yield Finding(
            "mask",
            "fault",
            "The backbone's output has no gradient with respect to `mask`, so a subgraph method can't learn which "
            "arcs to keep. Multiply each message by its arc's mask, as `edge_weight=mask` does in PyTorch Geometric. "
            "Don't round or detach the mask, or use it to drop arcs.",
        )
    elif not gradient(soft * (graphs.edge_graph > 0)).isfinite().all():
        yield Finding(
            "mask",
            "fault",
            "The gradient isn't finite where all of a node's arcs have a mask of 0. Look for a division by the sum "
            "of the masks, and count degrees without the mask.",
        )
