"""A shipped cell, built from the raw data and trained again, against its records."""

import subprocess
import sys
from pathlib import Path

import pytest

from graphshift.benchmark import status
from graphshift.benchmark.storage.files import read_records

CELL = ["--methods", "erm", "--datasets", "ec50-scaffold"]
MACHINE = "processor", "torch", "numpy", "numba"


def test_a_cell_trained_again_gives_its_recorded_scores(table1, real_data, tmp_path):
    places = ["--data", real_data, "--cache", tmp_path / "cache", "--out", tmp_path / "out"]
    subprocess.run([Path(sys.executable).with_name("graphshift"), "run", *CELL, *places, "--workers", "0"], check=True)
    shipped = read_records(table1.SHIPPED)
    again = [slot.record for slot in status(tmp_path / "out")]
    assert [record.seed for record in again] == [1, 2, 3]
    pairs = [(new, shipped[new.recipe.run_id(new.seed)]) for new in again]
    for new, old in pairs:
        # Other rounding moves the first epoch's loss by tenths of a per cent, and grows from there. Seeds differ by 4%.
        assert new.curves["loss/risk"][0] == pytest.approx(old.curves["loss/risk"][0], rel=0.02)

    here, there = (record.environment for record in pairs[0])
    if any(here[name] != there[name] for name in MACHINE):
        pytest.skip("the first epoch agrees; the final scores repeat only with the records' processor and libraries")
    for new, old in pairs:
        assert (new.val, new.test, new.curves) == (old.val, old.test, old.curves)
