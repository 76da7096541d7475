"""One run, from its job to its record: train, then score the test split once."""

import errno
import platform
import re
import time
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from ..datasets import Dataset, GraphshiftError, Split, store
from ..datasets.errors import CannotWrite
from ..methods import Task
from ..methods.architecture import Architecture
from ..methods.catalog import USUAL_ASSISTANTS
from ..methods.nn import tune_process
from ..methods.settings import configure
from . import folder
from .evaluation import Diverged, depends_on_batch, explain, predictions, score
from .isolation import preserved
from .messages import Job
from .protocol import Schedule
from .randomness import Stage, reseed
from .records import Record, Value
from .registry import describe_error
from .training import Storage, Watcher, train


def set_up(device: str, threads: int) -> None:
    """Make this process ready to train."""
    check_device(device)
    tune_process(threads)
    if torch.device(device).type == "cuda":
        # A method that says "cuda" then means this worker's GPU.
        torch.cuda.set_device(torch.device(device).index or 0)


def check_device(name: str) -> None:
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (name == "cuda" or index.isdecimal())):
        raise GraphshiftError(f"Unknown device '{name}'. Choose cpu, cuda, or a GPU by its number, as in cuda:0.")
    if kind == "cuda" and int(index or 0) >= (count := torch.cuda.device_count()):
        cause = f"torch sees {count} GPUs here" if torch.version.cuda else "this torch was built without CUDA"
        raise GraphshiftError(f"The device '{name}' isn't available: {cause}. Use --device cpu.")


def execute(job: Job, device: str, threads: int, watcher: Watcher) -> Record:
    """The run's record, whether it is done or has failed. A disk that can't be written raises `CannotWrite`."""
    started, environment = time.perf_counter(), _environment(device, threads)
    try:
        with preserved():
            return job.record(**_run(job, device, threads, watcher), environment=environment)
    except CannotWrite:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise CannotWrite(f"The disk is full ({error}). Finished records are unharmed.") from error
        seconds, diverged = time.perf_counter() - started, isinstance(error, Diverged)
        return job.record(error=describe_error(error), diverged=diverged, seconds=seconds, environment=environment)


def stratified(split: Split, size: int) -> Split:
    """A fixed sample with the split's class shares, and with at least one graph of every class."""
    if size >= len(split):
        return split
    labels, place = split.labels.numpy(), np.empty(len(split))
    order = np.random.default_rng(0).permutation(len(split))
    classes = np.unique(labels)
    for label in classes:
        members = order[labels[order] == label]
        place[members] = (np.arange(len(members)) + 0.5) / len(members)
        place[members[0]] = 0
    return split.subset(np.sort(np.argsort(place, kind="stable")[: max(size, len(classes))]))


def _run(job: Job, device: str, threads: int, watcher: Watcher) -> dict[str, Any]:
    recipe, out, cls = job.recipe, Path(job.out), job.ref.load()
    # Under --workers 0, the caller may have changed these.
    torch.set_num_threads(threads)
    torch.set_default_dtype(torch.float32)
    torch.set_grad_enabled(True)
    values = dict(recipe.schedule)
    cap, schedule = values.pop("cap", None), msgspec.convert(values, Schedule)
    dataset = _dataset(job.dataset, recipe.data.fingerprint, schedule.subset)
    envs = dataset.train.envs
    architecture = msgspec.convert(recipe.architecture, Architecture)
    num_envs = 2 if envs is None else int(envs.max()) + 1
    task = Task(dataset.features, dataset.num_classes, architecture, has_envs=envs is not None, num_envs=num_envs)
    checkpoint, fits = out / folder.checkpoint_path(job.key), out / folder.fits_path(recipe, job.seed)
    sharing = job.key if job.ref.sources else dataset.digest
    storage = Storage(checkpoint, fits, job.checkpoint_seconds, sharing, lend=job.ref.name in USUAL_ASSISTANTS)
    config, splits = configure(cls.Config, job.values, recipe.method), (dataset.train, dataset.val)
    trained = train(
        cls,
        config,
        task,
        *splits,
        schedule,
        dataset.metric,
        job.seed,
        device,
        cap=cap,
        storage=storage,
        watcher=watcher,
    )
    names = ("val", "best_epoch", "epochs", "seconds", "resumed_from_epoch", "chance")
    facts = {name: getattr(trained, name) for name in names}
    facts["parameters"] = sum(each.numel() for each in trained.method.parameters() if each.requires_grad)
    facts["graphs_digest"] = dataset.digest
    facts["curves"] = {name: [float(f"{value:.5g}") for value in curve] for name, curve in trained.curves.items()}
    if job.trial:
        return facts
    reseed(job.seed, Stage.SCORING)
    prediction = predictions(trained.method, dataset.test, torch.device(device))
    facts["test"] = score(prediction.logits, dataset.test.labels, dataset.metric)
    facts["rationale"], facts["examples"] = explain(prediction, dataset.test, with_examples=job.seed == 1)
    if job.save_model:
        from .models import save_model

        path = out / folder.model_path(recipe, job.seed)
        folder.keep_out_of_git(path.parent)
        save_model(path, trained.method, job.ref, recipe, job.seed, dataset)
        watcher.saved(path)
    facts["batch_dependent"] = depends_on_batch(trained.method, dataset.test, torch.device(device), prediction.logits)
    return facts


def _dataset(where: str, fingerprint: str, subset: tuple[int, int, int] | None) -> Dataset:
    """A run's own copy, which its method may edit. That costs little: whole splits are mapped, and read-only."""
    dataset = store.read(where)
    if dataset.fingerprint != fingerprint:
        raise GraphshiftError(f"{dataset.name} was replaced while the grid was running.")
    train, val, test = dataset.train, dataset.val, dataset.test
    if subset:
        train, val, test = map(stratified, (train, val, test), subset)
    if train.envs is not None:
        train = train.with_envs(train.envs.unique(return_inverse=True)[1])
    return replace(dataset, train=train, val=val, test=test)


def _processor(cpuinfo: str) -> str:
    """With its family and model, since a virtual machine may give one name to processors that round differently."""
    found = re.search(r"cpu family\s*: (\d+)\nmodel\s*: (\d+)\nmodel name\s*: (.+)", cpuinfo)
    return f"{found[3].strip()} (family {found[1]}, model {found[2]})" if found else platform.machine()


@cache
def _environment(device: str, threads: int) -> dict[str, Value]:
    cpuinfo = Path("/proc/cpuinfo")
    return {
        "threads": threads,
        "device": device if device == "cpu" else torch.cuda.get_device_name(device),
        "processor": _processor(cpuinfo.read_text() if cpuinfo.exists() else ""),
        "python": platform.python_version(),
        **{name: version(name) for name in ("graphshift", "torch", "dgl", "numpy", "numba")},
    }
