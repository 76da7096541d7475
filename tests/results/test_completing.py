"""`make table1`, on a small grid under `quick`."""

import shutil

import pytest

from graphshift.benchmark import status
from graphshift.benchmark.protocols.loader import load_protocol
from graphshift.methods import ERM

TPG = "tpg-0.8-0.9"


@pytest.fixture
def script(table1, monkeypatch):
    monkeypatch.setattr(table1, "PROTOCOL", load_protocol("quick"))
    monkeypatch.setattr(table1, "report", table1.table)  # Figures take seconds, and have tests of their own.
    return table1


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_what_is_lacking_is_trained(script, tmp_path, monkeypatch):
    out, here = tmp_path / "out", {"workers": 0, "progress": False}
    grids = [script.Grid(["erm"], [TPG]), script.Grid(["erm"], [TPG], {"lr": [1e-3, 1e-2]}, "sweep")]
    assert script.complete(grids, out, **here) == []
    (own,), (shared, other) = ([slot.record for slot in status(folder)] for folder in (out, out / "sweep"))
    assert (shared.row.label, shared.finished, shared.borrowed_from) == ("erm lr=0.001", own.finished, "out")
    assert other.row.label == "erm lr=0.01" and other.finished > own.finished

    before = contents(out)
    (out / "table1.md").unlink()
    assert script.complete(grids, out, cache=tmp_path / "cache", **here) == []
    assert contents(out) == before and not (tmp_path / "cache").exists()

    shutil.rmtree(out / "records")
    assert grids[0].lacking(out) == [TPG]
    script.complete(grids, out, **here)
    assert [slot.record.test for slot in status(out)] == [own.test]

    monkeypatch.setattr(ERM, "version", ERM.version + 1)
    assert [grid.lacking(out) for grid in grids] == [[TPG], [TPG]]


def test_a_dataset_that_cannot_be_had_is_a_fault(script, tmp_path):
    (fault,) = script.complete([script.Grid(["erm"], ["molhiv"])], tmp_path / "out", cache=tmp_path, progress=False)
    assert "molhiv" in fault
