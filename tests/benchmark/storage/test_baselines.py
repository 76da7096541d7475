import shutil
from pathlib import Path
from statistics import fmean

import pytest

from graphshift.benchmark import run, status, table
from graphshift.benchmark.storage import files
from graphshift.benchmark.storage.baselines import Baselines, shipped_folders
from graphshift.benchmark.text import in_words
from graphshift.datasets import GraphshiftError
from graphshift.methods import ERM, VREx

MINE = "class Mine(ERM): pass"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def sources(out):
    return {(slot.row.method, slot.dataset, slot.seed): slot.record.borrowed_from for slot in status(out)}


@pytest.fixture(scope="module")
def lab(tmp_path_factory, toy_cache):
    where = {"out": tmp_path_factory.mktemp("baselines") / "lab", "cache": toy_cache, "workers": 0, "progress": False}
    return run(["erm", "vrex"], ["toy", "toy2"], protocol="quick", epochs=2, seeds=2, save_models=True, **where).out


def test_only_new_runs_train_and_the_baselines_stay_as_they_are(grid, out, lab, results_of):
    before, options = contents(lab), {"methods": ["erm", "irm"], "seeds": 3, "baselines": lab}
    assert grid(**options, dry_run=True).remaining == 4 and not out.exists()
    outcome = grid(**options)
    assert outcome.trained == 4 and contents(lab) == before
    assert [key for key, source in sources(out).items() if source == "lab"] == [("erm", "toy", 1), ("erm", "toy", 2)]
    assert results_of(out)["erm epochs=2", "toy", 2] == results_of(lab)["erm epochs=2", "toy", 2]
    assert "Borrowed from lab" in (out / "table1.md").read_text("utf-8")
    assert len(list(out.glob("predictions/*.safetensors"))) == 6 and not (out / "models").exists()
    after = contents(out)
    assert grid(**options).trained == grid(**options | {"baselines": None}).trained == 0 and contents(out) == after


def test_a_grid_of_plug_ins_gets_the_rows_on_its_own_datasets_and_seeds(grid, out, lab, plug_in, caplog):
    assert grid(plug_in(MINE), baselines=lab).trained == 1
    assert sources(out) == {("Mine", "toy", 1): None, ("erm", "toy", 1): "lab", ("vrex", "toy", 1): "lab"}
    assert not caplog.text


def test_rows_that_share_a_run_are_all_borrowed(grid, out, tmp_path, plug_in):
    lab = tmp_path / "lab"
    for options in ({}, {"trials": 1}, {"settings": {"lr": 1e-3}}):
        grid("erm", seeds=2, out=lab, **options)
    for options in ({"baselines": lab}, {"baselines": lab}, {}):
        grid(plug_in(MINE), seeds=2, **options)
        assert [(slot.row, slot.seed, slot.state) for slot in status(out)[2:]] == [
            (slot.row, slot.seed, "done") for slot in status(lab)
        ]
    assert len(status(lab)) == 6 and len(files.read_plans(out)) == 2


def test_a_row_of_an_earlier_version_of_its_method_is_left_out(grid, out, lab, plug_in, monkeypatch, caplog):
    monkeypatch.setattr(VREx, "version", VREx.version + 1)
    grid(plug_in(MINE), baselines=lab)
    assert {slot.row.method for slot in status(out)} == {"Mine", "erm"}
    assert "lab has another version of the method: vrex epochs=2 on toy." in caplog.text


def test_rows_of_other_graphs_under_the_same_name_are_left_out(grid, out, lab, plug_in, put_toy, tmp_path, caplog):
    other = {"cache": put_toy(tmp_path / "cache", seed=7), "baselines": lab}
    grid(plug_in(MINE), **other)
    assert sources(out) == {("Mine", "toy", 1): None} and "No other method in lab has" in caplog.text
    assert grid("erm", **other, dry_run=True).remaining == 1
    assert "since lab has another build of the dataset: erm epochs=2 on toy." in caplog.text


@pytest.mark.parametrize(
    ("options", "newer", "part"),
    [({"epochs": 1}, 0, "schedule"), ({"protocol": "laptop"}, 0, "protocol"), ({}, 1, "version of the method")],
)
def test_another_recipe_is_not_borrowed_and_a_warning_says_why(grid, lab, caplog, monkeypatch, options, newer, part):
    monkeypatch.setattr(ERM, "version", ERM.version + newer)
    assert grid("erm", seeds=1, baselines=lab, dry_run=True, **options).remaining == 1
    assert f"Not borrowed, since lab has another {part}: erm" in caplog.text


def test_a_finished_run_is_kept_and_a_failure_is_replaced(grid, out, lab, monkeypatch):
    grid("erm")
    monkeypatch.setattr(ERM, "loss", None)
    assert len(grid("erm", seeds=2).failures) == 1
    assert grid("erm", seeds=2, baselines=lab).trained == 0
    assert list(sources(out).values()) == [None, "lab"] and not list(out.glob("records/*/*.failed.json"))


def test_a_failure_is_not_borrowed(grid, tmp_path, monkeypatch):
    monkeypatch.setattr(ERM, "loss", None)
    failed = grid("erm", out=tmp_path / "failed").out
    assert grid("erm", baselines=failed, dry_run=True).remaining == 1


def test_models_come_along_and_a_run_without_one_trains_again(grid, out, lab, tmp_path):
    partly = shutil.copytree(lab, tmp_path / "partly")
    next(partly.glob("models/toy-erm-seed2-*")).unlink()
    options = {"methods": "erm", "seeds": 2, "baselines": partly, "save_models": True}
    assert grid(**options, dry_run=True).remaining == grid(**options).trained == 1
    assert len(list(out.glob("models/*.safetensors"))) == 2


def test_shards_borrow_their_own_parts_and_a_copy_keeps_its_source(grid, out, lab, tmp_path):
    for index in (1, 2):
        shard = grid(["erm", "vrex"], seeds=2, baselines=lab, shard=f"{index}/2", out=tmp_path / str(index))
        assert (shard.trained, len(files.read_records(shard.out))) == (0, 2)
        shutil.copytree(shard.out, tmp_path / "merged", dirs_exist_ok=True)
    assert grid(["erm", "vrex"], seeds=2, baselines=tmp_path / "merged").text == table(tmp_path / "merged")
    assert list(sources(out).values()) == ["lab"] * 4


def test_a_tuned_row_borrows_its_trials_and_then_the_winner_s_seeds(grid, out, tmp_path, results_of):
    tuned = grid("erm", trials=3, out=tmp_path / "tuned").out
    assert grid("erm", trials=3, baselines=tuned, out=tmp_path / "all").trained == 0
    winner = status(tuned)[0].record.recipe.run_id(1)
    next(path for path in tuned.glob("trials/*/*.json") if winner not in path.name).unlink()
    assert grid("erm", trials=3, baselines=tuned).trained == 1
    assert results_of(out) == results_of(tmp_path / "all") and list(sources(out).values()) == ["tuned"]


def test_an_ablation_of_a_borrowed_winner_trains_alone_and_without_a_warning(grid, tmp_path, caplog):
    tuned = grid("erm", trials=2, out=tmp_path / "tuned").out
    assert grid("erm", trials=2, ablate={"pool": "max"}, baselines=tuned).trained == 1 and not caplog.text


def test_folders_that_cannot_lend_are_refused(grid, out, lab):
    with pytest.raises(GraphshiftError, match=r"There are no runs in .*records\. Give --baselines the --out"):
        grid("erm", baselines=lab / "records")
    with pytest.raises(GraphshiftError, match="Give --out another folder"):
        grid("erm", baselines=lab / "records" / "..", out=lab)
    assert not out.exists()


def test_the_shipped_rows_need_no_training(out, tmp_path, monkeypatch):
    outcome = run(["erm", "dlg"], "tpg-0.8-0.9", baselines="shipped", out=out, max_time=0.001, progress=False)
    assert outcome.remaining == 0 and set(sources(out).values()) == {"shipped"}
    monkeypatch.chdir(tmp_path)
    out.rename("shipped")
    assert {Baselines(name, out).ledgers[0].folder for name in ("./shipped", Path("shipped"))} == {
        Path.cwd() / "shipped"
    }


def test_a_first_dry_run_knows_each_methods_cost_from_the_shipped_runs(out):
    records = [slot.record for slot in status(shipped_folders()[0].with_name("table1")) if slot.record]
    text = run(["erm", "gala"], "tpg-0.8-0.9", seeds=1, dry_run=True, out=out, progress=False).text
    for method in ("erm", "gala"):
        seconds = [r.seconds for r in records if (r.row.label, r.recipe.data.name) == (method, "tpg-0.8-0.9")]
        assert f"{method} on tpg-0.8-0.9, seed 1: about {in_words(fmean(seconds))}" in text.splitlines()


def test_every_shipped_leaderboard_lends(out, plug_in):
    run(plug_in(MINE), "good-cbas", baselines="shipped", out=out, seeds=1, max_time=0.001, progress=False)
    assert {"erm", "eerm", "dlg"} <= {slot.row.method for slot in status(out) if slot.state == "done"}
