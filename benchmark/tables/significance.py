"""Is one method really above another, or level with it? docs/tables.md gives the method and its limits."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Final, Literal

from .board import spread
from .scale import PERCENT, Scale

ALPHA = 0.05
MARGIN = 2
WITHIN: Final = "within 2 points"
_NO_SPREAD = 1e-7
"""As a share of the last printed decimal."""
Verdict = Literal["better", "worse", "within 2 points", "can't tell"]


@dataclass(frozen=True)
class Difference:
    """A difference of means. Its verdict is read off its interval, so the two always agree."""

    mean: float
    interval: tuple[float, float] | None
    seeds: int
    scale: Scale = PERCENT

    @property
    def verdict(self) -> Verdict:
        if self.interval is None or self.interval[0] <= 0 <= self.interval[1]:
            return WITHIN if self.small else "can't tell"
        return "better" if self.scale.sign * self.mean > 0 else "worse"

    @property
    def small(self) -> bool:
        """Whether the whole interval lies inside the margin. Only percentages have one."""
        return self.scale.percent and self.interval is not None and max(map(abs, self.interval)) < MARGIN

    @property
    def words(self) -> str:
        """A difference may be both real and small: "better, within 2 points"."""
        return f"{self.verdict}, {WITHIN}" if self.small and self.verdict != WITHIN else self.verdict


def difference(scores: list[float], baseline: list[float], comparisons: int = 1, scale: Scale = PERCENT) -> Difference:
    """The paired t interval of two lists in the same seed order, at Bonferroni's level for `comparisons` tests."""
    mean, seeds = fmean(scores) - fmean(baseline), len(scores)
    error = standard_error(scores, baseline, scale)
    if error is None:
        return Difference(mean, None, seeds, scale)
    # Importing scipy.stats would take longer than all the rest of `table`.
    from scipy.special import stdtrit

    margin = -float(stdtrit(seeds - 1, ALPHA / comparisons / 2)) * error
    return Difference(mean, (mean - margin, mean + margin), seeds, scale)


def standard_error(scores: list[float], baseline: list[float], scale: Scale = PERCENT) -> float | None:
    """Of the mean difference. None where the noise can't be estimated: on one seed, or if no score varies."""
    std = spread([ours - theirs for ours, theirs in zip(scores, baseline, strict=True)]) or 0.0
    least = _NO_SPREAD * 10.0**-scale.decimals
    if std < least:
        # Scores move in steps of one test graph, so equal differences happen by luck and don't show a lack of noise.
        std = math.hypot(spread(scores) or 0.0, spread(baseline) or 0.0)
    return std / math.sqrt(len(scores)) if std >= least else None
