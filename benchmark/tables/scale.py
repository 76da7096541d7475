"""How a column's scores are printed and compared."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ..metrics import METRICS
from ..storage.records import sign

_MOST_DECIMALS = 15


@dataclass(frozen=True)
class Scale:
    """By default, percentages that are better when higher."""

    sign: int = 1
    decimals: int = 2
    percent: bool = True

    @classmethod
    def of(cls, metric: str | None, scores: Iterable[float]) -> "Scale":
        """Errors are in the data's own units, so the smallest of `scores` decides their decimals."""
        if metric not in METRICS or not METRICS[metric].regression:
            return cls(sign(metric))
        smallest = min(filter(None, scores), default=1) if sign(metric) < 0 else 1
        power = math.floor(math.log10(smallest))
        return cls(sign(metric), 2 if power > 0 else min(max(3, 2 - power), _MOST_DECIMALS), percent=False)

    def text(self, number: float) -> str:
        return f"{number:z.{self.decimals}f}"

    def signed(self, number: float) -> str:
        return f"{number:+z.{self.decimals}f}"

    def merit(self, number: float) -> float:
        """Higher is better, and numbers that print alike are equal."""
        return self.sign * round(number, self.decimals)


PERCENT = Scale()
