"""`run`: train what a grid of methods, datasets and seeds lacks."""

import os
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ..methods.catalog import BUILT_IN, built_in
from .options import RunOptions, with_arguments_of
from .planning.cells import Cell
from .planning.plan import plan
from .planning.spec import RunSpec
from .plugins.refs import Versions
from .storage import atomic, files, paths
from .storage.baselines import Baselines, shipped_folders
from .storage.ledger import Ledger
from .storage.portable import portable
from .storage.records import Expected, Plan, now
from .storage.states import Slot, outdated_by
from .tables import table
from .text import counted, in_words, log
from .training.devices import check_device, check_precision
from .workers import local
from .workers.backlog import Backlog
from .workers.progress import Estimator, ProgressDisplay
from .workers.scheduler import Scheduler
from .workers.watcher import check_tensorboard


@dataclass(frozen=True)
class Outcome:
    """What a call of `run` came to. Tuning trials count as runs."""

    out: Path
    trained: int
    """The runs that this call brought to an end, failures included."""
    remaining: int
    """The runs still to train: after `max_time`, or in a dry run."""
    text: str
    """The leaderboard, or a dry run's list."""
    failures: list[str] = field(default_factory=list)
    """One line for each failed run, with its cause."""
    unavailable: dict[str, str] = field(default_factory=dict)
    """The datasets that were unavailable, and why."""


def complete(options: RunOptions) -> Outcome:
    """Train the runs that `out` lacks, then write its tables. The arguments are the flags of `graphshift run`.

    `settings` is `--set`, and a list in it is a sweep: {"dlg.alpha": [0, 0.25], "lr": 3e-4}. Bad input and a full disk
    raise GraphshiftError. A failed run, or a dataset that is unavailable, stops nothing and is named in the result.
    """
    for name in () if options.ray else options.devices:
        check_device(name)
    if options.log:
        check_tensorboard()
    out = options.folder
    ledger, baselines = Ledger(out), Baselines(options.baselines, out)
    versions = Versions([ledger, *baselines.ledgers])
    cells = plan(options, versions)
    stored = Plan(created=now(), expected=[_portable(cell.expected, options) for cell in cells])
    outdated = outdated_by(ledger, stored)
    backlog = Backlog(cells, options, ledger, baselines)
    stored.files.update(ledger.file_hashes)  # As they are on the disk now, where the backlog has looked.
    estimator = Estimator(_first_specs(cells), [*ledger.records.values(), *ledger.trials.values()])
    display = ProgressDisplay(options.progress, backlog.total, estimator)

    _say_skipped(cells, display)
    if baselines.ledgers:
        _borrow(stored, backlog, display)
    _warn_of_outdating(outdated, files.plan_path(out, stored))
    unavailable = {c.expected.dataset: str(c.expected.reason) for c in cells if c.skipped_for == "dataset"}
    if options.dry_run:
        return Outcome(out, 0, len(backlog.remaining()), _listing(backlog, estimator, cells), unavailable=unavailable)
    for spec in () if options.ray else backlog.remaining():
        for name in options.devices:
            check_precision(spec.schedule.precision, name)

    _store_inputs(options, stored, cells)
    versions.store(out)
    backlog.copy_borrowed()
    if unavailable:
        display.say(f"Not available, and left out: {', '.join(unavailable)}.")
    trained = _train(backlog, display)
    return Outcome(out, trained, len(backlog.remaining()), table(out), backlog.failures, unavailable)


run = with_arguments_of(RunOptions)(complete)
run.__name__ = run.__qualname__ = "run"


def _store_inputs(options: RunOptions, stored: Plan, cells: list[Cell]) -> None:
    """Make the results folder, with the plan and a copy of the user's files."""
    out, ignored = options.folder, [paths.WORK, paths.PREDICTIONS, *[paths.MODELS] * options.save_models]
    for name in [*ignored, paths.TENSORBOARD] if options.log else ignored:
        if not (out / name / ".gitignore").exists():
            atomic.write_atomically(out / name / ".gitignore", b"*\n")
    (out / paths.LOCKS).mkdir(exist_ok=True)
    files.write_plan(out, stored)
    files.keep_protocol(out, options.rules.files)
    for spec in _first_specs(cells):
        files.keep_sources(out, spec.sources)
    for name, folder in {s.recipe.data.name: s.dataset for s in _first_specs(cells) if s.recipe.data.own}.items():
        atomic.write_atomically(out / paths.import_path(name), os.fsencode(folder))


def _train(backlog: Backlog, display: ProgressDisplay) -> int:
    options, scheduler, left = backlog.options, Scheduler(backlog, display), len(backlog.remaining())
    display.say(f"{counted(backlog.total, 'run')}: {backlog.total - left} already done, {left} to train.")
    if not left:
        return 0
    if options.log:
        display.say(f"To watch the runs: tensorboard --logdir {shlex.quote(str(options.folder / paths.TENSORBOARD))}")
    if options.workers == 0:
        if any(spec.user_code for spec in backlog.waiting):
            display.say("With --workers 0, plug-ins share this process and may affect each other. They run last.")
        with display:
            scheduler.run_here()
    else:
        if options.ray:
            from .workers import ray_cluster  # Ray is an extra.
        with (ray_cluster.connect if options.ray else local.connect)(options) as workers, display:
            scheduler.run_on(workers)
    return scheduler.trained


def _first_specs(cells: list[Cell]) -> list[RunSpec]:
    return [cell.specs[0] for cell in cells if cell.specs]


def _portable(entry: Expected, options: RunOptions) -> Expected:
    reason = entry.reason and " ".join(portable(entry.reason, options.folder, options.locations).split())
    return replace(entry, reason=reason)


def _listing(backlog: Backlog, estimator: Estimator, cells: list[Cell]) -> str:
    options, specs = backlog.options, backlog.remaining()
    if not specs:
        return f"Nothing to train: {backlog.total} of {counted(backlog.total, 'run')} done."
    basis = "similar finished runs"
    if not estimator.ratios:
        shipped = (record for folder in shipped_folders() for record in Ledger(folder).records.values())
        estimator = Estimator(_first_specs(cells), shipped)
        basis = "the project's runs, on its own processor" if estimator.ratios else "the size of the data alone"
    seconds = [estimator.seconds(spec) for spec in specs]
    lines = [f"{spec}: about {in_words(each)}" for spec, each in zip(specs, seconds, strict=True)]
    workers = min(len(seconds), options.workers or 1 if options.ray else len(local.worker_devices(options)))
    total = (
        f"{len(seconds)} of {counted(backlog.total, 'run')} would train, in about "
        f"{in_words(max(*seconds, sum(seconds) / workers))} on {counted(workers, 'worker')} (estimated from {basis})."
    )
    return "\n".join([*lines, total])


def _borrow(stored: Plan, backlog: Backlog, display: ProgressDisplay) -> None:
    """Give a grid of plug-ins the baselines' rows too, and say what is borrowed and what is not."""
    baselines, ledger = backlog.baselines, backlog.ledger
    misses = baselines.near_misses(stored.expected)
    only_plug_ins = not any(entry.row.method in BUILT_IN for entry in stored.expected)
    others = list(baselines.beside([*ledger.plans, stored])) if only_plug_ins else []
    for folder, record in others:
        recipe = record.recipe
        entry = Expected(record.row, recipe.data.name, [record.seed], recipe)
        if recipe.method in BUILT_IN and recipe.method_version != str(built_in(recipe.method).version):
            misses["version of the method"].append(entry)
        elif backlog.borrow(folder, record).row != record.row:
            stored.expected.append(entry)  # Rows may share a run, and its record names only one of them.
    if backlog.borrowed:
        display.say(f"Borrowing {counted(len(backlog.borrowed), 'run')} from {baselines.name}.")
    for part, entries in misses.items():
        log.warning(f"Not borrowed, since {baselines.name} has another {part}: {_rows_on_datasets(entries)}.")
    if only_plug_ins and not others:
        log.warning(f"No other method in {baselines.name} has this grid's protocol, datasets and networks.")


def _say_skipped(cells: list[Cell], display: ProgressDisplay) -> None:
    by_reason = defaultdict(list)
    for cell in cells:
        if cell.skipped_for in ("method", "setting"):
            by_reason[cell.expected.reason].append(cell.expected.dataset)
    for reason, datasets in by_reason.items():
        display.say(f"Skipped on {', '.join(dict.fromkeys(datasets))}: {reason}")


def _warn_of_outdating(outdated: list[Slot], plan_path: Path) -> None:
    """Say which finished runs this command takes out of the tables, before it stores or trains anything."""
    for reason in dict.fromkeys(slot.reason for slot in outdated):
        slots = [slot for slot in outdated if slot.reason == reason]
        runs = counted(len(slots), "finished run")
        log.warning(f"This command outdates {runs} ({_rows_on_datasets(slots)}): {reason}.")
    if outdated:
        log.warning(
            "Their records stay in the folder. To count them again, undo the change and repeat this command, or delete "
            f"{plan_path} and the new records; `git checkout` removes neither. To keep both, use "
            "another --out, or another class name for a plug-in."
        )


def _rows_on_datasets(entries: Sequence[Expected | Slot]) -> str:
    rows, datasets = dict.fromkeys(each.row.label for each in entries), dict.fromkeys(each.dataset for each in entries)
    return f"{', '.join(rows)} on {', '.join(datasets)}"
