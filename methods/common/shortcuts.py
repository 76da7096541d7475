"""What a shortcut says about each training graph's label, as log-probabilities for logit correction."""

import torch
from torch import Tensor

from ...datasets import Graphs, Split
from ..nn import pool


def given_guesses(guesses: Tensor, labels: Tensor, classes: int) -> Tensor:
    """log P(label | an assistant's guess)."""
    # One is added to every count, so that a pair which never occurs has a finite logarithm.
    counts = 1 + torch.bincount(guesses * classes + labels, minlength=classes**2).view(classes, classes)
    return (counts / counts.sum(1, keepdim=True)).log()[guesses]


def given_shape(train: Split, classes: int) -> Tensor:
    """log P(label | size, mean degree, largest degree), by logistic regression.

    The fit is convex, so it needs no seed or stopping rule, and it is too coarse to learn a motif.
    """
    # scikit-learn is slow to import, and most commands that load this file don't fit anything.
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    shapes = StandardScaler().fit_transform(torch.cat([_shape(batch.graphs) for batch in train.batches(1024)]).numpy())
    present = train.labels.unique()
    probabilities = torch.zeros(len(train), classes)
    if len(present) > 1:
        model = LogisticRegression(max_iter=1000).fit(shapes, train.labels.numpy())
        probabilities[:, present] = torch.from_numpy(model.predict_proba(shapes)).float()
    return (probabilities + 1 / len(train)).log().log_softmax(1)


def _shape(graphs: Graphs) -> Tensor:
    degrees = torch.bincount(torch.cat([graphs.src, graphs.dst]), minlength=graphs.num_nodes).float()[:, None]
    nodes = graphs.node_ptr.diff().double()
    # One exact division, since standardising would blow up rounding noise where all graphs have the same mean.
    mean = 2 * graphs.edge_ptr.diff() / nodes.clamp(min=1)
    return torch.stack([nodes, mean, pool(degrees, graphs, "max")[:, 0].double()], 1).log1p()
