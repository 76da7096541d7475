"""Importing users' Python files and modules, which hold their datasets, methods and backbones."""
