"""Sends an operation to its compiled kernel or to plain torch, and joins the kernel to autograd."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....datasets import Graphs

Pullback = Callable[[np.ndarray, tuple[bool, ...]], tuple[np.ndarray | None, ...]]
"""Maps the output's gradient, and which inputs want one, to the inputs' gradients."""
Kernel = Callable[..., tuple[np.ndarray, Pullback]]

_PLAIN_ONLY = ContextVar("plain_only", default=False)


@contextmanager
def setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def plain_only() -> AbstractContextManager[None]:
    """Inside, every operation takes the path that it takes on a GPU."""
    return setting(_PLAIN_ONLY, True)


def compiled(first: Tensor) -> bool:
    """Whether an operation on this tensor has a compiled kernel."""
    return first.is_cpu and first.dtype in (torch.float32, torch.int64) and not _PLAIN_ONLY.get()


def edits(graphs: object) -> int:
    """How often the indices were changed in place. If ever, they are checked again, since the kernels trust them."""
    if not isinstance(graphs, Graphs):
        return 0
    try:
        count = graphs.src._version + graphs.dst._version + graphs.node_ptr._version + graphs.edge_ptr._version
        count += 0 if graphs.edge_kind is None else graphs.edge_kind._version
    except RuntimeError:  # tensors made under torch.inference_mode keep no count
        count = 1
    if count:
        replace(graphs)
    return count


def call(kernel: Kernel, plain: Callable[..., Tensor], tensors: tuple[Tensor | None, ...], *options: Any) -> Tensor:
    """`kernel` on the tensors as arrays if they are float32 on the CPU, and else `plain`.

    Both then get `options`, of which the first is the graphs, if the operation reads any.
    """
    if _PLAIN_ONLY.get():
        return plain(*tensors, *options)
    for tensor in tensors:
        if tensor is not None and (tensor.dtype is not torch.float32 or not tensor.is_cpu):
            return plain(*tensors, *options)
    edited = edits(options[0])
    if torch.is_grad_enabled():
        return _Compiled.apply(*tensors, (kernel, plain, options, edited))
    return torch.from_numpy(kernel(*_arrays(tensors), *options)[0])


def _arrays(tensors: tuple[Tensor | None, ...]) -> list[np.ndarray | None]:
    return [None if tensor is None else tensor.contiguous().numpy() for tensor in tensors]


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        tensors, (kernel, ctx.plain, ctx.options, ctx.edited) = arguments[:-1], arguments[-1]
        out, ctx.pullback = kernel(*_arrays(tensors), *ctx.options)
        ctx.save_for_backward(*tensors)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        # Reading the saved tensors makes autograd check that none was changed in place.
        tensors, wanted = ctx.saved_tensors, ctx.needs_input_grad[:-1]
        if edits(ctx.options[0]) != ctx.edited:
            raise RuntimeError("the graphs were changed in place before their gradient was computed: change a copy")
        if torch.is_grad_enabled():
            return *_differentiable_gradients(ctx, tensors, wanted, gradient), None
        gradients = ctx.pullback(gradient.contiguous().numpy(), wanted)
        return *[torch.from_numpy(each) if want else None for each, want in zip(gradients, wanted, strict=True)], None


def _differentiable_gradients(
    ctx: Any, tensors: tuple[Tensor | None, ...], wanted: tuple[bool, ...], gradient: Tensor
) -> list[Tensor | None]:
    """Under create_graph=True a kernel's gradient would be a constant, so the operation is replayed in plain torch."""
    # Fresh views stop the gradient at this operation's inputs, even where one input was computed from another.
    inputs = [None if tensor is None else tensor.view_as(tensor) for tensor in tensors]
    options = [option.replayed() if hasattr(option, "replayed") else option for option in ctx.options]
    sources = [tensor for tensor, want in zip(inputs, wanted, strict=True) if want and tensor is not None]
    found = iter(torch.autograd.grad(ctx.plain(*inputs, *options), sources, gradient, create_graph=True))
    return [next(found) if want else None for want in wanted]
