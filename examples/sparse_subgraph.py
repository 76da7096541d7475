"""A subgraph method: one network scores the arcs, and another classifies the graph with those scores as weights."""

from dataclasses import dataclass

import torch.nn.functional as F

from graphshift.methods import Method, Prediction, log_uniform, uniform
from graphshift.methods.nn import PairScorer, edge_noise


class SparseSubgraph(Method):
    """Keep few arcs: each is sampled in training, and pays for straying from a small prior probability."""

    @dataclass(frozen=True)
    class Config:
        prior: float = uniform(0.2, 0.8, default=0.5)
        weight: float = log_uniform(1e-2, 1e1, default=0.1)
        warmup: int = 2

    def __init__(self, config, task):
        super().__init__(config, task)
        self.generator = task.generator()
        self.scorer = PairScorer(self.generator.width)
        self.classifier = task.classifier(reads="raw")
        self.head = task.head()

    def forward(self, graphs):
        scores = self.scorer(self.generator(graphs), graphs)  # one per arc
        # Noise in training only, so that a prediction never depends on chance.
        mask = (scores + edge_noise(graphs) if self.training else scores).sigmoid()
        embedding = self.task.pool(self.classifier(graphs, mask), graphs)
        return Prediction(self.head(embedding), embedding, edge_scores=scores.sigmoid())

    def loss(self, batch, epoch):
        prediction = self(batch.graphs)
        terms = {"risk": F.cross_entropy(prediction.logits, batch.labels)}
        if epoch >= self.config.warmup:
            p, prior = prediction.edge_scores.clamp(1e-6, 1 - 1e-6), self.config.prior
            divergence = p * (p / prior).log() + (1 - p) * ((1 - p) / (1 - prior)).log()
            # Not .mean(), which is NaN on a batch without arcs.
            terms["sparsity"] = self.config.weight * divergence.sum() / max(1, len(divergence))
        return terms
