"""Methods with one fault each, and sound ones that a careless check would blame."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from graphshift.methods import ERM, Prediction


class _Penalised(ERM):
    def loss(self, batch, epoch):
        logits = self(batch.graphs).logits
        losses = F.cross_entropy(logits, batch.labels, reduction="none")
        return {"risk": losses.mean(), "penalty": 0.1 * self.penalty(losses, logits, batch, epoch)}


def _risks(losses, batch):
    return [losses[batch.envs == env].mean() for env in batch.envs.unique()]


class RebuiltPenalty(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return torch.tensor(_risks(losses, batch)).var(correction=0)


class RebuiltLeaf(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return torch.tensor(_risks(losses, batch), requires_grad=True).var(correction=0)


class RebuiltInsideRisk(ERM):
    def loss(self, batch, epoch):
        losses = F.cross_entropy(self(batch.graphs).logits, batch.labels, reduction="none")
        return {"all": losses.mean() + torch.tensor(_risks(losses, batch)).var(correction=0)}


class RebuiltByFloatTensor(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return torch.FloatTensor(_risks(losses, batch)).var(correction=0)


class DetachedAfterWarmUp(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return losses.detach().max() if epoch >= 30 else 0 * losses.sum()


class FlatPenalty(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return logits.softmax(1).sum(1).mean()


class ZeroPenalty(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return (logits - logits).square().mean()


class CentredOnBatch(ERM):
    def forward(self, graphs):
        logits = super().forward(graphs).logits
        return Prediction(logits - 0.01 * logits.mean(0))


class SoftmaxOverBatch(ERM):
    def forward(self, graphs):
        return super().forward(graphs)._replace(edge_scores=graphs.x[graphs.src, 0].float().softmax(0))


class AlwaysDropout(ERM):
    def forward(self, graphs):
        return Prediction(self.head(F.dropout(super().forward(graphs).embedding, 0.1)))


class DropoutAfterWarmUp(ERM):
    rate = 0.0

    def forward(self, graphs):
        return Prediction(self.head(F.dropout(super().forward(graphs).embedding, self.rate)))

    def loss(self, batch, epoch):
        self.rate = 0.1 * (epoch >= 100)
        return super().loss(batch, epoch)


class MeanOverArcs(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return logits[batch.graphs.edge_graph].square().mean()


class RootOfDegree(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return (logits.square().sum(1) * batch.graphs.edge_ptr.diff()).sqrt().mean() / 100


class VarianceOfOne(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return losses.var()


class MeanOverOtherClasses(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return losses.sum() if len(losses) == 1 or epoch < 30 else losses[batch.labels != batch.labels[0]].mean()


class OwnGenerator(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return np.random.default_rng().random() * losses.mean()


class OwnGeneratorAfterWarmUp(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return np.random.default_rng().random() * losses.mean() if epoch >= 30 else 0.0


class UnsavedTensor(ERM):
    def __init__(self, config, task):
        super().__init__(config, task)
        self.shift = torch.randn(task.num_classes)

    def forward(self, graphs):
        return Prediction(super().forward(graphs).logits + self.shift)


class NeedsPrepare(ERM):
    def prepare(self, train, fit):
        self.prior = train.labels.bincount().log()

    def forward(self, graphs):
        return Prediction(super().forward(graphs).logits + self.prior)


class WrongSign(ERM):
    def loss(self, batch, epoch):
        return {"risk": -super().loss(batch, epoch)["risk"]}


class ShuffledLabels(ERM):
    def loss(self, batch, epoch):
        return {"risk": F.cross_entropy(self(batch.graphs).logits, batch.labels[torch.randperm(len(batch.labels))])}


class Misspelt(ERM):
    def loss(self, batch, epoch):
        return {"risk": F.cross_entropy(self(batch.graphs).logits, batch.label)}


class Exits(ERM):
    def loss(self, batch, epoch):
        raise SystemExit(0)


class ScoresPerNode(ERM):
    def forward(self, graphs):
        return super().forward(graphs)._replace(edge_scores=torch.ones(graphs.num_nodes))


class RampInAttribute(_Penalised):
    steps = 0

    def penalty(self, losses, logits, batch, epoch):
        self.steps += 1
        return min(1, self.steps / 100) * losses.max()


class WarmUpInAttribute(_Penalised):
    steps = 0

    def penalty(self, losses, logits, batch, epoch):
        self.steps += 1
        return losses.max() if self.steps > 40 else 0.0


class RunningMeanAfterWarmUp(_Penalised):
    mean = 0.0

    def penalty(self, losses, logits, batch, epoch):
        if epoch >= 30:
            self.mean = 0.9 * self.mean + 0.1 * losses.mean().item()
        return (losses - self.mean).square().mean()


class OwnSeededGenerator(_Penalised):
    def prepare(self, train, fit):
        self.rng = np.random.default_rng(0)

    def penalty(self, losses, logits, batch, epoch):
        return self.rng.random() * losses.mean()


class EditsLabelsInLoss(ERM):
    def loss(self, batch, epoch):
        terms = super().loss(replace(batch, labels=batch.labels.clone()), epoch)
        batch.labels.add_(1).remainder_(self.task.num_classes)
        return terms


class EditsByNumPy(ERM):
    def forward(self, graphs):
        graphs.x.numpy()[:] = graphs.x.numpy().clip(min=0)
        return super().forward(graphs)


class EditsKeptSplit(ERM):
    def prepare(self, train, fit):
        self.split = train

    def loss(self, batch, epoch):
        self.split.envs[batch.indices] = epoch % 2
        return super().loss(batch, epoch)


class ReplacesDGLFeatures(ERM):
    def forward(self, graphs):
        graphs.dgl.ndata["feat"] = 2 * graphs.dgl.ndata["feat"]
        return super().forward(graphs)


class EditsCopies(ERM):
    """Follows the advice that `check` gives."""

    def prepare(self, train, fit):
        own = train.subset(range(len(train)))
        own.labels[0] = 1 - own.labels[0].clamp(max=1)
        own.packed.x[0] = 0
        return own

    def forward(self, graphs):
        graphs.dgl.ndata["h"] = graphs.x
        return super().forward(replace(graphs, x=graphs.x.clone().clamp_(min=0)))


class LongWarmUp(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return losses.max() if epoch >= 100 else losses.max().detach()


class WarmUpInSteps(_Penalised):
    def __init__(self, config, task):
        super().__init__(config, task)
        self.register_buffer("steps", torch.tensor(0))

    def penalty(self, losses, logits, batch, epoch):
        self.steps += 1
        return losses.max() if self.steps > 500 else 0.0


class CountsForItsLog(ERM):
    calls = 0

    def loss(self, batch, epoch):
        self.calls += 1
        return super().loss(batch, epoch)


class RebuiltWeights(ERM):
    """Weights are meant to have no gradient."""

    def loss(self, batch, epoch):
        risks = _risks(F.cross_entropy(self(batch.graphs).logits, batch.labels, reduction="none"), batch)
        return {"risk": torch.tensor(risks).softmax(0) @ torch.stack(risks)}


class FloatAsBaseline(_Penalised):
    def penalty(self, losses, logits, batch, epoch):
        return losses.max() - float(losses.mean())


class KeepsItsAssistant(_Penalised):
    @dataclass(frozen=True)
    class Config:
        weight: float = 1e-9

    def prepare(self, train, fit):
        self.assistant = fit(ERM, ERM.Config(), epochs=3)

    def penalty(self, losses, logits, batch, epoch):
        return self.config.weight * (losses * (self.assistant(batch.graphs).logits.argmax(1) != batch.labels)).mean()


class SpareLayerOnFloats(ERM):
    def __init__(self, config, task):
        super().__init__(config, task)
        self.spare = nn.Linear(2, 2)
        self.skip = nn.Linear(task.features.node_dim, task.num_classes)

    def forward(self, graphs):
        return Prediction(super().forward(graphs).logits + self.task.pool(self.skip(graphs.x), graphs))
