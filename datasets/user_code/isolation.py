"""Undo what a user's code changes in its process, where the process can't be thrown away."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

# How to read, and how to set, each switch that decides what torch computes.
_SWITCHES = (
    (torch.get_default_dtype, torch.set_default_dtype),
    (torch.get_num_threads, torch.set_num_threads),
    (torch.is_grad_enabled, torch.set_grad_enabled),
    (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
    (torch.is_anomaly_enabled, torch.set_anomaly_enabled),
    (torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms),
    (torch.get_default_device, torch.set_default_device),
    (Path.cwd, os.chdir),
    (os.environ.copy, lambda variables: _set_environment(variables)),
)


@contextmanager
def preserved() -> Iterator[None]:
    """Put torch's global switches, the working folder and the environment variables back as they were."""
    with ExitStack() as stack:
        for read, write in _SWITCHES:
            stack.callback(_restore, read, write, read())
        yield


def _restore(read: Callable[[], Any], write: Callable[[Any], Any], value: Any) -> None:
    with suppress(FileNotFoundError):  # The code may have left us in a folder that it has deleted.
        if read() == value:
            return
    write(value)


def _set_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)
