from dataclasses import dataclass
from pathlib import Path
from random import Random

import pytest

from graphshift.datasets import GraphshiftError
from graphshift.methods import DLG
from graphshift.methods.catalog import BUILT_IN, built_in
from graphshift.methods.nn import Backbone
from graphshift.methods.settings import configure, draw


def test_text_is_read_as_the_settings_type():
    values = {"alpha": "0.25", "temperature": "1", "consistency": "False", "candidates": "all"}
    expected = DLG.Config(alpha=0.25, temperature=1.0, consistency=False, candidates="all")
    assert configure(DLG.Config, values, "dlg") == expected


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"alhpa": "1"}, "Did you mean 'alpha'"),
        ({"alpha": "much"}, "Bad value 'much' for dlg.alpha"),
        ({"alpha": "nan"}, "finite"),
        ({"alpha": "1.5"}, "between 0 and 1"),
        ({"candidates": "al"}, "Did you mean 'all'"),
        ({"consistency": "maybe"}, "dlg.consistency"),
    ],
)
def test_a_bad_setting_names_its_cause(values, message):
    with pytest.raises(GraphshiftError, match=message):
        configure(DLG.Config, values, "dlg")


@dataclass(frozen=True)
class Unusual:
    limit: float | None = 1.0
    source: str | Path = "here"


def test_none_can_be_typed_and_a_type_that_cannot_be_is_named():
    assert configure(Unusual, {"limit": "None"}, "mine").limit is None
    with pytest.raises(GraphshiftError, match="source can't be set"):
        configure(Unusual, {"source": "there"}, "mine")


def test_a_misspelt_option_in_python_is_refused(make, train, batch):
    ciga = make.method("ciga", train)
    for call, meant in (
        (lambda: DLG(DLG.Config(sample="Soft"), make.task()), "soft"),
        (lambda: Backbone("GIN", 2, 8), "gin"),
        (lambda: make.task().classifier(reads="feats"), "feat"),
        (lambda: ciga.causal(ciga.select(batch.graphs)).representation("repr"), "rep"),
    ):
        with pytest.raises(GraphshiftError, match=f"Did you mean '{meant}'"):
            call()


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_draw_is_a_valid_and_repeatable_config(name):
    config = built_in(name).Config
    draws = [configure(config, draw(config, Random(seed)), name) for seed in [0, *range(20)]]
    assert draws[0] == draws[1]
    assert (len(set(draws)) > 1) == (name != "erm")
