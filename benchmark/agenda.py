"""The runs of a grid that are still to train, in order, and the records of those that have ended."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from . import folder, results
from .estimates import Estimator, Size
from .models import damage
from .planning import Cell
from .records import TRIAL_SEED, Recipe, Record, now


@dataclass(eq=False)
class Work:
    """One seed of a cell, or one of its trials."""

    cell: Cell
    seed: int
    is_trial: bool = False
    candidate: int | None = 0
    """Which of the cell's recipes it uses. None until the cell's trials have ended."""
    deaths: int = 0

    @property
    def recipe(self) -> Recipe:
        return self.cell.recipes[self.candidate or 0]

    @cached_property
    def key(self) -> str:
        assert self.candidate is not None
        return folder.run_key(self.recipe, self.seed, self.is_trial)

    @property
    def size(self) -> Size:
        assert self.cell.built
        return self.cell.built.size

    def __str__(self) -> str:
        which = f"trial {self.candidate}" if self.is_trial else f"seed {self.seed}"
        return f"{self.cell.expected.row.label} on {self.cell.expected.dataset}, {which}"


class Agenda:
    """Trials come first, then every cell's first seed, so that a part of the grid already fills the table."""

    def __init__(self, cells: Sequence[Cell], out: Path, shard: tuple[int, int], save_models: bool) -> None:
        self.out, self.save_models, self.started = out, save_models, now()
        self.damaged: set[Path] = set()
        self.records = results.read_records(out)
        self.trials = {key: each for key, each in results.read_records(out, True).items() if self._stands(each, True)}
        self.estimator = Estimator()
        sizes = {cell.expected.dataset: cell.built.size for cell in cells if cell.built}
        for record in (*self.records.values(), *self.trials.values()):
            if record.status == "done" and record.recipe.data.name in sizes:
                self.estimator.learn(record.recipe, sizes[record.recipe.data.name], record.seconds)
        grid = sorted(_share(cells, *shard), key=lambda work: (not work.is_trial, work.seed))
        self.total = len(grid)
        self.waiting = [work for work in grid if not (self.choose(work) and self._ended_before(work))]

    def choose(self, work: Work) -> bool:
        """Whether the work knows its recipe, which a tuned seed does once the trials have a winner."""
        if work.candidate is None:
            work.candidate = results.winner(work.cell.recipes, self.trials)
        return work.candidate is not None

    def hopeless(self, work: Work) -> bool:
        """Whether every trial of its cell has failed."""
        return not self.choose(work) and all(each.run_id(TRIAL_SEED) in self.trials for each in work.cell.recipes)

    def ended_meanwhile(self, work: Work) -> Record | None:
        """What another command, or another row with the same recipe, has made of it."""
        for failed in (False, True):
            path = self.out / folder.record_path(work.recipe, work.seed, work.is_trial, failed)
            record = results.read(path, Record, quiet=True)
            if record and not failed and not work.is_trial:
                self.records[work.key] = record
            if record and self._stands(record, work.is_trial) and (failed or not self.lacks_model(work)):
                return record
        return None

    def lacks_model(self, work: Work) -> bool:
        if not self.save_models or work.is_trial:
            return False
        path = self.out / folder.model_path(work.recipe, work.seed)
        if not path.exists():
            return True
        if (fault := damage(path)) and path not in self.damaged:
            self.damaged.add(path)
            results.log.warning("%s Its run trains again.", fault)
        return fault is not None

    def note(self, work: Work, record: Record) -> None:
        if work.is_trial:
            self.trials[work.recipe.run_id(work.seed)] = record
        if record.status == "done":
            self.estimator.learn(work.recipe, work.size, record.seconds)

    def seconds(self, work: Work) -> float:
        return self.estimator.seconds(work.recipe, work.size)

    def _ended_before(self, work: Work) -> bool:
        record = (self.trials if work.is_trial else self.records).get(work.recipe.run_id(work.seed))
        return record is not None and (work.is_trial or (record.status == "done" and not self.lacks_model(work)))

    def _stands(self, record: Record, trial: bool) -> bool:
        """Earlier commands' failures are tried again, except a diverged trial, which is normal in a search."""
        return record.status == "done" or (trial and record.diverged) or record.finished >= self.started


def _share(cells: Sequence[Cell], index: int, count: int) -> Iterator[Work]:
    """One shard's work. Turns go by the request alone, so that shards agree whatever each has done or can load."""
    rows = {label: place for place, label in enumerate(dict.fromkeys(cell.expected.row.label for cell in cells))}
    turns, turn = {}, 0
    # Dealing row by row spreads the slow methods over the shards. A tuned cell's seeds stay with its trials.
    for cell in sorted(cells, key=lambda cell: rows[cell.expected.row.label]):
        turns[cell] = turn
        turn += 1 if cell.tuned else len(cell.expected.seeds)
    seen = set()
    for cell in cells:
        if cell.built is None:
            continue
        if not cell.tuned:
            for turn, seed in enumerate(cell.expected.seeds, turns[cell]):
                work = Work(cell, seed)
                if work.key not in seen and turn % count == index - 1:
                    yield work
                seen.add(work.key)
        elif turns[cell] % count == index - 1:
            yield from (Work(cell, TRIAL_SEED, True, trial) for trial in range(len(cell.recipes)))
            yield from (Work(cell, seed, candidate=None) for seed in cell.expected.seeds)
