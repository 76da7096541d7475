"""Is one mean really above another, on three to five seeds? docs/tables.md gives the method and its limits.

`scipy.special` supplies the t distribution, since importing `scipy.stats` would take most of `table`'s time.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Any, Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from .board import spread

ALPHA = 0.05
Verdict = Literal["better", "worse", "can't tell"]


@dataclass(frozen=True)
class Difference:
    """A difference of means. Its verdict is read off its interval, so the two always agree."""

    mean: float
    interval: tuple[float, float] | None

    @property
    def verdict(self) -> Verdict:
        if self.interval is None or self.interval[0] <= 0 <= self.interval[1]:
            return "can't tell"
        return "better" if self.mean > 0 else "worse"


def testable(scores: list[float], baseline: list[float]) -> bool:
    """Whether the noise can be estimated: not from one seed, nor from seeds that all gave the same score."""
    spreads = [spread(scores), spread(baseline)]
    return None not in spreads and any(std and std > 1e-9 for std in spreads)


def difference(scores: list[float], baseline: list[float], comparisons: int = 1) -> Difference:
    """The mean of `scores` less that of `baseline`, with an interval that holds for `comparisons` of them at once."""
    mean = fmean(scores) - fmean(baseline)
    if not testable(scores, baseline):
        return Difference(mean, None)
    margin = welch_margin(scores, baseline, safe_level(len(scores), len(baseline), ALPHA / comparisons))
    return Difference(mean, (mean - margin, mean + margin))


def welch_margin(first: list[float], second: list[float], level: float) -> float:
    """Half the width of Welch's interval, at a nominal two-sided error rate of `level`."""
    a, b = ((spread(scores) or 0.0) ** 2 / len(scores) for scores in (first, second))
    return float(_critical_value(a / (a + b), len(first), len(second), level)) * math.sqrt(a + b)


@cache
def safe_level(n: int, m: int, alpha: float) -> float:
    """The nominal level at which Welch's test on n and m seeds errs at most `alpha` of the time, at any variances.

    Welch's degrees of freedom are an approximation that is too bold on so few seeds. The level falls in whole steps
    of a tenth, so rounding in the integral can't move it from one machine to the next.
    """
    steps = bisect_left(range(120), True, key=lambda k: worst_error_rate(n, m, alpha * 0.9**k) <= alpha)
    return alpha * 0.9**steps


def worst_error_rate(n: int, m: int, level: float) -> float:
    """How often Welch's test rejects equal normal means, at the ratio of variances where it does so most.

    Given the ratio of the two sample variances, the statistic is a multiple of a t variable with n + m - 2 degrees of
    freedom. So the rate is a single integral over that ratio, which has an F distribution.
    """
    seen = np.exp(np.arange(-40, 40, 0.4))  # Ratios of the two means' variances: as estimated...
    true = np.exp(np.arange(-8, 8.1, 0.25) * 2)[:, None]  # ...and as they are.
    odds = seen / true * (n - 1) / (m - 1)  # Of the first sample's chi-square against the second's.
    log_weights = (n - 1) / 2 * np.log(odds) - (n + m - 2) / 2 * np.log1p(odds)
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    scale = np.sqrt((n + m - 2) / (m - 1) * (1 + seen) / (1 + true) / (1 + odds))
    rejected = 2 * stdtr(n + m - 2, -_critical_value(seen / (1 + seen), n, m, level) * scale)
    return float(((weights * rejected).sum(axis=1) / weights.sum(axis=1)).max())


def _critical_value(share: Any, n: int, m: int, level: float) -> Any:
    """`share` is the first mean's part of the difference's variance."""
    freedom = 1 / (share**2 / (n - 1) + (1 - share) ** 2 / (m - 1))
    return -stdtrit(freedom, level / 2)
