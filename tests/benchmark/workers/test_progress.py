from unittest.mock import Mock

import pytest

from graphshift.benchmark.protocols.schema import Schedule
from graphshift.benchmark.workers import progress

FIXED = Schedule(epochs=200, min_epochs=200)


def run_of(schedule=FIXED, method="erm"):
    spec = Mock(schedule=schedule, nodes=1000)
    spec.architecture.classifier.width, spec.row.method, spec.recipe.data.name = 32, method, "tpg"
    return spec


@pytest.fixture
def time_left(monkeypatch, capsys):
    """What the display says a minute after the last of `epochs`, each a (minute, epoch, whether an assistant's)."""

    def said(spec, epochs, finished=None, waiting=()):
        clock = Mock(monotonic=Mock(return_value=0))
        monkeypatch.setattr(progress, "time", clock)
        estimator = progress.Estimator([], [])
        if finished:
            estimator.learn(finished, Mock(status="done", seconds=40 * 60))
        display = progress.ProgressDisplay(shown=True, total=1 + len(waiting), estimator=estimator)
        display.has_workers = True
        display.started(spec)
        for minute, epoch, assistant in epochs:
            clock.monotonic.return_value = 60 * minute
            display.epoch_ended(spec, epoch, assistant)
        clock.monotonic.return_value += 60
        display.tick(lambda: waiting)
        return capsys.readouterr().err.partition("about ")[2].removesuffix(" left.\n")

    return said


@pytest.mark.parametrize(
    ("epochs", "left"),
    [
        ([], "39 min"),
        ([(1, 150, False)], "9 min"),
        ([(1, 1, True), (2, 2, True), (3, 100, False)], "19 min"),
        ([(1, 101, True), (2, 102, True)], "37 min"),
    ],
    ids=["new", "resumed", "resumed after its assistant", "only the assistant resumed"],
)
def test_the_time_left_omits_the_epochs_before_a_resume(epochs, left, time_left):
    assert time_left(run_of(), epochs, finished=run_of()) == left


@pytest.mark.parametrize("finished", [None, run_of()], ids=["no finished run", "one on a faster processor"])
@pytest.mark.parametrize(
    ("schedule", "epoch", "left"),
    [
        (FIXED, 100, "49 min"),
        (FIXED, 190, "4 min"),
        (Schedule(epochs=200, min_epochs=20, patience=5), 100, "9 min"),
    ],
    ids=["half way", "near the end", "past its likely stop"],
)
def test_the_time_left_follows_the_runs_own_pace(schedule, epoch, left, finished, time_left):
    half_a_minute_each = [(10 + each / 2, each, False) for each in range(1, epoch + 1)]
    assert time_left(run_of(schedule), half_a_minute_each, finished) == left


@pytest.mark.parametrize(
    ("method", "left"), [("gsat", "2 h 29 min"), ("erm", "89 min")], ids=["the run in training", "the finished run"]
)
def test_a_waiting_run_is_estimated_from_the_most_similar_one(method, left, time_left):
    epochs = [(1, 99, False), (1.5, 100, False)]
    assert time_left(run_of(method="gsat"), epochs, run_of(method="erm"), [run_of(method=method)]) == left
