"""Rebuilds of GOOD's graph datasets (Gui et al. 2022), whose released files are single random draws."""

from . import hiv, motif

__all__ = ["hiv", "motif"]
