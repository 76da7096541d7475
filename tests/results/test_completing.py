"""The `make` targets of the shipped leaderboards, on a small grid under `quick`."""

import os
import shutil
import sys
import time
from copy import copy
from dataclasses import replace

import pytest

from graphshift.benchmark import status
from graphshift.benchmark.protocols.loader import load_protocol
from graphshift.datasets import GraphshiftError
from graphshift.datasets.cache import store
from graphshift.methods import ERM

TPG = "tpg-0.8-0.9"


@pytest.fixture
def maker(script, monkeypatch):
    module = script("grids")
    monkeypatch.setattr(module, "PROTOCOL", load_protocol("quick"))
    monkeypatch.setattr(module, "report", module.table)  # Figures take seconds, and have tests of their own.
    return module


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_what_is_lacking_is_trained(maker, tmp_path, monkeypatch):
    out, here = tmp_path / "out", {"workers": 0, "progress": False}
    grids = [maker.Grid(["erm"], [TPG]), maker.Grid(["erm"], [TPG], {"lr": [1e-3, 1e-2]}, "sweep")]
    assert maker.complete(grids, out, **here) == []
    (own,), (shared, other) = ([slot.record for slot in status(folder)] for folder in (out, out / "sweep"))
    assert (shared.row.label, shared.finished, shared.borrowed_from) == ("erm lr=0.001", own.finished, "out")
    assert other.row.label == "erm lr=0.01" and other.finished > own.finished

    before = contents(out)
    (out / "table1.md").unlink()
    assert maker.complete(grids, out, [], cache=tmp_path / "cache", **here) == []
    assert contents(out) == before and not (tmp_path / "cache").exists()

    shutil.rmtree(out / "records")
    assert maker.Survey(out).lacking(grids[0]) == [TPG]
    maker.complete(grids, out, **here)
    assert [slot.record.test for slot in status(out)] == [own.test]

    monkeypatch.setattr(ERM, "version", ERM.version + 1)
    assert [maker.Survey(out / grid.folder).lacking(grid) for grid in grids] == [[TPG], [TPG]]


def test_a_dataset_that_cannot_be_had_is_a_fault(maker, tmp_path):
    (fault,) = maker.complete([maker.Grid(["erm"], ["molhiv"])], tmp_path / "out", cache=tmp_path, progress=False)
    assert "molhiv" in fault


def test_a_failed_source_is_reported_once_and_only_where_it_was_tried(maker, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(maker.PROTOCOL.layers[-1]["all"], "sources", ["official", "rebuilt"])
    grid, here = maker.Grid(["erm"], ["good-cbas"]), {"workers": 0, "progress": False}
    for seeds, warnings in ((1, 1), (1, 0), (2, 1)):
        assert maker.complete([replace(grid, seeds=seeds)], tmp_path, **here) == []
        assert capsys.readouterr().err.count("another source failed") == warnings


def test_a_tuned_grid_needs_its_trials_and_all_the_winners_seeds(maker, tmp_path):
    grid = maker.Grid(["erm"], ["good-cbas"], seeds=2, trials=2)
    assert maker.complete([grid], tmp_path, workers=0, progress=False) == []
    lacking = maker.Survey(tmp_path).lacking
    assert [slot.seed for slot in status(tmp_path)] == [1, 2] and lacking(grid) == []
    assert lacking(replace(grid, seeds=3)) == lacking(replace(grid, trials=3)) == ["good-cbas"]


def test_flipped_test_labels_are_noticed_where_the_data_is_at_hand(maker, tmp_path):
    grid, out, cache = maker.Grid(["erm"], ["good-cbas"]), tmp_path / "out", tmp_path / "cache"
    here = {"workers": 0, "progress": False, "cache": cache}
    maker.complete([grid], out, **here)
    (before,), (folder,) = status(out), cache.glob("built/good-cbas/[!.]*")
    data = store.read(folder)
    flipped = copy(data.test)
    flipped.labels = (data.test.labels + 1) % data.num_classes
    shutil.rmtree(folder)
    store.write(replace(data, test=flipped, fingerprint=store.fingerprint(data.train, data.val, flipped)), folder)

    assert maker.complete([grid], out, [], **here) == [] and status(out) == [before]
    assert maker.complete([grid], out, **here) == []
    (after,) = status(out)
    assert after.record.recipe.data != before.record.recipe.data and after.record.test != before.record.test


def test_make_packs_the_shipped_folder_alone_and_can_train_nothing(maker, tmp_path, monkeypatch):
    def make(grid, *words):
        monkeypatch.setattr(sys, "argv", ["grid.py", "--workers", "0", *words])
        with pytest.raises(SystemExit) as ended:
            maker.main([grid], tmp_path / "shipped")
        return ended.value.code

    grid = maker.Grid(["erm"], ["good-cbas"])
    assert make(grid) == make(grid, "--out", str(tmp_path / "mine")) == 0
    assert [path.relative_to(tmp_path).as_posix() for path in sorted(tmp_path.glob("*/records*"))] == [
        "mine/records",
        "shipped/records.jsonl",
    ]
    assert make(replace(grid, seeds=2), "--methods") == 0 and not (tmp_path / "shipped/plans").exists()
    assert [slot.state for slot in status(tmp_path / "shipped")] == ["done", "missing"]


def test_the_runs_that_were_not_chosen_show_as_missing(maker, tmp_path):
    grids, here = [maker.Grid(["erm", "irm"], [TPG], seeds=2)], {"workers": 0, "progress": False}
    assert maker.complete(grids, tmp_path, ["irm"], 1, **here) == []
    states = {(slot.row.method, slot.seed): slot.state for slot in status(tmp_path)}
    assert states == {("erm", 1): "missing", ("erm", 2): "missing", ("irm", 1): "done", ("irm", 2): "missing"}

    before = contents(tmp_path)
    (tmp_path / "table1.md").unlink()
    assert maker.complete(grids, tmp_path, [], **here) == [] and contents(tmp_path) == before
    with pytest.raises(GraphshiftError, match="irn"):
        maker.complete(grids, tmp_path, ["irn"], **here)


def test_a_part_may_be_some_of_a_familys_variants(maker, tmp_path):
    grids, here = [maker.Grid(["erm"], ["built-in:tpg"], seeds=1)], {"workers": 0, "progress": False}
    assert maker.complete(grids, tmp_path, datasets=[TPG], **here) == []
    assert [slot.dataset for slot in status(tmp_path) if slot.state == "done"] == [TPG]
    with pytest.raises(GraphshiftError, match="molhiv"):
        maker.complete(grids, tmp_path, datasets=["molhiv"], **here)


def test_without_the_data_a_skipped_method_does_not_become_missing(maker, tmp_path):
    grids, here = [maker.Grid(["erm", "coral"], [TPG, "good-cbas"])], {"workers": 0, "progress": False}
    assert maker.complete(grids, tmp_path, ["erm"], **here) == maker.complete(grids, tmp_path, [], **here) == []
    assert [slot.dataset for slot in status(tmp_path) if slot.state == "missing"] == ["good-cbas"]
    leaderboard = (tmp_path / "table1.md").read_text()
    assert "CORAL needs" in leaderboard and "Not asked for" not in leaderboard


def test_a_report_is_drawn_again_only_after_its_inputs_change(maker, tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(maker, "report", lambda out: drawn.append(out) or (out / "report.html").write_text("page"))
    grid, here = maker.Grid(["erm"], ["good-cbas"]), {"packed": True, "workers": 0, "progress": False}
    maker.complete([grid], tmp_path, **here)
    later = time.time() + 0.02  # The clock of a file system is coarse.
    os.utime(tmp_path / "report.html", (later, later))
    maker.complete([grid], tmp_path, **here)
    assert len(drawn) == 1
    maker.complete([replace(grid, seeds=2)], tmp_path, **here)
    assert len(drawn) == 2
