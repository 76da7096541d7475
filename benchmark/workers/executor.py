"""The part of a worker that is the same in a process, on a Ray node and inside the driver."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...datasets.errors import GraphshiftError
from ..training.devices import set_up
from ..training.trainer import Stopped, Watcher
from .messages import EpochEnded, Event, Fatal, Finished, Gone, Job, Notice, Ready, Saved
from .one_run import execute


@dataclass
class Executor(Watcher):
    """Takes jobs one at a time, and tells `emit` what comes of them."""

    device: str
    threads: int
    emit: Callable[[Event], None]
    should_stop: Callable[[], bool]
    out: str = ""

    def start(self) -> None:
        try:
            set_up(self.device, self.threads)
            self.emit(Ready())
        except GraphshiftError as error:
            self.emit(Fatal(str(error)))

    def take(self, job: Job) -> None:
        self.out = job.out
        try:
            self.emit(Finished(execute(job, self.device, self.threads, self)))
        except Stopped:
            self.emit(Gone("it was told to stop"))
        except GraphshiftError as error:
            self.emit(Fatal(str(error)))

    def stopping(self) -> bool:
        return self.should_stop()

    def epoch_ended(self, epoch: int, assistant: bool) -> None:
        self.emit(EpochEnded(epoch, assistant))

    def saved(self, path: Path) -> None:
        self.emit(Saved(path.relative_to(self.out).as_posix()))

    def warn(self, message: str) -> None:
        self.emit(Notice(message))
