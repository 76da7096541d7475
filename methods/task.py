"""What a method is told about its dataset, and the networks that the protocol gives it."""

from dataclasses import dataclass

from torch import Tensor, nn

from ..datasets import Features, Graphs
from .architecture import Architecture, Reads
from .nn import GNN, Dense, Stacked, pool
from .settings import check_option


@dataclass(frozen=True)
class Task:
    """Feature and class counts, and makers of fresh networks. Each network maps (graphs, mask) to node embeddings."""

    features: Features
    num_classes: int
    architecture: Architecture
    has_envs: bool = False
    """Whether `batch.envs` are the dataset's own. If not, they are two fixed random halves."""
    num_envs: int = 2
    """`batch.envs` are below this number."""

    def encoder(self) -> GNN | Stacked:
        """A one-stage method's network, as deep as the path that a two-stage method's features take."""
        if self.architecture.classifier_input == "raw":
            return self.classifier()
        return Stacked(self.generator(), self.classifier())

    def generator(self, extra_features: int = 0) -> GNN:
        """The network that scores arcs. `extra_features` counts columns that the caller joins to every node."""
        return GNN(self.architecture.generator, self.features, extra_features=extra_features)

    def classifier(self, reads: Reads | None = None, added_edges: bool = False) -> GNN:
        """The network that reads a subgraph. With `added_edges` it learns a feature for arcs that a method adds.

        Where it reads "feat", its third argument is the generator's embeddings.
        """
        reads = reads or self.architecture.classifier_input
        check_option("classifier input", reads, Reads)
        inputs = self.architecture.generator.width if reads == "feat" else None
        return GNN(self.architecture.classifier, self.features, inputs=inputs, added_edges=added_edges)

    def head(self) -> nn.Module:
        """A two-stage model's map from a pooled embedding to logits."""
        width = self.architecture.classifier.width
        if self.architecture.linear_heads:
            return Dense(width, self.num_classes)
        return nn.Sequential(Dense(width, 2 * width, relu=True), Dense(2 * width, self.num_classes))

    def pool(self, nodes: Tensor, graphs: Graphs) -> Tensor:
        """One row per graph, by the protocol's pooling. A graph without nodes gives zeros."""
        return pool(nodes, graphs, self.architecture.pool)
