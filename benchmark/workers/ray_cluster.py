"""Workers on a Ray cluster. No file system is shared: datasets and checkpoints go out, and what is saved returns."""

import logging
import os
import shutil
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import urlsplit

import msgspec
import numpy as np

from ...datasets.cache.locations import Locations
from ...datasets.cache.locks import holding
from ...datasets.cache.manifest import MANIFEST, DamagedDataset, checksum, verify
from ...datasets.errors import GraphshiftError
from ..planning.request import Resources
from ..storage import atomic
from .local import thread_limits
from .messages import Emit, Event, Fatal, Gone, Job, Saved, Starter, Stop, decode, encode
from .one_run import Executor

try:
    import ray
    from ray.exceptions import RayError
except ImportError:
    raise GraphshiftError('--ray needs Ray. In the checkout of graphshift, run: pip install -e ".[ray]"') from None

_POLL_SECONDS, _CONNECT_SECONDS = 0.2, 10


@contextmanager
def connect(resources: Resources) -> Iterator[list[Starter]]:
    """One starter for each run that the cluster has room for. A connection that the caller made is used, and kept."""
    if list(resources.devices) not in (["cpu"], ["cuda"]):
        raise GraphshiftError("With --ray, give --device cpu or --device cuda: Ray chooses each run's GPU.")
    own = not ray.is_initialized()
    if own:
        _join(resources.ray or "auto")
    try:
        count, options = capacity(resources, [node["Resources"] for node in ray.nodes() if node["Alive"]])
        actor = ray.remote(Node).options(**options)
        yield [
            partial(RayWorker, partial(actor.remote, resources.devices[0], resources.threads), _StoredDatasets())
        ] * count
    finally:
        if own:
            ray.shutdown()


def _join(address: str) -> None:
    if address == "local":
        raise GraphshiftError("--ray joins a cluster that is running. To train on this machine, leave it out.")
    handler = signal.getsignal(signal.SIGTERM)
    try:
        where = urlsplit(address if "://" in address else f"//{address}")
        if where.hostname and where.port:
            # Ray itself keeps trying a wrong address for minutes.
            socket.create_connection((where.hostname, where.port), _CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, RayError) as error:
        raise GraphshiftError(f"Can't connect to Ray at '{address}': {error}") from None
    # Ray has put in a handler that exits without a word on how to go on.
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


def capacity(resources: Resources, nodes: list[dict[str, float]]) -> tuple[int, dict[str, Any]]:
    """How many workers to ask for, and what each needs. Workers beyond the cluster's room wait for it to grow."""
    needs: dict[str, Any] = {"num_cpus": resources.threads}
    room = [int(node.get("CPU", 0)) // resources.threads for node in nodes]
    if resources.devices[0] == "cuda":
        # Ray counts in ten-thousandths, and rounding up would leave the last run of a GPU without its share.
        needs["num_gpus"] = 10_000 // resources.runs_per_gpu / 10_000
        gpus = [int(node.get("GPU", 0)) * resources.runs_per_gpu for node in nodes]
        room = list(map(min, room, gpus))
    if not (count := resources.workers or sum(room)):
        what = "a GPU and " * ("num_gpus" in needs) + f"{resources.threads} CPU"
        raise GraphshiftError(f"No node of the Ray cluster has {what}. If the cluster grows on demand, give --workers.")
    return count, needs


class Node:
    """The actor. It trains on a thread, so that it can answer `poll` and `stop` meanwhile."""

    def __init__(self, device: str, threads: int) -> None:
        os.environ.update(thread_limits(threads))
        self.received = Locations.resolve().cache / "received"
        self.received.mkdir(parents=True, exist_ok=True)
        self.events: SimpleQueue[tuple[bytes, bytes]] = SimpleQueue()
        self.jobs: SimpleQueue[tuple[Job, dict[str, bytes]]] = SimpleQueue()
        self.stopping = threading.Event()
        self.executor = Executor(device, threads, self._emit, self.stopping.is_set)
        threading.Thread(target=self._serve, daemon=True).start()

    def has(self, name: str) -> bool:
        try:
            verify(self.received / name)
        except DamagedDataset:
            return False
        return True

    def receive(self, name: str, files: dict[str, np.ndarray]) -> None:
        """Store a dataset in the node's cache, once for all its workers and for later grids."""
        with holding(self.received / f"{name}.lock"):
            if not self.has(name):
                shutil.rmtree(self.received / name, ignore_errors=True)
                for file, content in files.items():
                    atomic.write_atomically(self.received / name / file, content.data)

    def take(self, job: bytes, files: dict[str, bytes]) -> None:
        self.jobs.put((decode(job, Job), files))

    def stop(self) -> None:
        self.stopping.set()

    def poll(self) -> list[tuple[bytes, bytes]]:
        """The events since the last call, each with the content of the file that it names, if any."""
        events = []
        with suppress(Empty):
            events.append(self.events.get(timeout=_POLL_SECONDS))
            while True:
                events.append(self.events.get_nowait())
        return events

    def _emit(self, event: Event) -> None:
        content = Path(self.executor.out, event.path).read_bytes() if isinstance(event, Saved) else b""
        self.events.put((encode(event), content))

    def _serve(self) -> None:
        try:
            self.executor.start()
            while True:
                job, files = self.jobs.get()
                with tempfile.TemporaryDirectory(prefix="graphshift-") as out:
                    for path, content in files.items():
                        atomic.write_atomically(Path(out, path), content)
                    self.executor.take(msgspec.structs.replace(job, out=out, dataset=str(self.received / job.dataset)))
        except BaseException as error:
            self._emit(Gone(f"{type(error).__name__}: {error}"))


class _StoredDatasets:
    """Datasets in Ray's object store, each put there once, when a node first lacks it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.known: dict[Path, Any] = {}

    def of(self, dataset: Path) -> Any:
        with self.lock:
            if dataset not in self.known:
                paths = [dataset / name for name in (*verify(dataset).files, MANIFEST)]
                self.known[dataset] = ray.put({path.name: np.asarray(np.memmap(path, mode="r")) for path in paths})
            return self.known[dataset]


class RayWorker:
    """The driver's end of an actor. A thread of its own does the talking, so that a lost node holds nothing else up."""

    def __init__(self, make_actor: Any, datasets: _StoredDatasets, emit: Emit) -> None:
        self.actor, self.datasets, self.emit = make_actor(), datasets, emit
        self.outbox: SimpleQueue[Job | Stop] = SimpleQueue()
        self.closed = threading.Event()
        self.present: set[str] = set()
        self.job: Job | None = None
        self.thread = threading.Thread(target=self._talk, daemon=True)
        self.thread.start()

    def send(self, message: Job | Stop) -> None:
        self.outbox.put(message)

    def close(self) -> None:
        self.closed.set()
        ray.kill(self.actor)
        self.thread.join(timeout=2)

    def _talk(self) -> None:
        try:
            while not self.closed.is_set():
                with suppress(Empty):
                    self._deliver(self.outbox.get_nowait())
                for encoded, content in ray.get(self.actor.poll.remote()):
                    event = decode(encoded, Event)
                    if isinstance(event, Saved):
                        self._keep(event.path, content)
                    self.emit(self, event)
        except RayError as error:
            self.emit(self, Gone(_cause(error)))
        except Exception as error:
            self.emit(self, Fatal(str(error)))

    def _deliver(self, message: Job | Stop) -> None:
        if isinstance(message, Stop):
            self.actor.stop.remote()
            return
        self.job = job = message
        out, dataset = Path(job.out), Path(job.dataset)
        name = checksum(dataset / MANIFEST)
        if name not in self.present and not ray.get(self.actor.has.remote(name)):
            ray.get(self.actor.receive.remote(name, self.datasets.of(dataset)))
        self.present.add(name)
        paths = [path for path in (out / job.checkpoint, *(out / job.fits).glob("*.safetensors")) if path.exists()]
        files = {path.relative_to(out).as_posix(): path.read_bytes() for path in paths}
        ray.get(self.actor.take.remote(encode(msgspec.structs.replace(job, dataset=name)), files))

    def _keep(self, path: str, content: bytes) -> None:
        assert self.job
        target = Path(self.job.out, path)
        if path in (self.job.model, self.job.predictions):
            atomic.keep_out_of_git(target.parent)
        atomic.write_atomically(target, content)


def _cause(error: RayError) -> str:
    """Ray's own text names hosts and addresses, which a record shouldn't. It goes to the log."""
    lines = str(error).strip().splitlines()
    logging.getLogger("graphshift").info("Ray says: %s", error)
    raised = getattr(error, "cause", None) or getattr(error, "actor_init_failed", False)
    return f"Ray reports {lines[-1]}" if raised else f"Ray lost its process or its node ({type(error).__name__})"
