"""`check`: trains a method on a few made-up graphs, and looks for the mistakes that spoil comparisons."""

from .findings import CheckResult, Finding
from .suite import check

__all__ = ["CheckResult", "Finding", "check"]
