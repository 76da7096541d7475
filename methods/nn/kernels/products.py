"""Products of a tall matrix and a small one, by NumPy's BLAS."""

import warnings

import numpy as np

from .jit import F32, Array

# OpenBLAS multiplies without first repacking its operands when rows * inputs * outputs is at most this.
_UNPACKED = 1_000_000
_FEWEST_ROWS = 48

# The trainer reports divergence, so NumPy needn't. np.errstate would cost time in every call.
warnings.filterwarnings("ignore", category=RuntimeWarning, module=__name__)


def _blocks(rows: int, inputs: int, outputs: int) -> tuple[int, int]:
    """The rows in a block, and the rows that whole blocks cover."""
    size = _UNPACKED // max(inputs * outputs, 1)
    return (size, rows - rows % size) if _FEWEST_ROWS <= size < rows else (0, 0)


def product(tall: Array, small: Array) -> Array:
    """tall @ small."""
    (rows, inputs), outputs = tall.shape, small.shape[1]
    size, covered = _blocks(rows, inputs, outputs)
    small = np.ascontiguousarray(small)
    if not covered:
        return tall @ small
    out = np.empty((rows, outputs), F32)
    np.matmul(tall[:covered].reshape(-1, size, inputs), small, out=out[:covered].reshape(-1, size, outputs))
    np.matmul(tall[covered:], small, out=out[covered:])
    return out


def transposed_product(left: Array, right: Array) -> Array:
    """left.T @ right, both tall."""
    (rows, inputs), outputs = left.shape, right.shape[1]
    size, covered = _blocks(rows, inputs, outputs)
    out = left[covered:].T @ right[covered:]
    if covered:
        blocks = left[:covered].reshape(-1, size, inputs).transpose(0, 2, 1)
        out += np.add.reduce(blocks @ right[:covered].reshape(-1, size, outputs))
    return out
