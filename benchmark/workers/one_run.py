"""What every worker does with a spec: train, score the held-out splits once, and make the record."""

import errno
import time
import traceback
from typing import Any

import torch

from ...datasets import Dataset, Split
from ...datasets.cache import store
from ...datasets.errors import CannotWrite, GraphshiftError
from ...datasets.user_code.data_files import Reads
from ...datasets.user_code.faults import describe_error
from ...datasets.user_code.importer import watching
from ...datasets.user_code.isolation import preserved
from ...methods import Method, Task
from ...methods.catalog import USUAL_ASSISTANTS
from ...methods.settings import configure
from ..inference.model_file import save_model
from ..metrics import METRICS, all_scores
from ..planning.spec import RunSpec
from ..plugins.backbones import load_together
from ..storage import atomic, paths
from ..storage.predictions import Scored, write_predictions
from ..storage.records import SCALED_VAL, WORST_TEST, Record
from ..text import printable_lines
from ..training.data import prepared
from ..training.devices import environment, set_up
from ..training.networks import has_own_network
from ..training.scoring import Diverged, depends_on_batch, explain, for_scoring, in_units, predictions, score
from ..training.seeding import Stage, reseed
from ..training.selection import Validator, validation_split
from ..training.shuffling import shuffled
from ..training.trainer import Checkpointing, Watcher, train
from .memory import PeakMemory

_OTHER_SPLITS = ("val", "id_val", "id_test")
_TRACEBACK_LINES, _TRACEBACK_WIDTH = 60, 500


def execute(spec: RunSpec, device: str, watcher: Watcher) -> Record:
    """The run's record, whether it is done or has failed. A full disk raises `CannotWrite`."""
    started = time.perf_counter()
    machine = environment(device, spec.threads) | ({"deterministic": True} if spec.deterministic else {})
    try:
        with preserved():
            # Under --workers 0, the caller may have changed these.
            torch.set_num_threads(spec.threads)
            torch.set_default_dtype(torch.float32)
            torch.set_grad_enabled(True)
            if spec.deterministic:
                set_up(device, spec.threads, deterministic=True)
            return spec.record(environment=machine, **_run(spec, torch.device(device), watcher))
    except CannotWrite:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(stop := _first_cause(error), KeyboardInterrupt):
            raise stop from None  # Numba wraps a signal's exception in a SystemError.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise CannotWrite(f"The disk is full ({error}). Finished records are unharmed.") from error
        return spec.record(
            environment=machine,
            error=describe_error(error),
            traceback=_traceback(error),
            diverged=isinstance(error, Diverged),
            seconds=time.perf_counter() - started,
        )


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if error.__cause__ else error


def _traceback(error: BaseException) -> str:
    lines = "".join(traceback.format_exception(error)).rstrip().splitlines()
    if len(lines) > 2 * _TRACEBACK_LINES:
        lines[_TRACEBACK_LINES:-_TRACEBACK_LINES] = ["[...]"]
    return printable_lines("\n".join(line[:_TRACEBACK_WIDTH] for line in lines))


def _run(spec: RunSpec, device: torch.device, watcher: Watcher) -> dict[str, Any]:
    """The fields of the record that training decides."""
    # Each run reads its own copy, which its method may edit. That costs little: whole splits are mapped, read-only.
    data, task = prepared(store.read(spec.dataset), spec.architecture, spec.schedule.subset, spec.dataset)
    if data.fingerprint != spec.recipe.data.fingerprint:
        raise GraphshiftError(f"{data.name} was replaced while the grid was running.")
    sources = {each.path: each.text for ref in spec.user_code for each in ref.sources.values()}
    cells, texts = (live.paths, live.texts) if (live := spec.method.live) else ((), ())
    reads = Reads(sources, [*spec.settings.values(), *texts] if spec.user_code else ())

    def files() -> dict[str, str]:
        return {spec.file_name(path): found for path, found in sorted(reads.hashes().items())}

    sharing = (spec.run_id if spec.user_code else data.digest) + " deterministic" * spec.deterministic
    reusable = spec.method.name in USUAL_ASSISTANTS
    storage = Checkpointing(
        spec.checkpoint, spec.fits, spec.checkpoint_seconds, sharing, reusable, files, spec.is_trial, not spec.user_code
    )
    with watching(cells), reads.noting(), PeakMemory() as memory:
        cls = load_together(spec.method, spec.backbones)
        config, val = (
            configure(cls.Config, spec.settings, spec.method.name),
            validation_split(spec.schedule.select, data),
        )
        trained = train(
            cls,
            config,
            task,
            data.train,
            val,
            spec.schedule,
            data.metric,
            spec.seed,
            device,
            storage,
            watcher,
            data.scales,
        )
        if spec.user_code and trained.resumed_from_epoch == trained.epochs:
            # Only the weights came back. A plug-in that predicts from other state too must train from the start.
            val = shuffled(val).split
            logits = in_units(predictions(trained.method, val, device).logits, task)
            if Validator.of(spec.schedule.select, val, data.metric, data.scales)(logits) != trained.val:
                atomic.remove(spec.checkpoint)
                return _run(spec, device, watcher)
        outcome = {} if spec.is_trial else _scored(spec, trained.method, data, task, device, watcher)
    names = ("val", "best_epoch", "epochs", "seconds", "resumed_from_epoch", "chance", "curves")
    outcome |= {name: getattr(trained, name) for name in names}
    outcome["parameters"] = sum(each.numel() for each in trained.method.parameters() if each.requires_grad)
    return outcome | {
        "graphs_digest": data.digest,
        "overlap": data.overlap,
        "files": files(),
        "peak_memory": memory.peak,
    }


def _scored(
    spec: RunSpec, method: Method, data: Dataset, task: Task, device: torch.device, watcher: Watcher
) -> dict[str, Any]:
    """What a record has of the held-out splits. It saves the model and the predictions too."""
    reseed(spec.seed, Stage.SCORING)
    test = shuffled(data.test)
    prediction = predictions(method, test.split, device)
    logits = {"test": in_units(test.restored(prediction).logits, task)}
    outcome: dict[str, Any] = {"test": score(logits["test"], data.test.labels, data.metric, data.test.scored_apart)}
    outcome["rationale"], outcome["examples"] = explain(test.restored(prediction), data.test, spec.seed == 1)
    # These come last, so that a method's random draws for them can't move anything above.
    adapts = outcome["adapts"] = bool(method.adapts_at_test_time)
    outcome["batch_dependent"] = not adapts and depends_on_batch(method, test.split, device, prediction.logits)
    outcome["scores"] = {}
    for name in filter(data.splits.__contains__, _OTHER_SPLITS):
        split, scrambled = data.splits[name], shuffled(data.splits[name])
        logits[name] = in_units(scrambled.restored(predictions(method, scrambled.split, device)).logits, task)
        try:
            outcome["scores"][name] = score(logits[name], split.labels, data.metric, split.scored_apart)
        except GraphshiftError as error:
            watcher.warn(f"{data.name}, split {name}: {error}")
    kept = {name: _kept(each, data.splits[name]) for name, each in logits.items() if each.isfinite().all()}
    outcome["metrics"] = {name: all_scores(each, task.kind == "regression") for name, each in kept.items()}
    if data.level == "node":
        outcome["metrics"][WORST_TEST] = all_scores(kept["test"], task.kind == "regression", worst_graph=True)
        outcome["scores"][WORST_TEST] = outcome["metrics"][WORST_TEST][data.metric]
    if len(data.endpoints) > 1:
        by_position = METRICS[data.metric].by_endpoint(kept["test"])
        outcome["by_endpoint"] = {data.endpoints[at]: each for at, each in by_position.items()}
    if data.scales and "val" in kept:
        outcome["scores"][SCALED_VAL] = Validator.of("val", data.val, data.metric, data.scales)(logits["val"])
    if spec.method.code:
        graphs = next(test.split.batches(4)).graphs.to(device)
        outcome["own_network"] = has_own_network(for_scoring(method), task, graphs)
    if spec.save_model:
        path = spec.out / paths.model_path(spec.recipe, spec.seed)
        save_model(path, method, spec.method, spec.recipe, spec.seed, data)
        watcher.saved(path)
    write_predictions(path := spec.out / paths.predictions_path(spec.recipe, spec.seed), kept)
    watcher.saved(path)
    return outcome


def _kept(logits: torch.Tensor, split: Split) -> Scored:
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))  # NumPy has no bfloat16.
    envs = None if split.envs is None else split.envs.numpy()
    return Scored(logits.numpy(), split.labels.numpy(), envs, split.scored_apart)
