"""Hands the agenda's work to workers, and stores what comes back. Only this process writes records."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from filelock import BaseFileLock
from msgspec.structs import replace

from ..datasets.errors import GraphshiftError
from ..datasets.locks import try_lock
from . import folder, results
from .agenda import Agenda, Work
from .display import Display
from .messages import EpochEnded, Event, Fatal, Finished, Gone, Job, Notice, Ready, Stop
from .phrases import plain_text
from .pool import Starter, Worker
from .records import Record
from .request import Resources

ATTEMPTS = 3
GRACE_SECONDS = 3.0
_TICK = 0.2


@dataclass
class _Claim:
    work: Work
    job: Job
    lock: BaseFileLock
    since: float


class Scheduler:
    def __init__(self, agenda: Agenda, resources: Resources, display: Display, portable: Callable[[str], str]) -> None:
        self.agenda, self.resources, self.display, self.portable = agenda, resources, display, portable
        self.events: SimpleQueue[tuple[Worker, Event]] = SimpleQueue()
        self.workers: dict[Worker, Starter] = {}
        self.idle: list[Worker] = []
        self.busy: dict[Worker, _Claim] = {}
        self.unused: list[Starter] = []
        self.trained = self.false_starts = 0
        self.failures: list[str] = []
        self.stopping = False

    def run(self, starters: Sequence[Starter]) -> None:
        """Work until the agenda is empty or the deadline comes. No worker is left, however it ends."""
        self.unused = list(starters)
        try:
            while (self.agenda.waiting or self.busy) and time.monotonic() < self.resources.deadline:
                while self.unused and len(self.workers) < len(self.agenda.waiting) + len(self.busy):
                    starter = self.unused.pop(0)
                    self.workers[starter(self._hear)] = starter
                while self.idle and (claim := self._claim()):
                    self.busy[worker := self.idle.pop()] = claim
                    self.display.started(worker, claim.work)
                    worker.send(claim.job)
                self._step()
        finally:
            self._shut_down()

    def _hear(self, worker: Worker, event: Event) -> None:
        if isinstance(event, EpochEnded):
            self.display.epoch_ended(worker, event)
        else:
            self.events.put((worker, event))

    def _claim(self) -> _Claim | None:
        """The first work that can start. What another command is training stays on the agenda until that ends."""
        agenda, taken = self.agenda, {claim.work.key for claim in self.busy.values()}
        for work in list(agenda.waiting):
            if agenda.hopeless(work):
                agenda.waiting.remove(work)
                self.failures.append(f"{work}: every tuning trial failed")
            if work.candidate is None or work.key in taken:
                continue
            if (lock := try_lock(self.resources.out / folder.lock_path(work.key))) is None:
                self.display.once("Another command is training some of these runs. This one waits for their results.")
                continue
            agenda.waiting.remove(work)
            if record := agenda.ended_meanwhile(work):
                lock.release()
                self._note(work, record)
            else:
                return _Claim(work, self._job(work), lock, time.monotonic())
        return None

    def _job(self, work: Work) -> Job:
        cell = work.cell
        assert cell.built
        return Job(
            row=cell.expected.row,
            recipe=work.recipe,
            seed=work.seed,
            trial=work.is_trial,
            command=f"{cell.command} --seeds {work.seed}",
            ref=cell.ref,
            values=cell.values[work.candidate or 0],
            dataset=str(cell.built.folder),
            out=str(self.resources.out.absolute()),
            checkpoint_seconds=self.resources.checkpoint_seconds,
            save_model=self.agenda.lacks_model(work),
        )

    def _step(self) -> None:
        try:
            worker, event = self.events.get(timeout=_TICK)
        except Empty:
            self.display.tick(self._seconds_left, has_workers=bool(self.idle or self.busy))
            return
        if worker not in self.workers:
            return
        match event:
            case Ready():
                self.idle.append(worker)
                self.false_starts = 0
            case Notice(message):
                self.display.warn(message)
            case Finished(record):
                # A plug-in may have changed anything in its process, and an error on a GPU may spoil its CUDA context.
                plug_in = bool(self.busy[worker].job.ref.sources)
                self._store(worker, record)
                self.idle.append(worker)
                if plug_in or (record.error and not record.diverged and record.environment["device"] != "cpu"):
                    self._retire(worker)
            case Fatal(message):
                self._retire(worker)
                raise GraphshiftError(message)
            case Gone(cause):
                self._lost(worker, cause)

    def _lost(self, worker: Worker, cause: str) -> None:
        claim = self.busy.get(worker)
        if self.stopping or time.monotonic() >= self.resources.deadline:
            pass
        elif claim:
            claim.work.deaths += 1
            if claim.work.deaths < ATTEMPTS:
                self.display.warn(f"The worker of {claim.work} died: {cause}. Trying again.")
            else:
                self._store(worker, claim.job.record(error=f"Its worker died {ATTEMPTS} times: {cause}."))
        elif worker not in self.idle:
            self.false_starts += 1
            if self.false_starts >= ATTEMPTS * len(self.workers):
                raise GraphshiftError(f"Workers can't start: {cause}.")
        self._retire(worker)

    def _retire(self, worker: Worker) -> None:
        """End a worker, and put its run back at the head of the agenda."""
        worker.close()
        self.unused.append(self.workers.pop(worker))
        if worker in self.idle:
            self.idle.remove(worker)
        if worker in self.busy:
            self.agenda.waiting.insert(0, self._release(worker))

    def _release(self, worker: Worker) -> Work:
        claim = self.busy.pop(worker)
        claim.lock.release()
        self.display.ended(worker)
        return claim.work

    def _store(self, worker: Worker, record: Record) -> None:
        work, out = self.busy[worker].work, self.resources.out
        earlier = self.agenda.records.get(work.key)
        if earlier is None or earlier.status != "done":
            stored = replace(record, error=record.error and plain_text(self.portable(record.error)))
            results.write_record(out, stored, work.is_trial)
        elif record.status == "done" and record.test != earlier.test:
            self.display.warn(
                f"{work} was trained again for its model, and scored {record.test:.2f} here. Its record, which stays, "
                f"has {earlier.test:.2f}."
            )
        if record.status == "done" or record.diverged:
            folder.remove(out / folder.checkpoint_path(work.key))
        self.trained += 1
        self._note(self._release(worker), record)

    def _note(self, work: Work, record: Record) -> None:
        self.agenda.note(work, record)
        if record.status == "failed" and not (work.is_trial and record.diverged):
            self.failures.append(f"{work}: {record.error}")
        self.display.finished(work, record, len(self.agenda.waiting) + len(self.busy), self._seconds_left())

    def _seconds_left(self) -> float:
        agenda, moment = self.agenda, time.monotonic()
        spent = [(agenda.seconds(claim.work), moment - claim.since) for claim in self.busy.values()]
        # A run that has outlasted its estimate is unlikely to end this very second.
        running = [max(expected - so_far, so_far / 5) for expected, so_far in spent]
        waiting = [agenda.seconds(work) for work in agenda.waiting]
        return max([0.0, *running, *waiting, (sum(running) + sum(waiting)) / max(1, len(self.workers))])

    def _shut_down(self) -> None:
        """Give busy workers a moment to save their last epoch. A second Ctrl-C cuts that short."""
        self.stopping, limit = True, time.monotonic() + GRACE_SECONDS
        try:
            for worker in self.busy:
                worker.send(Stop())
            while self.busy and time.monotonic() < limit:
                with suppress(GraphshiftError):  # The fault that began the stop is the one to report.
                    self._step()
        finally:
            for worker in list(self.workers):
                self._retire(worker)
