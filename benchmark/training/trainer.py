"""The training loop: early stopping, selection on validation, checkpoints and `fit`. It never sees a test split."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import torch

from ...datasets import Batch, GraphshiftError, Split
from ...datasets.cache.locks import holding
from ...datasets.core.dataset import Metric
from ...methods import Method, Task
from ...methods.base import Keep
from ...methods.common.upsampling import upsample_mistakes
from ..protocols.schema import Schedule
from ..storage.records import Chance, as_json, digest, sign
from . import checkpoints, seeding
from .checkpoints import Checkpoint, History, copied
from .devices import check_precision
from .phases import Optimisers
from .scoring import chance, in_units, predictions, scaled
from .seeding import Stage, reseed
from .selection import Validator
from .shuffling import shuffled
from .switches import Draws, Loader

M = TypeVar("M", bound=Method)


class Stopped(BaseException):
    """The grid is stopping. Like KeyboardInterrupt, it passes through a method's `except Exception`."""


class Watcher:
    """Hears how a training goes, and may stop it. This one only passes warnings on."""

    def stopping(self) -> bool:
        return False

    def epoch_ended(self, epoch: int, assistant: bool) -> None:
        pass

    def scored(self, curves: dict[str, list[float]]) -> None:
        """When the run's own method resumes, and after each of its epochs, with all its curves so far."""

    def saved(self, path: Path) -> None:
        pass

    def warn(self, message: str) -> None:
        logging.getLogger("graphshift").warning(message)


@dataclass(frozen=True)
class Checkpointing:
    """Where a training keeps its checkpoints."""

    checkpoint: Path
    fits: Path
    """Shared by the runs that have this training set."""
    seconds: float
    sharing: str
    """Runs share assistants only if this is equal. A plug-in may have changed its data, so each run has its own."""
    reusable: bool = False
    """Whether to leave the result for any `fit` that asks for the same method."""
    files: Callable[[], dict[str, str]] = dict
    """Gives the hashes of the files that the user's code has read so far."""
    to_the_end: bool = False
    """Whether to save the last epoch too, so that an equal training has nothing left to do."""
    built_in: bool = False
    """Whether the code is graphshift's own, which keeps all that it learns in parameters and buffers."""


@dataclass(frozen=True)
class Trained(Generic[M]):
    method: M
    """In evaluation mode, with the selected weights."""
    val: float
    best_epoch: int
    epochs: int
    seconds: float
    resumed_from_epoch: int
    curves: dict[str, list[float]]
    chance: Chance
    kept: checkpoints.Tensors
    """The best weights or, from a pre-training, several epochs' weights by "EPOCH/NAME"."""


def train(
    cls: type[M],
    config: Any,
    task: Task,
    train: Split,
    val: Split,
    schedule: Schedule,
    metric: Metric,
    seed: int,
    device: str | torch.device = "cpu",
    storage: Checkpointing | None = None,
    watcher: Watcher | None = None,
    scales: tuple[float, ...] = (),
) -> Trained[M]:
    """Train a method, and select its weights on `val`. `scales` are the dataset's."""
    device = torch.device(device)
    check_precision(schedule.precision, device.type)
    if train.envs is None:
        reseed(seed, Stage.ENVIRONMENTS)
        train = train.with_random_envs()
    val = shuffled(val).split
    run = _Run(task, train, val, schedule, metric, seed, device, storage, watcher or Watcher(), scales)
    return _Training(run, schedule, storage.checkpoint if storage else None).of(cls, config, "best")


@dataclass(frozen=True)
class _Run:
    """What a run's method and its assistants share."""

    task: Task
    train: Split
    val: Split
    schedule: Schedule
    metric: Metric
    seed: int
    device: torch.device
    storage: Checkpointing | None
    watcher: Watcher
    scales: tuple[float, ...]

    @cached_property
    def validator(self) -> Validator:
        return Validator.of(self.schedule.select, self.val, self.metric, self.scales)

    def fit_path(self, cls: type[Method], config: Any, schedule: Schedule, every: int = 0) -> Path | None:
        """An assistant's checkpoint, named by all that decides it."""
        if self.storage is None:
            return None
        code = [cls.__qualname__, cls.version, self.storage.sharing, str(torch.__version__)]
        machine = [self.device.type, torch.get_num_threads()]
        run = [as_json(self.task), self.schedule, self.metric, self.seed]
        key = digest([code, as_json(config), schedule, every, run, machine])
        return self.storage.fits / f"{key}.safetensors"


@dataclass
class _Training:
    run: _Run
    schedule: Schedule
    path: Path | None
    assistant: bool = False
    every: int = 0
    """If not 0, it is a pre-training. In place of the best weights, it keeps those after each so many epochs."""
    started: float = field(default_factory=time.perf_counter)
    fitted: list[Method] = field(default_factory=list)

    def of(self, cls: type[M], config: Any, keep: Keep) -> Trained[M]:
        run, schedule = self.run, self.schedule
        reseed(run.seed, Stage.START)
        method = cls(config, run.task).to(run.device)
        last_epoch = min(schedule.epochs, schedule.cap or schedule.epochs) if method.takes_steps else 1
        method.planned_epochs = last_epoch
        draws = Draws()
        split = self.training_set(method, draws.view(run.train))
        optimiser = Optimisers(method.to(run.device), schedule)
        loader = Loader(split.to(run.device), run.task, schedule, run.seed, method.envs_per_batch, draws)
        first_selectable = last_epoch if schedule.select == "last" else method.first_selectable_epoch
        history, best = self.resume(method, optimiser)
        resumed_from = history.epochs
        if resumed_from and not self.assistant:
            run.watcher.scored(history.curves)
        unsaved, saved_at = None, time.perf_counter()
        try:
            while history.epochs < last_epoch and history.waited < schedule.patience:
                losses = self.epoch(method, optimiser, loader, history.epochs) if method.takes_steps else {}
                val = 0.0 if self.every else self.validate(method)
                history.add(losses, val, schedule.min_epochs, first_selectable, sign(run.metric))
                history.seconds, weights = time.perf_counter() - self.started, copied(method.state_dict())
                if not self.every:
                    best = weights if history.best_epoch == history.epochs else best
                elif history.epochs % self.every == 0 or history.epochs == last_epoch:
                    best = best | {f"{history.epochs}/{name}": value for name, value in weights.items()}
                if run.storage:
                    # Kept in memory, so that a stop in the middle of the next epoch loses only that epoch.
                    unsaved = Checkpoint(deepcopy(history), weights, best, copied(optimiser.state_dict()))
                    if time.perf_counter() - saved_at >= run.storage.seconds:
                        self.save(unsaved, self.path)
                        unsaved, saved_at = None, time.perf_counter()
                if not self.assistant:
                    run.watcher.scored(history.curves)
                run.watcher.epoch_ended(history.epochs, self.assistant)
        except (Stopped, KeyboardInterrupt):
            self.save(unsaved, self.path)
            raise
        if self.assistant or (run.storage and run.storage.to_the_end):
            self.save(unsaved, self.path)
        if not self.assistant and run.storage and run.storage.reusable:
            last = Checkpoint(history, copied(method.state_dict()), best, copied(optimiser.state_dict()))
            self.save(last, run.fit_path(cls, config, schedule))
        if keep == "best":
            checkpoints.restore(method, best, run.device)
        method.eval().zero_grad()
        seconds = time.perf_counter() - self.started
        facts = history.best_val, history.best_epoch, history.epochs, seconds, resumed_from, history.curves
        guessed = chance(scaled(split.labels, run.scales), run.validator.labels, run.metric)
        return Trained(method, *facts, guessed, best)

    def training_set(self, method: Method, train: Split) -> Split:
        fit = _Fit(self)
        is_trained = not method.takes_steps and self.run.storage and self.run.storage.built_in and self.checkpoint
        resampled = None if is_trained else method.prepare(train, fit)
        split = train if resampled is None else resampled
        if not isinstance(split, Split) or not len(split):
            raise GraphshiftError(f"{type(method).__name__}.prepare must return None or a Split with graphs in it.")
        return upsample_mistakes(split, fit, self.schedule.upsample) if self.schedule.upsample > 1 else split

    def epoch(self, method: Method, optimiser: Optimisers, loader: Loader, epoch: int) -> dict[str, float]:
        """One pass over the training set. Gives each loss term's mean over the batches."""
        reseed(self.run.seed, Stage.EPOCH, epoch)
        method.train()
        for assistant in self.fitted:
            # One that is kept as an attribute has just been switched to training along with its holder.
            if not any(parameter.requires_grad for parameter in assistant.parameters()):
                assistant.eval()
        return optimiser.epoch(map(self.unless_stopped, loader.epoch(epoch)), epoch)

    def unless_stopped(self, batch: Batch) -> Batch:
        if self.run.watcher.stopping():
            raise Stopped
        return batch

    def validate(self, method: Method) -> float:
        """Leaves the method with the best of its `validated_choices`, if it has any."""
        choices, scores = method.validated_choices() or [{}], []
        for each in choices:
            _set_buffers(method, each)
            scores.append(self.score(method))
        best = max(scores, key=lambda score: sign(self.run.metric) * score)
        _set_buffers(method, choices[scores.index(best)])
        return best

    def score(self, method: Method) -> float:
        return self.run.validator(in_units(predictions(method, self.run.val, self.run.device).logits, self.run.task))

    def save(self, checkpoint: Checkpoint | None, path: Path | None) -> None:
        if path and checkpoint and self.run.storage:
            checkpoint.history.files = self.run.storage.files()
            checkpoints.save(path, checkpoint)
            self.run.watcher.saved(path)

    @cached_property
    def checkpoint(self) -> Checkpoint | None:
        if self.path is None or self.run.storage is None or not self.path.exists():
            return None
        try:
            return checkpoints.load(self.path, self.run.storage.files())
        except ValueError as error:
            self.run.watcher.warn(f"The checkpoint {self.path} {error}, so its training starts again.")
            return None

    def resume(self, method: Method, optimiser: Optimisers) -> tuple[History, checkpoints.Tensors]:
        if (checkpoint := self.checkpoint) is None:
            return History(), {}
        checkpoints.restore(method, checkpoint.weights, self.run.device)
        optimiser.load_state_dict(checkpoint.optimiser)
        self.started = time.perf_counter() - checkpoint.history.seconds
        return checkpoint.history, checkpoint.best_weights


@dataclass(frozen=True)
class _Fit:
    """The `Fit` that `prepare` is given. A finished assistant is a checkpoint with no epochs left to train."""

    asker: _Training

    def __call__(self, cls: type[M], config: Any, epochs: int | None = None, keep: Keep = "best") -> M:
        if keep not in ("best", "last") or (epochs is not None and epochs < 1):
            raise ValueError(f"fit needs keep='best' or 'last' and at least one epoch, not {keep!r} and {epochs}")
        assistant = self._trained(cls, config, epochs, keep).method
        self.asker.fitted.append(assistant)
        return assistant

    def pretrain(self, cls: type[M], config: Any, epochs: int, every: int | None = None) -> list[M]:
        every = epochs if every is None else every
        if min(epochs, every) < 1:
            raise ValueError(f"pretrain needs epochs and every of 1 or more, not {epochs} and {every}")
        trained = self._trained(cls, config, epochs, "last", every)
        states: dict[int, checkpoints.Tensors] = defaultdict(dict)
        for key, value in trained.kept.items():
            prefix, _, name = key.partition("/")
            states[int(prefix)][name] = value
        copies = [deepcopy(trained.method) for _ in states]
        for copy, epoch in zip(copies, sorted(states), strict=True):
            checkpoints.restore(copy, states[epoch], self.asker.run.device)
        self.asker.fitted += copies
        return copies

    def score(self, method: Method) -> float:
        return sign(self.asker.run.metric) * self.asker.score(method)

    def _trained(self, cls: type[M], config: Any, epochs: int | None, keep: Keep, every: int = 0) -> Trained[M]:
        run, asked = self.asker.run, time.perf_counter()
        schedule = msgspec.structs.replace(run.schedule, upsample=1)
        if epochs is not None:
            schedule = msgspec.structs.replace(schedule, epochs=epochs, min_epochs=epochs)
        path = run.fit_path(cls, config, schedule, every)
        with seeding.kept(run.device), _alone(path, run.watcher):
            trained = _Training(run, schedule, path, assistant=True, every=every).of(cls, config, keep)
        # The run is charged what the assistant took to train, whether it trained it, waited for it or found it.
        self.asker.started += time.perf_counter() - asked - trained.seconds
        trained.method.requires_grad_(False)
        return trained


def _set_buffers(method: Method, values: checkpoints.Tensors) -> None:
    for name, value in values.items():
        method.get_buffer(name).copy_(value)


def _alone(path: Path | None, watcher: Watcher) -> AbstractContextManager[None]:
    """Wait for any other worker that is training the same assistant."""

    def waiting() -> None:
        if watcher.stopping():
            raise Stopped

    return nullcontext() if path is None else holding(path.with_suffix(".lock"), waiting)
