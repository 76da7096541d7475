"""The leaderboard and the tables that go with it, made from run records alone."""

from .output import table
from .runs import results

__all__ = ["results", "table"]
