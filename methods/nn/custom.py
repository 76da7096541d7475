"""A user's module in the place of a backbone's layers."""

from torch import Tensor, nn
from torch.func import functional_call

from ...datasets import Features, Graphs, GraphshiftError
from ..architecture import Backbone
from .dense import MOMENTUM

CLASSES: dict[tuple[str, str], type[nn.Module]] = {}
"""The backbones that this process has imported, by their `kind` and `source_hash`."""


class CustomLayers(nn.Module):
    """Calls `cls(inputs, backbone, features)` once, and then that module as `module(x, graphs, mask)`."""

    def __init__(self, inputs: int, backbone: Backbone, features: Features) -> None:
        super().__init__()
        if (backbone.kind, backbone.source_hash) not in CLASSES:
            raise GraphshiftError(f"The backbone {backbone.kind} isn't loaded. Name it in --set or in a protocol.")
        self.backbone = backbone
        self.module = CLASSES[backbone.kind, backbone.source_hash](inputs, backbone, features)
        if any(map(nn.parameter.is_lazy, self.module.parameters())):
            raise GraphshiftError(f"{backbone.kind} has a lazy layer. Give it its input width (`inputs`), and not -1.")

    def forward(self, x: Tensor, graphs: Graphs, mask: Tensor | None) -> Tensor:
        arguments = x, graphs, x.new_ones(graphs.num_edges) if mask is None else mask
        if self.training and len(x) < 2:
            # As in `Dense`: so few rows have no variance, and torch's BatchNorm refuses to train on one.
            try:
                nodes = self.module.eval()(*arguments)
            finally:
                self.module.train()
        elif MOMENTUM.get() == 0:
            # Inside `untracked`, the running statistics of any library's layers move only in a copy.
            copies = {name: buffer.clone() for name, buffer in self.module.named_buffers()}
            nodes = functional_call(self.module, copies, arguments)
        else:
            nodes = self.module(*arguments)
        shape = len(x), self.backbone.width
        if not isinstance(nodes, Tensor) or nodes.shape != shape:
            found = tuple(nodes.shape) if isinstance(nodes, Tensor) else f"a {type(nodes).__name__}"
            raise GraphshiftError(
                f"{self.backbone.kind}.forward must return a tensor of shape {shape}, nodes x backbone.width, "
                f"not {found}."
            )
        return nodes
