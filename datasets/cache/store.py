"""A dataset as a self-contained folder of NumPy files, which workers share by memory-mapping them."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

import msgspec
import numpy as np

from ..core.dataset import ALL_SPLITS, ID_SPLITS, Dataset
from ..core.node_split import NodeSplit
from ..core.packed import Packed
from ..core.split import Split
from ..errors import writing
from .manifest import MANIFEST, Manifest, checksum, encode_manifest, verify

_FACTS = tuple(field.name for field in fields(Dataset) if field.name not in (*ALL_SPLITS, "digest"))
_PACKED = tuple(field.name for field in fields(Packed))
_STRINGS = ("smiles", "texts")
_ROWS_AT_ONCE = 1 << 14


def write(dataset: Dataset, folder: str | Path) -> None:
    """Store the dataset in place of whatever the folder holds. A failure leaves the folder as it was."""
    folder = Path(folder)
    draft, old = (folder.with_name(f".{folder.name}.{uuid4().hex}.{role}") for role in ("draft", "old"))
    with writing(folder):
        try:
            draft.mkdir(parents=True)
            _write_files(dataset, draft)
            if folder.exists():
                folder.rename(old)
            try:
                draft.rename(folder)
            except BaseException:
                if old.exists():
                    old.rename(folder)
                raise
            shutil.rmtree(old, ignore_errors=True)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def read(folder: str | Path) -> Dataset:
    """The stored dataset, checked for damage and memory-mapped."""
    return map_files(Path(folder), verify(Path(folder)))


def map_files(folder: Path, manifest: Manifest) -> Dataset:
    """The dataset in a folder that has just been verified."""
    splits = {}
    for part in manifest.sizes:
        # As plain arrays the maps skip the Python code that np.memmap runs on every slice.
        arrays = {
            name: np.asarray(np.load(folder / file, mmap_mode="r", allow_pickle=False))
            for name in (*_PACKED, "labels", "envs", "targets")
            if (file := f"{part}.{name}.npy") in manifest.files
        }
        strings = {
            name: msgspec.json.decode((folder / file).read_bytes(), type=list[str])
            for name in _STRINGS
            if (file := f"{part}.{name}.json") in manifest.files
        }
        labels, envs, targets = arrays.pop("labels"), arrays.pop("envs", None), arrays.pop("targets", None)
        packed = Packed(**arrays)
        splits[part] = (
            Split(packed, labels, envs, **strings) if targets is None else NodeSplit(packed, targets, labels, envs)
        )
    return Dataset(**splits, **{name: getattr(manifest, name) for name in _FACTS}, digest=manifest.digest)


def fingerprint(*splits: Split | None) -> str:
    """A hash of the graphs, labels and environments, whatever types and tables they happen to be stored in.

    The splits come in the order of ALL_SPLITS. One that is absent adds nothing.
    """
    digest = hashlib.sha256()
    for part, split in zip(ALL_SPLITS, splits, strict=False):
        if split is None:
            continue
        if part in ID_SPLITS:
            digest.update(part.encode())
        arrays = _arrays(_flattened(split))
        if "edge_kinds" in arrays:
            arrays["edge_feat"] = arrays.pop("edge_kinds")[arrays.pop("edge_kind")]
        for name, array in sorted(arrays.items()):
            dtype = "<f4" if array.dtype.kind == "f" or (name == "x" and array.dtype == bool) else "<i8"
            digest.update(f"{name} {dtype} {array.shape}".encode())
            for start in range(0, len(array), _ROWS_AT_ONCE):
                digest.update(array[start : start + _ROWS_AT_ONCE].astype(dtype).tobytes())
    return digest.hexdigest()[:16]


def _write_files(dataset: Dataset, folder: Path) -> None:
    for part, view in dataset.splits.items():
        split = _flattened(view)
        for name, array in _arrays(split).items():
            with _durable(folder / f"{part}.{name}.npy") as file:
                np.save(file, array, allow_pickle=False)
        for name in _STRINGS:
            if (strings := getattr(split, name)) is not None:
                with _durable(folder / f"{part}.{name}.json") as file:
                    file.write(msgspec.json.encode(list(map(str, strings))))
    manifest = Manifest(
        **{name: getattr(dataset, name) for name in _FACTS},
        sizes={part: len(split) for part, split in dataset.splits.items()},
        files={path.name: checksum(path) for path in sorted(folder.iterdir())},
    )
    with _durable(folder / MANIFEST) as file:
        file.write(encode_manifest(manifest))


@contextmanager
def _durable(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _flattened(split: Split) -> Split:
    """A resampled view's `packed` holds other graphs than the view does."""
    if np.array_equal(split.indices.numpy(), np.arange(split.original_size)):
        return split
    return split.subset(np.arange(len(split)))


def _arrays(split: Split) -> dict[str, np.ndarray]:
    arrays = {name: getattr(split.packed, name) for name in _PACKED}
    arrays |= {"labels": split.labels, "envs": split.envs, "targets": split.targets}
    return {name: np.asarray(array) for name, array in arrays.items() if array is not None}
