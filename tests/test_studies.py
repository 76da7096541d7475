"""Defaults and schedules are those that the shipped validation logs support."""

from importlib import import_module
from pathlib import Path

import pytest

from graphshift.benchmark.protocol import load_protocol
from graphshift.methods.catalog import built_in


@pytest.fixture
def study(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "studies")
    return import_module


@pytest.mark.parametrize(("module", "name"), [("dlg_choices", "DLG"), ("dlg_plus_choices", "PLUS")])
def test_the_defaults_are_the_winners_on_validation(study, module, name):
    search = getattr(study(module), name)
    config = built_in(search.method).Config
    assert config(**search.chosen(study("attempts").Log(search.study))) == config()


def test_laptop_trains_erm_through_its_plateau_on_molhiv(study):
    convergence = study("convergence")
    curve = study("attempts").Log("convergence")[convergence.unstopped("molhiv")].curve
    assert max(convergence.stopped(curve, load_protocol("laptop").setup("molhiv").schedule)) == max(curve)
