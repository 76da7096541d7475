from unittest.mock import Mock

import pytest

from graphshift.benchmark.protocols.schema import Schedule
from graphshift.benchmark.workers import progress


@pytest.mark.parametrize(
    ("epochs", "left"),
    [
        ([(1, False), (2, False)], "39 min"),
        ([(151, False), (152, False)], "9 min"),
        ([(1, True), (2, True), (101, False)], "19 min"),
        ([(101, True), (1, False)], "39 min"),
    ],
    ids=["new", "resumed", "resumed after its assistant", "only the assistant resumed"],
)
def test_the_time_left_omits_the_epochs_before_a_resume(epochs, left, monkeypatch, capsys):
    clock = Mock(monotonic=Mock(return_value=0))
    monkeypatch.setattr(progress, "time", clock)
    spec = Mock(schedule=Schedule(epochs=200, min_epochs=200), nodes=1000)
    spec.architecture.classifier.width = 32
    estimator = progress.Estimator([], [])
    estimator.learn(spec, Mock(status="done", seconds=40 * 60))
    display = progress.ProgressDisplay(shown=True, total=1, estimator=estimator)
    display.has_workers = True
    display.started(spec)
    for epoch, assistant in epochs:
        display.epoch_ended(spec, epoch, assistant)
    clock.monotonic.return_value = 60
    display.tick(list)
    assert f"0 of 1 run, about {left} left." in capsys.readouterr().err
