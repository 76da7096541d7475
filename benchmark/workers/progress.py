"""Progress on the standard error stream: a line for each finished run and, on a terminal, a bar with the time left."""

import time
from collections.abc import Callable
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.table import Column

from ..storage.files import log
from ..storage.records import Record
from ..text import counted, in_words, printable_line
from .backlog import PendingRun
from .messages import EpochEnded

_SILENCE_SECONDS = 60


class ProgressDisplay:
    def __init__(self, shown: bool) -> None:
        self.console = Console(stderr=True, quiet=not shown, markup=False, highlight=False, emoji=False)
        self.live = shown and self.console.is_interactive
        text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, overflow="ellipsis"))
        self.bars = Progress(text, BarColumn(24), console=self.console, transient=True, refresh_per_second=2)
        self.overall = self.bars.add_task("Starting workers")
        self.running: dict[object, tuple[TaskID, PendingRun]] = {}
        self.said: set[str] = set()
        self.total = self.left = 0
        self.ticked = self.spoke = time.monotonic()

    def __enter__(self) -> Self:
        if self.live:
            self.bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self.live:
            self.bars.stop()

    def begin(self, total: int, left: int) -> None:
        self.total, self.left = total, left
        self.ticked = self.spoke = time.monotonic()
        self.say(f"{counted(total, 'run')}: {total - left} already done, {left} to train.")

    def say(self, text: str) -> None:
        self.console.print(printable_line(text), soft_wrap=True)
        self.spoke = time.monotonic()

    def once(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            self.say(text)

    def warn(self, text: str) -> None:
        log.warning(printable_line(text))

    def started(self, worker: object, pending: PendingRun) -> None:
        self.running[worker] = self.bars.add_task(f"  {printable_line(str(pending))}", total=None), pending

    def epoch_ended(self, worker: object, event: EpochEnded) -> None:
        # Workers' threads call this, so the run may end between any two lines.
        try:
            task, pending = self.running[worker]
            stage = "assistant's epoch" if event.assistant else "epoch"
            self.bars.update(task, description=f"  {printable_line(str(pending))}: {stage} {event.epoch}")
        except KeyError:
            pass

    def ended(self, worker: object) -> None:
        if running := self.running.pop(worker, None):
            self.bars.remove_task(running[0])

    def finished(self, pending: PendingRun, record: Record, left: int, seconds: float) -> None:
        self.left = left
        values = {"val": record.val, "test": record.test}
        scores = [f"{name} {record.text(value)}" for name, value in values.items() if value is not None]
        outcome = f"failed. {record.error}" if record.error else f"{', '.join(scores)} ({in_words(record.seconds)})."
        remaining = f" About {in_words(seconds)} left." if left and not self.live else ""
        self.say(f"[{self.total - left}/{self.total}] {pending}: {outcome}{remaining}")
        self._update(seconds)

    def tick(self, seconds_left: Callable[[], float], has_workers: bool) -> None:
        moment = time.monotonic()
        if self.live and has_workers and moment - self.ticked >= 1:
            self._update(seconds_left())
        elif moment - self.spoke >= _SILENCE_SECONDS:
            self.say(f"{self._update(seconds_left())}." if has_workers else "Waiting for a worker to start.")

    def _update(self, seconds: float) -> str:
        self.ticked, done = time.monotonic(), self.total - self.left
        text = f"{done} of {counted(self.total, 'run')}, about {in_words(seconds)} left"
        self.bars.update(self.overall, description=text, completed=done, total=self.total)
        return text
