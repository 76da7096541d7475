from dataclasses import dataclass

import torch.nn.functional as F

from graphshift.methods import ERM, Phase
from graphshift.methods.nn import PairScorer


class AdversarialEdges(ERM):
    """An adversary learns which edges to weaken, and the classifier learns to be right without them."""

    first_selectable_epoch = 1

    @dataclass(frozen=True)
    class Config:
        price: float = 1.0
        """What the adversary pays for weakening all edges."""
        adversary_lr: float = 0.01

    def __init__(self, config, task):
        super().__init__(config, task)
        self.adversary = PairScorer(self.encoder.width)

    def phases(self):
        classifier = [*self.encoder.parameters(), *self.head.parameters()]
        return [
            Phase(self.attack, self.adversary.parameters(), self.config.adversary_lr, when=lambda epoch: epoch >= 1),
            Phase(self.loss, classifier, lr_factor=lambda epoch: 0.98**epoch),
        ]

    def attack(self, batch, epoch):
        mask = self.mask(batch.graphs)
        price = self.config.price * (1 - mask).sum() / max(len(mask), 1)
        return {"attack": -self.risk(batch, mask), "price": price}

    def loss(self, batch, epoch):
        return super().loss(batch, epoch) | {"attacked": self.risk(batch, self.mask(batch.graphs).detach())}

    def mask(self, graphs):
        return self.adversary(self.encoder(graphs).detach(), graphs).sigmoid()

    def risk(self, batch, mask):
        embedding = self.task.pool(self.encoder(batch.graphs, mask), batch.graphs)
        return F.cross_entropy(self.head(embedding), batch.labels)
