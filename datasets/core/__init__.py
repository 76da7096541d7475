"""Graphs, batches, splits and datasets in memory."""
