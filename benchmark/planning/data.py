"""What planning needs to know of a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...datasets import Dataset, GraphshiftError
from ...datasets.cache.manifest import read_manifest
from ...datasets.cache.store import map_files
from ...datasets.errors import CannotWrite
from ...datasets.loading import obtain
from ...datasets.registry import DatasetSpec
from ...datasets.user_code.functions import UserFunction
from ...methods import Task
from ..options import RunOptions
from ..storage.records import Data
from ..training.data import task_of

NOWHERE = Path()


@dataclass(frozen=True)
class BuiltDataset:
    """With only `data`, it stands for a dataset that is known from a record. That gives run ids, but can't train."""

    data: Data
    folder: Path = NOWHERE
    task: Task | None = None
    """With the protocol's networks, which a row may change."""
    examples: int = 1
    nodes: int = 1
    """Both are counted in the training split."""
    weighted: bool = False
    """Whether its arcs have weights."""
    sources: dict[str, str] = field(default_factory=dict)
    """The files of the user's function that makes it."""


def build(options: RunOptions, spec: DatasetSpec, provenances: Sequence[str] = ()) -> BuiltDataset | str:
    """The dataset, or why it is unavailable. A fault in a user's function stops the command."""
    provenances = provenances or options.rules.setup(spec.name, spec.own).sources
    try:
        folder, _ = obtain(spec, options.locations, provenances, options.progress)
        dataset = mapped(folder)
    except GraphshiftError as error:
        if isinstance(error, CannotWrite) or isinstance(spec.maker, UserFunction):
            raise
        return str(error)
    data = Data(spec.name, dataset.fingerprint, dataset.provenance, dataset.source, dataset.metric, dataset.level)
    task = task_of(dataset, options.rules.setup(spec.name, spec.own, dataset.level).architecture)
    packed = dataset.train.packed
    sources = spec.maker.find()[0].files() if isinstance(spec.maker, UserFunction) else {}
    return BuiltDataset(data, folder, task, len(dataset.train), len(packed.x), packed.edge_weight is not None, sources)


def mapped(folder: Path) -> Dataset:
    return map_files(folder, read_manifest(folder))
