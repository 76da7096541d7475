"""Protocols, training, run records and tables."""
