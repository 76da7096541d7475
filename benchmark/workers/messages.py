"""What the driver and its workers say to each other."""

import json
from collections.abc import Callable
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from ..planning.spec import RunSpec


class Job(Struct, frozen=True, tag=True, kw_only=True):
    """One run or trial, with all that a worker needs for it."""

    spec: RunSpec
    seed: int
    trial: bool
    dataset: str
    """The dataset's folder."""
    out: str
    checkpoint: str
    fits: str
    model: str | None
    predictions: str | None
    """These four are paths within `out`. Where one is None, that file isn't saved."""
    checkpoint_seconds: float
    deterministic: bool


class Stop(Struct, frozen=True, tag=True):
    """Save the last whole epoch, and take no more jobs."""


class Ready(Struct, frozen=True, tag=True):
    pass


class EpochEnded(Struct, frozen=True, tag=True):
    epoch: int
    assistant: bool


class CurvesGrew(Struct, frozen=True, tag=True):
    """The values of the run's curves after its first `start` epochs. A run's first message has them all."""

    start: int
    curves: dict[str, list[float]]


class Saved(Struct, frozen=True, tag=True):
    """A checkpoint, a model or predictions have been written, at this path within the job's `out`."""

    path: str


class Notice(Struct, frozen=True, tag=True):
    message: str


class Finished(Struct, frozen=True, tag=True):
    facts: dict[str, Any]
    """The fields of its record that the run decided."""


class Fatal(Struct, frozen=True, tag=True):
    """A fault that every later run would meet too, such as a full disk."""

    message: str


class Gone(Struct, frozen=True, tag=True):
    """The worker has stopped or died."""

    cause: str


Event = Ready | EpochEnded | CurvesGrew | Saved | Notice | Finished | Fatal | Gone


def encode(message: Job | Stop | Event) -> bytes:
    """One line of JSON. Unlike msgspec's, the standard library's encoder can carry a file name that isn't UTF-8."""
    return json.dumps(msgspec.to_builtins(message)).encode() + b"\n"


def decode(line: bytes, kind: Any) -> Any:
    """Raises ValueError if the line isn't a message of that kind."""
    return msgspec.convert(json.loads(line), kind)


class Worker(Protocol):
    """Says `Ready` once, then answers each job with `Finished`, `Fatal` or `Gone`."""

    def send(self, message: Job | Stop) -> None: ...

    def close(self) -> None: ...


Emit = Callable[[Worker, Event], None]
Starter = Callable[[Emit], Worker]
