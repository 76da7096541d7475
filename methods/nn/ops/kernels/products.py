"""Products of a tall matrix and a small one, by the BLAS that is faster on this CPU."""

import warnings

import numpy as np
import torch

from .jit import F32, Array

# NumPy's OpenBLAS wins by its AVX-512 kernels. With AVX2 alone, torch's MKL is as fast, or up to three times faster.
# The choice isn't made by timing, since the two round differently and a seed must repeat.
_BY_TORCH = torch.backends.cpu.get_cpu_capability() == "AVX2"

# OpenBLAS multiplies without first repacking its operands when rows * inputs * outputs is at most this.
_UNPACKED = 1_000_000
_FEWEST_ROWS = 48

# The trainer reports divergence, so NumPy needn't. np.errstate would cost time in every call.
warnings.filterwarnings("ignore", category=RuntimeWarning, module=__name__)


def _blocks(rows: int, inputs: int, outputs: int) -> tuple[int, int]:
    """The rows in a block, and the rows that whole blocks cover."""
    size = _UNPACKED // max(inputs * outputs, 1)
    return (size, rows - rows % size) if _FEWEST_ROWS <= size < rows else (0, 0)


def _by_torch(left: Array, right: Array) -> Array:
    out = np.empty((left.shape[0], right.shape[1]), F32)
    torch.mm(torch.from_numpy(left), torch.from_numpy(right), out=torch.from_numpy(out))
    return out


def product(tall: Array, small: Array) -> Array:
    """tall @ small."""
    if _BY_TORCH:
        return _by_torch(tall, small)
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
    if _BY_TORCH:
        return _by_torch(left.T, right)
    (rows, inputs), outputs = left.shape, right.shape[1]
    size, covered = _blocks(rows, inputs, outputs)
    out = left[covered:].T @ right[covered:]
    if covered:
        blocks = left[:covered].reshape(-1, size, inputs).transpose(0, 2, 1)
        out += np.add.reduce(blocks @ right[:covered].reshape(-1, size, outputs))
    return out
