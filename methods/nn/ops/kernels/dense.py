"""Linear, BatchNorm, ReLU and dropout. After the product, each is one scale and shift per column."""

import numpy as np

from ..dispatch import Pullback
from ..plain import EPSILON, Dropout, Norm
from .jit import F32, NO_MATRIX, NO_VECTOR, Array, dropout, floor, loop
from .products import product, transposed_product


def dense(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    gain: Array | None,
    norm: Norm | None,
    relu: bool,
    drop: Dropout | None,
) -> tuple[Array, Pullback]:
    y = x.copy() if weight is None else product(x, weight)
    linear = norm is None and not relu and drop is None
    by_batch = norm is not None and norm.by_batch
    repeats = NO_VECTOR if norm is None or norm.repeats is None else norm.repeats.numpy()
    lowest, (keep, boost) = floor(relu), dropout(drop)
    out = y if linear else np.empty_like(y)
    if not linear:
        running, momentum = (NO_MATRIX, 0.0) if norm is None else (norm.running.numpy(), norm.momentum)
        vectors = NO_VECTOR if bias is None else bias, NO_VECTOR if gain is None else gain
        columns = _columns(y, *vectors, running, by_batch, momentum, repeats)
        _activate(y, columns, lowest, keep, boost, out)
    elif bias is not None:
        _add_row(out, bias)

    def pullback(gradient: Array, wanted: tuple[bool, ...]) -> tuple[Array | None, ...]:
        if linear:
            d_y, d_bias, d_gain = gradient, _column_sums(gradient) if wanted[2] else None, None
        else:
            d_y = np.empty_like(y)
            d_bias, d_gain = _activate_back(gradient, y, columns, lowest, keep, boost, d_y)
            if norm is not None:
                _normalise_back(y, columns, by_batch, repeats, d_bias, d_gain, d_y)
        if weight is None:
            # Autograd adds to a returned gradient in place, while other branches may still hold the one it passed in.
            return d_y.copy() if linear else d_y, None, d_bias, d_gain
        d_x = product(d_y, weight.T) if wanted[0] else None
        return d_x, transposed_product(x, d_y) if wanted[1] else None, d_bias, d_gain

    return out, pullback


@loop
def _add_row(y: Array, row: Array) -> None:
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            y[i, j] += row[j]


@loop
def _column_sums(y: Array) -> Array:
    sums = np.zeros(y.shape[1], F32)
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            sums[j] += y[i, j]
    return sums


@loop
def _rows(y: Array, repeats: Array) -> float:
    total = 0.0
    for times in repeats:
        total += times
    return total if repeats.size else y.shape[0]


@loop
def _columns(
    y: Array, bias: Array, gain: Array, running: Array, by_batch: bool, momentum: float, repeats: Array
) -> Array:
    """4 x width: each column's mean, 1 / deviation, scale and shift. It also updates the running statistics."""
    rows, width = _rows(y, repeats), y.shape[1]
    sums, squares = np.zeros(width, F32), np.zeros(width, F32)
    if by_batch:
        # Measured from the first row, a column that hardly varies loses nothing to cancellation.
        for i in range(y.shape[0]):
            times = repeats[i] if repeats.size else F32(1)
            for j in range(width):
                step = y[i, j] - y[0, j]
                sums[j] += times * step
                squares[j] += times * step * step
    columns = np.empty((4, width), F32)
    for j in range(width):
        mean, inverse = 0.0, 1.0
        if by_batch:
            mean, variance = y[0, j] + sums[j] / rows, abs(squares[j] / rows - (sums[j] / rows) ** 2)
            inverse = 1 / np.sqrt(variance + EPSILON)
            running[0, j] += momentum * (mean - running[0, j])
            running[1, j] += momentum * (variance * rows / (rows - 1) - running[1, j])
        elif running.size:
            mean, inverse = running[0, j], 1 / np.sqrt(running[1, j] + EPSILON)
        scale = inverse * gain[j] if gain.size else inverse
        columns[0, j], columns[1, j], columns[2, j] = mean, inverse, scale
        columns[3, j] = (bias[j] if bias.size else 0.0) - mean * scale
    return columns


@loop
def _activate(y: Array, columns: Array, lowest: float, keep: Array, boost: float, out: Array) -> None:
    scale, shift = columns[2], columns[3]
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            value = y[i, j] * scale[j] + shift[j]
            out[i, j] = lowest if value < lowest else value
        if keep.size:
            for j in range(y.shape[1]):
                out[i, j] *= F32(keep[i, j]) * boost


@loop
def _activate_back(
    gradient: Array,
    y: Array,
    columns: Array,
    lowest: float,
    keep: Array,
    boost: float,
    d_y: Array,
) -> tuple[Array, Array]:
    rows, width = y.shape
    mean, scale, shift = columns[0], columns[2], columns[3]
    d_bias, d_gain = np.zeros(width, F32), np.zeros(width, F32)
    for i in range(rows):
        for j in range(width):
            passed = gradient[i, j]
            d_y[i, j] = passed if y[i, j] * scale[j] + shift[j] > lowest else F32(0)
        if keep.size:
            for j in range(width):
                d_y[i, j] *= F32(keep[i, j]) * boost
        for j in range(width):
            d_bias[j] += d_y[i, j]
            d_gain[j] += d_y[i, j] * (y[i, j] - mean[j])
    return d_bias, d_gain


@loop
def _normalise_back(
    y: Array, columns: Array, by_batch: bool, repeats: Array, d_bias: Array, d_gain: Array, d_y: Array
) -> None:
    """Finishes `d_gain` and `d_y` in place."""
    rows, width = _rows(y, repeats), y.shape[1]
    mean, inverse, scale = columns[0], columns[1], columns[2]
    # The batch's mean and variance depend on every row, which takes these two parts off each row's gradient.
    level, slope = np.zeros(width, F32), np.zeros(width, F32)
    for j in range(width):
        d_gain[j] *= inverse[j]
        if by_batch:
            level[j], slope[j] = d_bias[j] / rows, d_gain[j] * inverse[j] / rows
    for i in range(y.shape[0]):
        times = repeats[i] if repeats.size else F32(1)
        for j in range(width):
            d_y[i, j] = scale[j] * (d_y[i, j] - times * (level[j] + slope[j] * (y[i, j] - mean[j])))
