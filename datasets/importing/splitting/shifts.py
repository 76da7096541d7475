"""Ways to assign rows to train (0), val (1) and test (2). Each keeps a group of rows together."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from ...errors import GraphshiftError, unknown_name


@dataclass(frozen=True)
class Shift:
    kind: str
    column: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Shift":
        kind, _, column = (part.strip() for part in text.partition(":"))
        if kind.lower() == "column" and column:
            return cls("column", column)
        if kind.lower() in ("scaffold", "size", "random") and not column:
            return cls(kind.lower())
        raise unknown_name("shift", text, ("scaffold", "size", "column:NAME", "random"))

    def __str__(self) -> str:
        return f"column:{self.column}" if self.column else self.kind


def shares(fractions: Sequence[float]) -> np.ndarray:
    """Three shares that add up to 1, from fractions or percentages."""
    values = np.asarray(fractions, float)
    if values.shape != (3,) or not (values > 0).all() or not np.isclose(values.sum(), [1, 100], rtol=0.011).any():
        raise GraphshiftError(f"--fractions takes three positive shares that add up to 100 or 1, not {fractions}.")
    return values / values.sum()


def id_share(fraction: float | None) -> float:
    """The share of train that goes to each in-distribution split, from a fraction or a percentage."""
    if fraction is None:
        return 0.0
    share = fraction / 100 if fraction >= 1 else fraction
    if not 0 < share < 0.5:
        raise GraphshiftError(f"--id-fraction takes a share above 0 and below half, such as 10 or 0.1, not {fraction}.")
    return share


def number(keys: Iterable[Hashable]) -> np.ndarray:
    """Equal keys get equal numbers, in order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.int64)


def shuffled(groups: np.ndarray, seed: int) -> np.ndarray:
    """The same groups, numbered from 0 in a seeded random order."""
    distinct, same = np.unique(groups, return_inverse=True)
    rng = Random(seed)
    return np.argsort([rng.random() for _ in distinct])[same]


def largest_first(groups: np.ndarray, share: np.ndarray) -> np.ndarray:
    """OGB's scaffold rule: from the largest group down, each goes to the first split that still has room for it."""
    sizes, filled = np.bincount(groups), [0] * len(share)
    room = (np.cumsum(share) * len(groups) + 1e-6).tolist()
    assigned = np.zeros(len(sizes), np.int64)
    # Of equal groups, OGB takes the one that appears last in the file first.
    for group in np.argsort(sizes, kind="stable")[::-1]:
        part = next((each for each in range(len(share)) if sum(filled[: each + 1]) + sizes[group] <= room[each]), -1)
        assigned[group] = part % len(share)
        filled[part] += sizes[group]
    return assigned[groups] if all(filled) else in_order(np.argsort(np.argsort(-sizes, kind="stable"))[groups], share)


def in_order(groups: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Cut the groups, in rising order, as near to the shares as whole groups allow, with one or more in each split."""
    _, ranks, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    reached, cuts = np.cumsum(sizes) / len(groups), [0]
    for done, target in enumerate(np.cumsum(share)[:-1], start=1):
        nearest = int(np.abs(reached - target).argmin()) + 1
        cuts.append(max(cuts[-1] + 1, min(nearest, len(sizes) - len(share) + done)))
    return np.searchsorted(cuts[1:], ranks, side="right")


def at_random(identities: np.ndarray, labels: np.ndarray, share: np.ndarray, seed: int) -> np.ndarray:
    """A seeded split with each class in proportion."""
    _, first, same = np.unique(identities, return_index=True, return_inverse=True)
    # Python promises the same stream from `random()` in every version, which NumPy's generators don't.
    rng = Random(seed)
    draws, classes = np.array([rng.random() for _ in first])[same], labels[first][same]
    parts = np.zeros(len(labels), np.int64)
    for each in np.unique(classes):
        parts[classes == each] = in_order(draws[classes == each], share)
    return parts
