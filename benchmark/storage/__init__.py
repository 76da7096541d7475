"""The results folder: run records, plans, and the state of each run."""
