"""What a backbone does between its layers, so that its whole pass can be one autograd node."""

import numpy as np

from ..tape import Pullback
from .jit import Array


def add(first: Array, second: Array) -> tuple[Array, Pullback]:
    axes = first.ndim, second.ndim
    return first + second, lambda gradient, wanted: tuple(
        gradient.copy() if each == 2 else gradient.sum(0) for each in axes
    )


def join(first: Array, second: Array, axis: int) -> tuple[Array, Pullback]:
    cut = first.shape[axis]
    out = np.concatenate([first, second], axis)
    return out, lambda gradient, wanted: tuple(
        part.copy() for part in ((gradient[:, :cut], gradient[:, cut:]) if axis else (gradient[:cut], gradient[cut:]))
    )
