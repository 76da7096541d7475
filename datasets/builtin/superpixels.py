"""Digits as superpixels, after Knyazev et al. Worker processes import this, so it doesn't import torch."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from skimage.segmentation import slic
from skimage.util import regular_grid

MOST_SEGMENTS = 75
FIRST_REQUEST = 95
COMPACTNESS = 0.25


def segment(image: np.ndarray) -> np.ndarray:
    """Each pixel's segment, from the largest request that gives no more than MOST_SEGMENTS. Pixels lie in [0, 1]."""
    for request in _requests(image.shape):
        segments = slic(image, n_segments=request, compactness=COMPACTNESS, channel_axis=None, start_label=0)
        if segments.max() < MOST_SEGMENTS:
            break
    return segments


def superpixels(digits: np.ndarray, seeds: Sequence[int]) -> list[np.ndarray]:
    """For each uint8 image, n x 3: its segments' mean intensity and centre (row, column), in shuffled order."""
    rows, columns = np.indices(digits.shape[1:])
    found, random = [], np.random.RandomState()
    for digit, seed in zip(digits, seeds, strict=True):
        image = digit.astype(np.float32) / 255
        segments = segment(image).ravel()
        sums = np.stack([np.bincount(segments, values.ravel()) for values in (image, rows, columns)], axis=1)
        random.seed(seed)
        found.append(random.permutation(sums / np.bincount(segments)[:, None]).astype(np.float32))
    return found


@cache
def _requests(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The published recipe lowers the request one at a time. SLIC uses it only to lay out its starting grid, so a
    request with the same grid as an earlier one would give the same segments again."""
    by_grid: dict[str, int] = {}
    for request in range(FIRST_REQUEST, 0, -1):
        by_grid.setdefault(repr(regular_grid((1, *shape), request)), request)
    return tuple(by_grid.values())
