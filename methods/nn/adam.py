"""torch's fused Adam, without the per-step cost and the slow first import of `torch.optim.Optimizer`."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """The same updates as `torch.optim.Adam`, with a state that is a flat dictionary of tensors."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        self.parameters, self.lr, self.weight_decay = list(parameters), lr, weight_decay
        self.state = {
            "mean": [torch.zeros_like(each) for each in self.parameters],
            "square": [torch.zeros_like(each) for each in self.parameters],
            "steps": [torch.zeros((), device=each.device) for each in self.parameters],
        }

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        gradients = {index: each.grad for index, each in enumerate(self.parameters) if each.grad is not None}
        parameters, mean, square, steps = (
            [values[index] for index in gradients] for values in (self.parameters, *self.state.values())
        )
        adam(
            parameters, list(gradients.values()), mean, square, [], steps,
            fused=True, amsgrad=False, maximize=False,
            lr=self.lr, beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=self.weight_decay,
        )  # fmt: skip

    def state_dict(self) -> dict[str, Tensor]:
        return {f"{name}.{index}": value for name, values in self.state.items() for index, value in enumerate(values)}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name, value in self.state_dict().items():
            value.copy_(state[name])
