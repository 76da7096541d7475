"""Assigning imported rows to the training, validation and test splits."""
