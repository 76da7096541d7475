"""Progress on the standard error stream: a line for each finished run and, on a terminal, a bar with the time left."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.table import Column

from ..planning.spec import RunSpec
from ..storage.records import Record
from ..text import counted, in_words, printable_line

_SILENCE_SECONDS = 60
# For one node in one epoch of a network 32 wide, on one core. It gives only the order of magnitude.
_NODE_SECONDS = 5e-6


class Estimator:
    """Guesses a run's time from its size, and scales that by how far off it is for the run or the most similar ones."""

    def __init__(self, specs: Iterable[RunSpec], records: Iterable[Record]) -> None:
        self.ratios: dict[Hashable, list[float]] = defaultdict(list)
        self.paces: dict[Hashable, list[float]] = {}
        """The latest ratio of a run in training, from its epochs so far."""
        by_cell = {(spec.row, spec.recipe.data.name): spec for spec in specs}
        for record in records:
            if spec := by_cell.get((record.row, record.recipe.data.name)):
                self.learn(spec, record)

    def learn(self, spec: RunSpec, record: Record) -> None:
        for key in self._keys(spec) if record.status == "done" else ():
            self.ratios[key].append(record.seconds / self._guess(spec))

    def learn_pace(self, spec: RunSpec, epoch_seconds: float) -> None:
        for key in (spec, *self._keys(spec)):
            self.paces[key] = [epoch_seconds / self._epoch_guess(spec)]

    def seconds(self, spec: RunSpec, after_epoch: int = 0) -> float:
        known = (self.ratios.get(key) or self.paces.get(key) for key in (spec, *self._keys(spec)))
        return self._guess(spec, after_epoch) * fmean(next(filter(None, known), [1])[-20:])

    @staticmethod
    def _keys(spec: RunSpec) -> list[tuple[str, ...]]:
        return [(spec.row.method, spec.recipe.data.name), (spec.row.method,), ()]

    def _guess(self, spec: RunSpec, after_epoch: int = 0) -> float:
        schedule = spec.schedule
        # A run that has outlasted its patience so far is unlikely to stop in this very epoch.
        likely = max(schedule.min_epochs + 3 * schedule.patience, 1.2 * after_epoch)
        return max(min(schedule.epochs, likely) - after_epoch, 1) * self._epoch_guess(spec)

    @staticmethod
    def _epoch_guess(spec: RunSpec) -> float:
        return _NODE_SECONDS * spec.nodes * spec.architecture.classifier.width / 32


@dataclass
class _Running:
    bar: TaskID
    moment: float
    """When `epoch` ended, or else when the run started."""
    epoch: int = 0
    first: tuple[int, float] | None = None
    """The first epoch that was seen to end, and when. The time before it includes start-up and assistants."""


class ProgressDisplay:
    def __init__(self, shown: bool, total: int, estimator: Estimator) -> None:
        self.console = Console(stderr=True, quiet=not shown, markup=False, highlight=False, emoji=False)
        self.live = shown and self.console.is_interactive
        text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, overflow="ellipsis"))
        self.bars = Progress(text, BarColumn(24), console=self.console, transient=True, refresh_per_second=2)
        self.overall = self.bars.add_task("Starting workers")
        self.running: dict[RunSpec, _Running] = {}
        self.said: set[str] = set()
        self.total, self.estimator, self.width, self.has_workers = total, estimator, 1, False
        """`width` is the most runs that have trained at one time."""
        self.ticked = self.spoke = time.monotonic()

    def __enter__(self) -> Self:
        if self.live:
            self.bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self.live:
            self.bars.stop()

    def say(self, text: str) -> None:
        self.console.print(printable_line(text), soft_wrap=True)
        self.spoke = time.monotonic()

    def once(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            self.say(text)

    def started(self, spec: RunSpec) -> None:
        bar = self.bars.add_task(f"  {printable_line(str(spec))}", total=None)
        self.running[spec] = _Running(bar, time.monotonic())
        self.width = max(self.width, len(self.running))

    def epoch_ended(self, spec: RunSpec, epoch: int, assistant: bool) -> None:
        run = self.running[spec]
        if not assistant:
            run.epoch, run.moment = epoch, time.monotonic()
            first, since = run.first = run.first or (epoch, run.moment)
            if epoch > first:
                self.estimator.learn_pace(spec, (run.moment - since) / (epoch - first))
        stage = "assistant's epoch" if assistant else "epoch"
        self.bars.update(run.bar, description=f"  {printable_line(str(spec))}: {stage} {epoch}")

    def ended(self, spec: RunSpec) -> None:
        self.bars.remove_task(self.running.pop(spec).bar)

    def finished(self, spec: RunSpec, record: Record, waiting: Sequence[RunSpec]) -> None:
        self.estimator.learn(spec, record)
        done, seconds = self._update(waiting)
        values = {"val": record.val, "test": record.test}
        scores = [f"{name} {record.text(value)}" for name, value in values.items() if value is not None]
        outcome = f"failed. {record.error}" if record.error else f"{', '.join(scores)} ({in_words(record.seconds)})."
        remaining = f" About {in_words(seconds)} left." if done < self.total and not self.live else ""
        self.say(f"[{done}/{self.total}] {spec}: {outcome}{remaining}")

    def tick(self, waiting: Callable[[], Sequence[RunSpec]]) -> None:
        moment = time.monotonic()
        if self.live and self.has_workers and moment - self.ticked >= 1:
            self._update(waiting())
        elif moment - self.spoke >= _SILENCE_SECONDS:
            text = self._summary(*self._update(waiting())) if self.has_workers else "Waiting for a worker to start"
            self.say(f"{text}.")

    def _update(self, waiting: Sequence[RunSpec]) -> tuple[int, float]:
        """Move the bar. Gives the runs that are done, and the seconds left."""
        self.ticked, estimate = time.monotonic(), self.estimator.seconds
        spent = [(estimate(spec, run.epoch), self.ticked - run.moment) for spec, run in self.running.items()]
        # A run that has outlasted its estimate is unlikely to end this very second.
        left = [max(expected - past, past / 5) for expected, past in spent]
        left += map(estimate, waiting)
        done, seconds = self.total - len(left), max([*left, sum(left) / self.width])
        self.bars.update(self.overall, description=self._summary(done, seconds), completed=done, total=self.total)
        return done, seconds

    def _summary(self, done: int, seconds: float) -> str:
        return f"{done} of {counted(self.total, 'run')}, about {in_words(seconds)} left"
