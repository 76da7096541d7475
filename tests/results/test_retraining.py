"""A shipped cell, built from the raw data and trained again, against its records."""

import subprocess
import sys
from pathlib import Path

import pytest

from graphshift.benchmark import status
from graphshift.benchmark.results import read_records

# The cheapest cell whose processor is known: an AMD Zen 3, which its records call only "AMD EPYC".
CELL = ["--methods", "erm", "--datasets", "ec50-scaffold"]
ZEN_3 = "(family 25, model 1)"
LIBRARIES = "torch", "numpy", "numba"


def test_a_cell_trained_again_gives_its_recorded_scores(table1, real_data, tmp_path):
    places = ["--data", real_data, "--cache", tmp_path / "cache", "--out", tmp_path / "out"]
    subprocess.run([Path(sys.executable).with_name("graphshift"), "run", *CELL, *places, "--workers", "0"], check=True)
    shipped = read_records(table1.SHIPPED)
    again = [slot.record for slot in status(tmp_path / "out")]
    assert [record.seed for record in again] == [1, 2, 3]
    for new in again:
        old = shipped[new.recipe.run_id(new.seed)]
        # Other rounding grows from step to step, so that only the first epoch is alike on every machine.
        assert new.curves["loss/risk"][0] == pytest.approx(old.curves["loss/risk"][0], rel=0.02)
        same_libraries = all(new.environment[name] == old.environment[name] for name in LIBRARIES)
        if same_libraries and new.environment["processor"].endswith(ZEN_3):
            assert (new.val, new.test, new.curves) == (old.val, old.test, old.curves)
