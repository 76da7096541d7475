"""What a shortcut says about each training graph's label, as log-probabilities for logit correction."""

import numpy as np
import torch
from torch import Tensor, nn

from ...datasets import Graphs, Split
from ..nn import pool

_NEVER = -1e4
"""The logit of a class that the training set lacks."""


def given_guesses(guesses: Tensor, labels: Tensor, classes: int) -> Tensor:
    """log P(label | an assistant's guess)."""
    # One is added to every count, so that a pair which never occurs has a finite logarithm.
    counts = 1 + torch.bincount(guesses * classes + labels, minlength=classes**2).view(classes, classes)
    return (counts / counts.sum(1, keepdim=True)).log()[guesses]


def given_shape(train: Split, classes: int) -> Tensor:
    """log P(label | shape) for each graph, by a `ShapeModel` of these graphs."""
    return ShapeModel(classes).fit(train)


class ShapeModel(nn.Module):
    """log P(label | size, mean degree, largest degree), by logistic regression.

    The fit is convex, so it needs no seed or stopping rule, and it is too coarse to learn a motif.
    """

    mean: Tensor
    weight: Tensor
    bias: Tensor
    floor: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        for name, size in {"mean": (3,), "weight": (classes, 3), "bias": (classes,), "floor": ()}.items():
            self.register_buffer(name, torch.zeros(size))

    def fit(self, train: Split) -> Tensor:
        """Returns the log-probabilities of the training graphs."""
        # scikit-learn is slow to import, and most commands that load this file don't fit anything.
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import StandardScaler

        shapes = torch.cat([_shape(batch.graphs) for batch in train.batches(1024)])
        scaler, present = StandardScaler().fit(shapes.numpy()), train.labels.unique().numpy()
        weight, bias = np.zeros(self.weight.shape), np.full(self.bias.shape, _NEVER)
        bias[present] = 0
        if len(present) > 1:
            model = LogisticRegression(max_iter=1000).fit(scaler.transform(shapes.numpy()), train.labels.numpy())
            rows = present[-len(model.coef_) :]  # Of two classes, only the second has coefficients.
            weight[rows], bias[rows] = model.coef_ / scaler.scale_, model.intercept_
        state = {"mean": scaler.mean_, "weight": weight, "bias": bias, "floor": 1 / len(train)}
        self.load_state_dict({name: torch.as_tensor(values) for name, values in state.items()})
        return self._log_probabilities(shapes.to(self.mean.device))

    def forward(self, graphs: Graphs) -> Tensor:
        return self._log_probabilities(_shape(graphs))

    def _log_probabilities(self, shapes: Tensor) -> Tensor:
        logits = (shapes - self.mean).to(self.weight.dtype) @ self.weight.T + self.bias
        return (logits.softmax(1) + self.floor).log().log_softmax(1)


def _shape(graphs: Graphs) -> Tensor:
    degrees = torch.bincount(torch.cat([graphs.src, graphs.dst]), minlength=graphs.num_nodes).float()[:, None]
    nodes = graphs.node_ptr.diff().double()
    # One exact division, since standardising would blow up rounding noise where all graphs have the same mean.
    mean = 2 * graphs.edge_ptr.diff() / nodes.clamp(min=1)
    return torch.stack([nodes, mean, pool(degrees, graphs, "max")[:, 0].double()], 1).log1p()
