"""A method's phases, as the checks question them."""

from collections.abc import Callable, Iterator
from typing import Any

from ...methods import Phase
from .findings import Finding

LAST_EPOCH = 399
"""No built-in protocol trains for longer, so any warm-up must be over by then."""
EARLY_EPOCHS = 5


def each_changed(phases: Any, change: Callable[[Phase], Phase]) -> Any:
    """What isn't a list of phases passes as it is, for the trainer to refuse."""
    if not isinstance(phases, list | tuple) or not all(isinstance(phase, Phase) for phase in phases):
        return phases
    return [change(phase) for phase in phases]


def nearest_epoch(phase: Phase, epoch: int) -> int | None:
    """The first epoch from this one on in which the phase takes part, or else its last."""
    return next(filter(phase.when, (*range(epoch, LAST_EPOCH + 1), *reversed(range(epoch)))), None)


def starts(phases: list[Phase]) -> Iterator[Finding]:
    for number, phase in enumerate(phases, 1):
        first = nearest_epoch(phase, 0)
        if first is None:
            yield Finding("gradients", "fault", f"Phase {number} takes part in no epoch up to {LAST_EPOCH}.")
        elif first > EARLY_EPOCHS:
            yield Finding("gradients", "note", f"Phase {number} starts in epoch {first}. Shorter runs won't feel it.")
