"""Workers on the machine that runs the command."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice

from ..planning.request import Resources
from .memory import memory_limit
from .messages import Emit, Event, Gone, Job, Starter, Stop, decode, encode
from .one_run import Executor
from .process_group import ProcessGroup

WORKER_BYTES = 1.5e9
_LAST_WORDS_SECONDS = 2
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@contextmanager
def connect(resources: Resources) -> Iterator[list[Starter]]:
    """For each run that may train at one time, a function that starts its worker."""
    if resources.workers == 0:
        yield [partial(InlineWorker, resources.devices[0], resources.threads, resources.deadline)]
    else:
        devices = islice(cycle(resources.devices), local_workers(resources))
        yield [partial(ProcessWorker, device, resources.threads) for device in devices]


def local_workers(resources: Resources) -> int:
    """As many as were asked for, or else as the GPUs, or the cores and the memory, have room for."""
    from joblib import cpu_count

    if resources.workers is not None:
        return max(1, resources.workers)
    if any(device != "cpu" for device in resources.devices):
        return len(resources.devices) * resources.runs_per_gpu
    return max(1, min(cpu_count() // resources.threads, int(memory_limit() / WORKER_BYTES)))


def thread_limits(threads: int) -> dict[str, str]:
    return dict.fromkeys(_THREAD_VARIABLES, str(threads))


class ProcessWorker:
    """A new interpreter. Unlike `multiprocessing`, it never imports the caller's script, which so needs no guard."""

    def __init__(self, device: str, threads: int, emit: Emit) -> None:
        environment = os.environ | thread_limits(threads) | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-P", "-u", "-m", f"{__package__}.worker_process", device, str(threads)]
        self.group = ProcessGroup()
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, process_group=self.group.id
        )
        threading.Thread(target=self._watch, args=(emit,), daemon=True).start()

    def send(self, message: Job | Stop) -> None:
        assert self.process.stdin
        with suppress(OSError):  # A dead worker is reported by `_watch`.
            self.process.stdin.write(encode(message))
            self.process.stdin.flush()

    def close(self) -> None:
        assert self.process.stdin
        self.group.kill()
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()

    def _listen(self, emit: Emit) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                # Start-up hooks may print before the worker has moved its pipes aside, and a kill may cut a line.
                with suppress(ValueError):
                    emit(self, decode(line, Event))

    def _watch(self, emit: Emit) -> None:
        """Wait for the process and not for its pipe, which a child that it has forked may keep open."""
        listener = threading.Thread(target=self._listen, args=(emit,), daemon=True)
        listener.start()
        status = self.process.wait()
        self.group.kill()
        listener.join(_LAST_WORDS_SECONDS)
        if status >= 0:
            emit(self, Gone(f"it exited with status {status}"))
        else:
            hint = ", which can mean that memory ran out" if status == -signal.SIGKILL else ""
            emit(self, Gone(f"it was ended by signal {-status} ({signal.strsignal(-status)}){hint}"))


@dataclass(eq=False)
class InlineWorker:
    """Trains inside the driver, where a debugger can follow."""

    device: str
    threads: int
    deadline: float
    emit: Emit

    def __post_init__(self) -> None:
        self.executor = Executor(
            self.device, self.threads, partial(self.emit, self), lambda: time.monotonic() >= self.deadline
        )
        self.executor.start()

    def send(self, message: Job | Stop) -> None:
        if isinstance(message, Job):
            self.executor.take(message)
        else:
            self.emit(self, Gone("it was told to stop"))

    def close(self) -> None:
        pass
