"""A user's own data as a dataset: molecules or graphs, from a file or from Python objects."""
