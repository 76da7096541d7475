"""A search trains each recipe once, and an ablation changes its winner."""

import shlex

import pytest

from graphshift.benchmark import status
from graphshift.benchmark.cli import main
from graphshift.benchmark.storage import files
from graphshift.benchmark.training import selection
from graphshift.benchmark.training.phases import Optimisers
from graphshift.benchmark.workers.memory import PeakMemory
from graphshift.methods.forest import Forest


@pytest.fixture
def epochs(monkeypatch):
    """Those that are trained from now on. Validation scores don't tie, as so brief a training's accuracies would."""
    trained, epoch = [], Optimisers.epoch
    monkeypatch.setattr(Optimisers, "epoch", lambda *given: trained.append(given[-1]) or epoch(*given))
    monkeypatch.setattr(selection, "score", lambda logits, *_: float(logits.abs().mean()))
    return trained


@pytest.mark.parametrize("method", ["vrex", "class Mine(ERM): pass"])
def test_the_first_seed_is_the_winning_trial_scored(grid, out, tmp_path, plug_in, epochs, results_of, method):
    method = plug_in(method) if " " in method else method
    grid(method, trials=3, seeds=2)
    assert len(epochs) == 2 * (3 + 1) and not list(out.glob(".work/checkpoints/*"))
    fresh = tmp_path / "fresh"
    for trial in files.read_records(out, trials=True).values():
        assert (trial.test, trial.scores, trial.metrics) == (None, {}, {})
        files.write_record(fresh, trial, trial=True)
    assert results_of(grid(method, trials=3, seeds=2, out=fresh).out) == results_of(out)
    assert len(epochs) == 2 * (3 + 1 + 2)


@pytest.mark.parametrize("method", ["forest", "blend"])
def test_the_winning_trials_forest_is_not_grown_again(grid, out, tmp_path, monkeypatch, results_of, method):
    grown, prepare = [], Forest.prepare
    monkeypatch.setattr(Forest, "prepare", lambda *given: grown.append(prepare(*given)))
    grid(method, trials=2, settings={f"{method}.trees": 5})
    assert len(grown) == 2
    for trial in files.read_records(out, trials=True).values():
        files.write_record(tmp_path / "fresh", trial, trial=True)
    assert results_of(
        grid(method, trials=2, settings={f"{method}.trees": 5}, out=tmp_path / "fresh").out
    ) == results_of(out)
    assert len(grown) == 3


def test_a_plug_in_without_steps_is_prepared_again_for_its_first_seed(grid, plug_in):
    mine = plug_in(
        """
        class Mine(ERM):
            takes_steps = False

            def prepare(self, train, fit):
                self.scale = 3.0

            def forward(self, graphs):
                return Prediction(self.scale * super().forward(graphs).logits)
        """
    )
    assert not grid(mine, trials=1).failures


def test_a_cell_gets_its_first_seed_before_the_next_search_begins(grid, out):
    grid(["erm", "vrex"], trials=2, seeds=2, epochs=1)
    records = [*files.read_records(out).values(), *files.read_records(out, trials=True).values()]
    records.sort(key=lambda record: record.finished)
    assert [(record.row.method, "trial" if record.test is None else record.seed) for record in records] == [
        *((method, each) for method in ("erm", "vrex") for each in ("trial", "trial", 1)),
        ("erm", 2),
        ("vrex", 2),
    ]


def test_the_first_seed_has_the_peak_memory_of_its_trial(grid, out, monkeypatch):
    peaks, leave = [5 * 10**9, 10**9], PeakMemory.__exit__
    monkeypatch.setattr(PeakMemory, "__exit__", lambda self, *_: leave(self) or setattr(self, "peak", peaks.pop(0)))
    grid("erm", trials=1, epochs=1)
    assert status(out)[0].record.peak_memory == 5 * 10**9 and not peaks


def test_a_plug_in_whose_weights_are_not_all_its_state_trains_its_first_seed_again(grid, out, plug_in, epochs):
    mine = plug_in(
        """
        class Mine(ERM):
            scale = 1.0

            def forward(self, graphs):
                return Prediction(self.scale * super().forward(graphs).logits)

            def loss(self, batch, epoch):
                self.scale = 3.0
                return super().loss(batch, epoch)
        """
    )
    assert not grid(mine, trials=1).failures
    assert status(out)[0].record.resumed_from_epoch == 0 and len(epochs) == 4


def test_a_finished_run_serves_as_its_trial_without_its_test_score(grid, out, tmp_path, epochs):
    untuned = grid("erm", out=tmp_path / "untuned").out
    assert grid("erm", trials=1, out=untuned).trained == 0
    assert grid("erm", trials=1, baselines=untuned).trained == 0 and len(epochs) == 2
    (trial,) = files.read_records(out, trials=True).values()
    assert (trial.test, trial.scores, trial.metrics) == (None, {}, {}) and trial.val == status(out)[0].record.val


def test_an_ablation_changes_one_value_of_the_winner_and_tunes_nothing(grid, out, tmp_path, toy_cache, epochs):
    grid("groupdro", trials=3)
    changes = {"groupdro.step": 0.5, "pool": "max"}
    assert grid("groupdro", trials=3, ablate=changes).trained == 2 and len(files.read_records(out, trials=True)) == 3
    records = {slot.row.label.removeprefix("groupdro epochs=2 "): slot.record for slot in status(out)}
    tuned, step, pool = map(
        records.pop, ("trials=3", "retuned=false step=0.5 trials=3", "pool=max retuned=false trials=3")
    )
    assert not records and tuned.recipe.schedule["lr"] != 1e-3
    assert tuned.recipe.schedule == step.recipe.schedule == pool.recipe.schedule
    assert (step.recipe.settings, step.recipe.architecture) == ({"step": 0.5}, tuned.recipe.architecture)
    assert (pool.recipe.settings, pool.recipe.architecture["pool"]) == (tuned.recipe.settings, "max")

    again = tmp_path / "again"
    assert main([*shlex.split(pool.command)[1:], f"--cache={toy_cache}", f"--out={again}", "--workers=0"]) == 0
    assert {slot.row.label: slot.record.curves for slot in status(again)}[pool.row.label] == pool.curves


def test_an_ablation_stays_in_the_shard_of_its_search(grid):
    options = {"trials": 2, "ablate": {"pool": "max"}, "dry_run": True}
    assert [grid(["erm", "irm"], **options, shard=f"{index}/3").remaining for index in (1, 2, 3)] == [4, 4, 0]
