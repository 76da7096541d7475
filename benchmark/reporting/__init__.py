"""The report: one self-contained HTML page of tables and figures, made from run records alone."""

from .page import report

__all__ = ["report"]
