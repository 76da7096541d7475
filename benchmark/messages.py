"""What the driver and its workers say to each other."""

import json
from typing import Any

import msgspec
from msgspec import Struct

from .folder import run_key
from .records import Recipe, Record, Row, now
from .registry import MethodRef


class Job(Struct, frozen=True, tag=True, kw_only=True):
    """One run or trial, with all that a worker needs for it."""

    row: Row
    recipe: Recipe
    seed: int
    trial: bool
    command: str
    ref: MethodRef
    values: dict[str, Any]
    """What the method's `Config` is made from."""
    dataset: str
    """The dataset's folder."""
    out: str
    checkpoint_seconds: float
    save_model: bool

    @property
    def key(self) -> str:
        return run_key(self.recipe, self.seed, self.trial)

    def record(self, **facts: Any) -> Record:
        status = "failed" if "error" in facts else "done"
        own = {"row": self.row, "recipe": self.recipe, "seed": self.seed, "command": self.command}
        return Record(**own, status=status, finished=now(), **facts)  # type: ignore[arg-type]


class Stop(Struct, frozen=True, tag=True):
    """Save the last whole epoch, and take no more jobs."""


class Ready(Struct, frozen=True, tag=True):
    pass


class EpochEnded(Struct, frozen=True, tag=True):
    epoch: int
    assistant: bool


class Saved(Struct, frozen=True, tag=True):
    """A checkpoint or a model has been written, at this path within the job's `out`."""

    path: str


class Notice(Struct, frozen=True, tag=True):
    message: str


class Finished(Struct, frozen=True, tag=True):
    record: Record


class Fatal(Struct, frozen=True, tag=True):
    """A fault that every later run would meet too, such as a full disk."""

    message: str


class Gone(Struct, frozen=True, tag=True):
    """The worker has stopped or died."""

    cause: str


Event = Ready | EpochEnded | Saved | Notice | Finished | Fatal | Gone


def encode(message: Job | Stop | Event) -> bytes:
    """One line of JSON. Unlike msgspec's, the standard library's encoder can carry a file name that isn't UTF-8."""
    return json.dumps(msgspec.to_builtins(message)).encode() + b"\n"


def decode(line: bytes, kind: Any) -> Any:
    """Raises ValueError if the line isn't a message of that kind."""
    return msgspec.convert(json.loads(line), kind)
