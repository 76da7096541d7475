"""Storing records and plans, and working out from them where each run stands. None of it needs torch."""

import gc
import logging
import os
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import astuple, replace

from ..datasets.errors import GraphshiftError
from . import folder
from .consistency import Consistency
from .records import FORMAT, TRIAL_SEED, Expected, Plan, Recipe, Record, Row, digest
from .slots import Slot

Stored = TypeVar("Stored", Record, Plan)
log = logging.getLogger("graphshift")


class _Header(msgspec.Struct):
    format: int


def write_record(out: Path, record: Record, trial: bool = False) -> None:
    failed = folder.record_path(record.recipe, record.seed, trial, failed=True)
    path = failed if record.status == "failed" else folder.record_path(record.recipe, record.seed, trial)
    folder.write_atomically(out / path, msgspec.json.encode(record) + b"\n")
    if record.status == "done":
        folder.remove(out / failed)


def plan_path(out: Path, plan: Plan) -> Path:
    return out / folder.PLANS / f"{digest(plan.expected)}.json"


def write_plan(out: Path, plan: Plan) -> None:
    """Store a plan, and drop the earlier ones that it leaves with nothing to say."""
    path = plan_path(out, plan)
    earlier = {each: old for each in _files(out / folder.PLANS) if (old := read(each, Plan))}
    if max(earlier, key=lambda each: earlier[each].created, default=None) == path:
        return  # Repeating a command leaves a folder that is kept in git unchanged.
    earlier.pop(path, None)
    folder.write_atomically(path, msgspec.json.encode(plan) + b"\n")
    new = {_cell(entry.row, entry.dataset): entry for entry in plan.expected}

    def replaced(old: Expected) -> bool:
        entry = new.get(_cell(old.row, old.dataset))
        return entry is not None and set(old.seeds) <= set(entry.seeds) and bool(entry.recipe or not old.recipe)

    for each, old in earlier.items():
        if old.created <= plan.created and all(map(replaced, old.expected)):
            each.unlink(missing_ok=True)


def read(path: Path, kind: type[Stored], quiet: bool = False) -> Stored | None:
    """A record or plan, or None if the file is absent or damaged. A newer format is refused."""
    noun = kind.__name__.lower()
    try:
        content = path.read_bytes().removeprefix(BOM_UTF8)
        version = msgspec.json.decode(content, type=_Header).format
        if version > FORMAT:
            raise GraphshiftError(
                f"{path} is a {noun} of format {version}, and this graphshift reads formats up to {FORMAT}. "
                "Upgrade graphshift to use this folder."
            )
        stored = msgspec.json.decode(content, type=kind)
        if isinstance(stored, Record):
            _check_scores(stored, trial=path.parent.parent.name == folder.TRIALS)
            own = stored.recipe.run_id(stored.seed)
        else:
            own = digest(msgspec.json.decode(content)["expected"])
        # A file is named by a hash of its settings, which so shows any damage to them.
        if (named := re.findall(r"\b[0-9a-f]{16}\b", path.name)) and own not in named:
            raise ValueError("its settings aren't those that it was written with")
        return stored
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, ValueError) as error:
        if not quiet:
            log.warning("Ignoring the damaged %s %s (%s). `graphshift run` makes it again.", noun, path, error)
        return None


def _check_scores(record: Record, trial: bool) -> None:
    if record.status == "done" and (record.val is None or (record.test is None and not trial)):
        raise ValueError("it has no score")
    curve, rationale = record.curves.get("val"), astuple(record.rationale) if record.rationale else ()
    for score in (record.val or 0, record.test or 0, *rationale, *((min(curve), max(curve)) if curve else ())):
        if not 0 <= round(score, 6) <= 100:
            raise ValueError(f"it has a score of {score:g}%")
    if record.seconds < 0 or not 0 <= record.best_epoch <= record.epochs:
        raise ValueError("its time or its epochs are impossible")


def read_records(out: Path, trials: bool = False, quiet: bool = False) -> dict[str, Record]:
    """Records by run id. A finished run takes the place of an earlier failure."""
    records: dict[str, Record] = {}
    for path in _files(out / (folder.TRIALS if trials else folder.RECORDS)):
        if record := read(path, Record, quiet):
            run_id = record.recipe.run_id(record.seed)
            if run_id not in records or records[run_id].status != "done":
                records[run_id] = record
    return records


def winner(candidates: list[Recipe], trials: Mapping[str, Record]) -> int | None:
    """The first trial with the best validation score. None until all have ended and one is done."""
    records = [trials.get(recipe.run_id(TRIAL_SEED)) for recipe in candidates]
    scores = {index: record.val for index, record in enumerate(records) if record and record.val is not None}
    return max(scores, key=scores.__getitem__) if scores and all(records) else None


@contextmanager
def _without_collection() -> Iterator[None]:
    """Records hold no cycles, yet the garbage collector would search their curves again and again as they load."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def read_slots(out: Path) -> list[Slot]:
    """Every run that a plan expects or a record shows, except tuning trials."""
    if slots := _slots(Path(out)):
        return sorted(_with_one_title_per_row(slots), key=_order)
    raise GraphshiftError(
        f"There are no runs in {out}. Start some with `graphshift run`, or name another --protocol or --out."
    )


def outdated_by(out: Path, plan: Plan) -> list[Slot]:
    """The finished runs that would no longer count if this plan were stored, each with the reason."""
    done = {(_cell(slot.row, slot.dataset), slot.seed) for slot in _slots(out, quiet=True) if slot.state == "done"}
    after = _slots(out, plan, quiet=True) if done else []
    return [slot for slot in after if slot.state == "outdated" and (_cell(slot.row, slot.dataset), slot.seed) in done]


@_without_collection()
def _slots(out: Path, *new: Plan, quiet: bool = False) -> list[Slot]:
    records, trials, running = read_records(out, quiet=quiet), read_records(out, True, quiet), _running(out)
    plans = [*(plan for path in _files(out / folder.PLANS) if (plan := read(path, Plan, quiet))), *new]
    # Later entries decide. Records come first, so that they count only where no plan speaks.
    entries = [
        Expected(record.row, record.recipe.data.name, [record.seed], record.recipe)
        for record in sorted(records.values(), key=lambda record: record.finished)
    ]
    entries += [entry for plan in sorted(plans, key=lambda plan: plan.created) for entry in plan.expected]
    cells = defaultdict(list)
    for entry in entries:
        cells[_cell(entry.row, entry.dataset)].append(entry)
    damaged = {path.name[:-5].rpartition("-")[2] for path in _files(out / folder.RECORDS)} - records.keys()
    view = _View(records, trials, running, damaged, Consistency(entries))
    return [slot for history in cells.values() for slot in view.slots(history)]


class _View(msgspec.Struct):
    records: dict[str, Record]
    trials: dict[str, Record]
    running: set[str]
    damaged: set[str]
    consistency: Consistency

    def slots(self, history: list[Expected]) -> Iterator[Slot]:
        """The seeds of one row on one dataset, from all that was ever expected of it."""
        # A machine that lacks a dataset says nothing against the results that another machine got with it.
        entry = next((entry for entry in reversed(history) if entry.recipe), history[-1])
        skipped = None if history[-1].recipe else history[-1].reason or "it couldn't be set up"
        change = self.consistency.change(entry.row, entry.recipe) if entry.recipe else None
        candidates = entry.candidates()
        best = winner(candidates, self.trials)
        recipe = candidates[best] if best is not None else None if candidates else entry.recipe
        for seed in sorted({seed for each in history for seed in each.seeds}):
            where = entry.row, entry.dataset, seed
            run_id = recipe.run_id(seed) if recipe else ""
            record = self.records.get(run_id)
            record = replace(record, row=entry.row) if record else None
            if change:
                yield Slot(*where, "outdated", reason=change)
            elif record and record.status == "done":
                yield Slot(*where, "done", record)
            elif run_id in self.running:
                yield Slot(*where, "running", reason="still running")
            elif record:
                yield Slot(*where, "failed", record, record.error)
            elif skipped:
                yield Slot(*where, "skipped", reason=skipped)
            elif recipe is None:
                yield self.while_tuning(entry, seed)
            elif run_id in self.damaged:
                yield Slot(*where, "missing", reason="its record is damaged")
            elif old := self.earlier(history, seed):
                reason = self.consistency.change(entry.row, old) or "its settings have changed"
                yield Slot(*where, "outdated", reason=reason)
            else:
                yield Slot(*where, "missing", reason="not run yet")

    def earlier(self, history: list[Expected], seed: int) -> Recipe | None:
        """The recipe of an older record of this seed."""
        recipes = (
            entry.recipe for entry in reversed(history) if entry.recipe and not entry.trials and seed in entry.seeds
        )
        return next((recipe for recipe in recipes if recipe.run_id(seed) in self.records), None)

    def while_tuning(self, entry: Expected, seed: int) -> Slot:
        where, candidates = (entry.row, entry.dataset, seed), entry.candidates()
        ended = [record for recipe in candidates if (record := self.trials.get(recipe.run_id(TRIAL_SEED)))]
        reason = f"{len(ended)} of {len(candidates)} tuning trials have run"
        if any(folder.run_key(recipe, TRIAL_SEED, trial=True) in self.running for recipe in candidates):
            return Slot(*where, "running", reason=reason)
        if len(ended) == len(candidates):
            record = replace(ended[0], row=entry.row, seed=seed)
            return Slot(*where, "failed", record, f"every tuning trial failed: {record.error}")
        return Slot(*where, "missing", reason=reason)


def _cell(row: Row, dataset: str) -> tuple[str, str, str]:
    return row.protocol, row.label, dataset


def _with_one_title_per_row(slots: list[Slot]) -> Iterator[Slot]:
    """A title may follow a setting that differs between datasets. The row then shows each: "CIGAv1/CIGAv2"."""
    titles = defaultdict(set)
    for slot in slots:
        titles[slot.row.protocol, slot.row.label].add(slot.row.title)
    for slot in slots:
        row = replace(slot.row, title="/".join(sorted(titles[slot.row.protocol, slot.row.label])))
        record = replace(slot.record, row=row) if slot.record else None
        yield Slot(row, slot.dataset, slot.seed, slot.state, record, slot.reason)


def _order(slot: Slot) -> tuple:
    overrides = [(name, (0, v) if isinstance(v, int | float) else (1, str(v))) for name, v in slot.row.overrides]
    return slot.row.protocol, slot.row.method, overrides, slot.dataset, slot.seed


def _files(root: Path) -> list[Path]:
    # Hidden files are other programs' companions, such as the "._NAME" that macOS adds to an archive.
    found = ((where, name) for where, _, names in os.walk(root) for name in names if name.endswith(".json"))
    return [Path(where, name) for where, name in sorted(found) if not name.startswith(".")]


def _running(out: Path) -> set[str]:
    """The runs whose lock a live command holds."""
    paths = list((out / folder.LOCKS).glob("*.lock"))
    if not paths:
        return set()
    from ..datasets.locks import try_lock

    held = set()
    for path in paths:
        with suppress(OSError):  # Someone else's folder, or a read-only one, can still be read.
            if lock := try_lock(path):
                lock.release()
            else:
                held.add(path.stem)
    return held
