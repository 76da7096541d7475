import torch

from graphshift.methods import DLGPlus


class Scaled(DLGPlus):
    def __init__(self, config, task):
        super().__init__(config, task)
        self.scale = torch.nn.Parameter(torch.full((), 2.0))

    def forward(self, graphs):
        prediction = super().forward(graphs)
        return prediction._replace(logits=self.scale * prediction.logits)
