"""Rebuilds of GOOD's datasets (Gui et al. 2022), whose released files are single random draws."""

from . import cbas, hiv, motif

__all__ = ["cbas", "hiv", "motif"]
