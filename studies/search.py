"""A search over a method's settings: each change alone on short runs, then those that helped together on long ones."""

from dataclasses import dataclass
from typing import Any

from attempts import Attempt, Log, Probe, attempt, label

Settings = dict[str, Any]
SEEDS = (1, 2)
# A change goes on to the long runs if its mean gain is at least this many points.
GAIN = 0.5


@dataclass(frozen=True)
class Search:
    study: str
    method: str
    start: Settings
    changes: list[Settings]
    short: dict[str, int]
    """The most epochs of a run, by dataset."""
    long: dict[str, int]

    def runs(self, change: Settings, epochs: dict[str, int]) -> list[Attempt]:
        settings = self.start | change
        return [attempt(name, self.method, seed, settings, epochs=epochs[name]) for name in epochs for seed in SEEDS]

    def combined(self, log: Log) -> Settings:
        """The changes that helped. Of two values for one setting, the better is taken."""

        def gain(change: Settings) -> float:
            return log.mean(self.runs(change, self.short)) - log.mean(self.runs({}, self.short))

        helped = [change for change in sorted(self.changes, key=gain) if gain(change) >= GAIN]
        return {name: value for change in helped for name, value in change.items()}

    def chosen(self, log: Log) -> Settings:
        """The start, or else the combined changes if their long runs scored higher."""
        return self.start | max([{}, self.combined(log)], key=lambda change: log.mean(self.runs(change, self.long)))

    def compare(self, log: Log, changes: list[Settings], epochs: dict[str, int], workers: int, probe: Probe) -> str:
        rows = {label(change): self.runs(change, epochs) for change in [{}, *changes]}
        log.complete((each for tried in rows.values() for each in tried), workers, probe)
        return log.table(rows)

    def complete(self, log: Log, workers: int, probe: Probe) -> str:
        alone = self.compare(log, self.changes, self.short, workers, probe)
        together = self.compare(log, [self.combined(log)], self.long, workers, probe)
        return f"{alone}\n\n{together}\n\nChosen: {label(self.chosen(log))}"
