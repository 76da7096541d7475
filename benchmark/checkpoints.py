"""The state of a training at the end of an epoch, as one safetensors file with a checksum."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from .folder import write_atomically

FORMAT = 1
Tensors = dict[str, Tensor]


class History(msgspec.Struct):
    """What a training has seen so far. Epochs count from 1."""

    format: int = FORMAT
    epochs: int = 0
    best_epoch: int = 0
    best_val: float = 0.0
    waited: int = 0
    """Epochs without a better validation score that count towards the patience."""
    seconds: float = 0.0
    curves: dict[str, list[float]] = {}

    def add(self, losses: dict[str, float], val: float, min_epochs: int) -> None:
        """Add an epoch to the curves and to the early-stopping state."""
        values = {"val": val, **{f"loss/{name}": value for name, value in losses.items()}}
        for name in {**self.curves, **values}:
            self.curves.setdefault(name, [0.0] * self.epochs).append(values.get(name, 0.0))
        self.epochs += 1
        if self.epochs == 1 or val > self.best_val:
            self.best_epoch, self.best_val, self.waited = self.epochs, val, 0
        elif self.epochs > min_epochs:
            self.waited += 1


@dataclass(frozen=True)
class Checkpoint:
    history: History
    weights: Tensors
    best_weights: Tensors
    optimiser: Tensors


_GROUPS = ("weights", "best_weights", "optimiser")


def copied(tensors: Mapping[str, Tensor]) -> Tensors:
    return {name: value.detach().clone(memory_format=torch.contiguous_format) for name, value in tensors.items()}


def restore(module: nn.Module, weights: Tensors, device: torch.device) -> None:
    """Load a state whose buffers may have been made or resized in training, as a memory bank is."""
    held, parameters = module.state_dict(), dict(module.named_parameters(remove_duplicate=False))
    for name in sorted((held.keys() | weights.keys()) - parameters.keys()):
        old, new = held.get(name), weights.get(name)
        if old is None or new is None or (old.shape, old.dtype) != (new.shape, new.dtype):
            owner, _, own = name.rpartition(".")
            module.get_submodule(owner).register_buffer(own, None if new is None else new.to(device, copy=True))
    module.load_state_dict(weights)


def save(path: Path, checkpoint: Checkpoint) -> None:
    tensors = {
        f"{group}/{name}": value.to("cpu", copy=True)
        for group in _GROUPS
        for name, value in getattr(checkpoint, group).items()
    }
    tensors["history"] = torch.frombuffer(bytearray(msgspec.json.encode(checkpoint.history)), dtype=torch.uint8)
    tensors["checksum"] = _checksum(tensors)
    write_atomically(path, safetensors.torch.save(tensors))


def load(path: Path) -> Checkpoint:
    """Raises ValueError for a file that can't be trusted."""
    try:
        tensors = safetensors.torch.load(path.read_bytes())
        if not torch.equal(tensors.pop("checksum"), _checksum(tensors)):
            raise ValueError("its checksum is wrong")
        history = msgspec.json.decode(tensors["history"].numpy().tobytes(), type=History)
    except (SafetensorError, KeyError, msgspec.DecodeError) as error:
        raise ValueError(str(error)) from error
    if history.format != FORMAT:
        raise ValueError(f"it has format {history.format}, not {FORMAT}")
    groups = (
        {name.partition("/")[2]: value for name, value in tensors.items() if name.startswith(f"{group}/")}
        for group in _GROUPS
    )
    return Checkpoint(history, *groups)


def _checksum(tensors: Tensors) -> Tensor:
    total = 0
    for name, value in sorted(tensors.items()):
        total = zlib.crc32(f"{name} {value.dtype} {tuple(value.shape)}".encode(), total)
        if value.numel():
            total = zlib.crc32(value.reshape(-1).view(torch.uint8).numpy().data, total)
    return torch.tensor([total])
