"""torch's fused Adam, without the per-step cost and the slow first import of `torch.optim.Optimizer`."""

from collections.abc import Iterable
from itertools import compress
from typing import Any

import torch
from torch import Tensor


class Adam:
    """The same updates as `torch.optim.Adam`, with a state that is a flat dictionary of tensors."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        self.parameters, self.lr, self.weight_decay = list(parameters), lr, weight_decay
        for parameter in self.parameters:
            # The fused step takes a parameter's memory as one block, which a slice of a larger tensor isn't.
            parameter.data = parameter.data.contiguous()
        # One tensor with a view for each parameter, so that a single addition counts a step for all.
        self.steps = torch.zeros(len(self.parameters), device=self.parameters[0].device if self.parameters else None)
        self.state = {
            "mean": [torch.zeros_like(each) for each in self.parameters],
            "square": [torch.zeros_like(each) for each in self.parameters],
            "steps": list(self.steps),
        }

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        gradients = [each.grad for each in self.parameters]
        columns: list[list[Any]] = [
            self.parameters,
            gradients,
            self.state["mean"],
            self.state["square"],
            self.state["steps"],
        ]
        if any(gradient is None for gradient in gradients):
            used = [gradient is not None for gradient in gradients]
            columns = [list(compress(column, used)) for column in columns]
            if not columns[0]:
                return
            torch._foreach_add_(columns[4], 1)
        else:
            self.steps += 1
        parameters, present, mean, square, steps = columns
        torch._fused_adam_(
            parameters, present, mean, square, [], steps,
            lr=self.lr, beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=self.weight_decay, amsgrad=False, maximize=False,
        )  # fmt: skip

    def state_dict(self) -> dict[str, Tensor]:
        return {f"{name}.{index}": value for name, values in self.state.items() for index, value in enumerate(values)}
