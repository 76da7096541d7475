from importlib import import_module
from pathlib import Path

import pytest


@pytest.fixture
def table1(monkeypatch):
    """The script behind `make table1`."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "results")
    return import_module("table1")
