"""Which split and environment each row of a source gets."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ...core.dataset import ALL_SPLITS, SPLITS
from ...errors import GraphshiftError
from ..input_data import InputData
from ..text import MISSING, values_in, word
from . import ordering, shifts
from .given_split import find_split_column, read_split
from .shifts import Shift

LEFT_OUT = -1


@dataclass(frozen=True)
class Assignment:
    """One entry per row of the source."""

    parts: np.ndarray
    """A position in ALL_SPLITS, or LEFT_OUT."""
    envs: np.ndarray | None
    how: str
    has_ties: bool
    """Whether the order of groups of equal size had a say."""


def assign(
    source: InputData,
    labels: np.ndarray,
    shift: Shift | None,
    split: str | None,
    share: np.ndarray,
    id_share: float,
    seed: int,
    ties: int | None = None,
) -> Assignment:
    """Assign the rows whose label isn't LEFT_OUT. The source's `left_out` and `notes` gain what a user should know.

    `ties` is a seed for the order of groups of equal size, which is otherwise that of the file.
    """
    kept = labels != LEFT_OUT

    def leave_out(rows: np.ndarray, reason: Callable[[int], str]) -> None:
        source.left_out.update({source.places[row]: reason(row) for row in np.flatnonzero(rows & kept).tolist()})
        kept[rows] = False

    column = _split_column(source, split)
    if column is None and shift is None:
        kinds = "scaffold, size" if source.smiles else "size"
        raise GraphshiftError(f"There is no split column, so choose a shift: --shift {kinds}, column:NAME or random.")
    parts = np.zeros(len(labels), np.int64)
    envs: np.ndarray | None
    keys: Mapping[str, float] = {}
    if column is not None:
        cells = source.column(column)
        parts = np.array([LEFT_OUT if part is None else part for part in read_split(column, cells)])
        leave_out(parts == LEFT_OUT, lambda row: f"not marked train, val or test: '{cells[row]}'")
        if id_share and parts.max() >= len(SPLITS):
            raise GraphshiftError(f"The column '{column}' already marks in-distribution rows. Leave out --id-fraction.")
    if shift and shift.column:
        values = [word("; ".join(values_in(cell))) for cell in source.column(shift.column)]
        keys = ordering.sort_keys(shift.column, values)
        leave_out(np.array([each in MISSING for each in values]), lambda _: f"no value in the column '{shift.column}'")
        if keys:
            stray = np.array([each not in keys for each in values])
            leave_out(stray, lambda row: f"no number or date in the column '{shift.column}': '{values[row]}'")
        envs = np.zeros(len(kept), np.int64)
        envs[kept] = ordering.rank([values[row] for row in np.flatnonzero(kept)], keys, ties)
        if column is None:
            order = "numbers or dates, so the lowest" if keys else "names, so the largest groups"
            source.notes.append(f"The column '{shift.column}' is read as {order} train.")
    else:
        envs = _environments(source, shift, kept)

    # The whole split is made here, or only the validation set that a given split lacks.
    how = f"{shift} split" if column is None else f"split from the column '{column}'"
    if column is not None and shift is not None and split is None:
        source.notes.append(
            f"Warning: the column '{column}' made the split, and --shift {shift} did not. Pass --split none to split "
            f"by the shift, or --split {shlex.quote(column)} to keep this split without a warning."
        )
    by_size = shift is not None and (shift.kind == "scaffold" or (shift.kind == "column" and not keys))
    if makes := column is None or 1 not in parts[kept]:
        made = kept & (parts == 0)
        share = share if column is None else share[:2] / share[:2].sum()
        parts[made] = _make(source, shift, envs, labels, made, share, seed, ties)
        if column is not None:
            source.notes.append(f"No row is marked val, so {share[1]:.0%} of train became val, by {shift or 'random'}.")
        # Only groups from a column can share a molecule. Its rows stay in the earliest split that has it.
        earliest = _earliest(source.identities, parts, made)
        leave_out(made & (parts != earliest), lambda row: f"also in {SPLITS[earliest[row]]}, in another group")
    if makes and keys and shift and shift.column:
        source.notes.append(_cut_offs(source.column(shift.column), envs, np.where(made & kept, parts, LEFT_OUT)))
    if id_share:
        train = kept & (parts == 0)
        parts[train] = _with_id_splits(source.identities[train], labels[train], id_share, seed)
    shared = kept & (parts != _earliest(source.identities, parts, kept))
    if shared.any():
        places = source.name_places([source.places[row] for row in np.flatnonzero(shared)])
        source.notes.append(f"Your split repeats rows of an earlier split, which can flatter scores: {places}.")
    return Assignment(np.where(kept, parts, LEFT_OUT), envs, how, makes and by_size)


def _cut_offs(cells: list[str], envs: np.ndarray | None, parts: np.ndarray) -> str:
    """Each split's first and last number or day, as the file writes them."""
    assert envs is not None
    spans = []
    for part, name in enumerate(SPLITS):
        if len(rows := np.flatnonzero(parts == part)):
            ends = dict.fromkeys(
                ordering.without_time(cells[rows[pick(envs[rows])]]) for pick in (np.argmin, np.argmax)
            )
            spans.append(f"{name} {' to '.join(ends)}")
    return f"Cut-offs: {'; '.join(spans)}."


def _with_id_splits(identities: np.ndarray, labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The training rows, split at random into train, id_val and id_test."""
    drawn = shifts.at_random(identities, labels, np.array([1 - 2 * share, share, share]), seed)
    if len(np.unique(drawn)) < 3:
        raise GraphshiftError(f"Train has only {len(labels):,} row(s), which is too few for --id-fraction.")
    return np.array([ALL_SPLITS.index(part) for part in ("train", "id_val", "id_test")])[drawn]


def _split_column(source: InputData, split: str | None) -> str | None:
    if split is None:
        return find_split_column(dict(zip(source.header, source.columns, strict=True)))
    return None if split.lower() == "none" else split


def _earliest(identities: np.ndarray, parts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each row, the first split that has its molecule among `rows`."""
    first = np.full(len(parts), len(ALL_SPLITS))
    np.minimum.at(first, identities[rows], parts[rows])
    return first[identities]


def _environments(source: InputData, shift: Shift | None, kept: np.ndarray) -> np.ndarray | None:
    """Group numbers from 0, for the kept rows."""
    if shift is None or shift.kind == "random":
        return None
    envs = np.zeros(len(kept), np.int64)
    if shift.kind == "size":
        envs[kept] = np.unique(np.diff(source.packed.node_ptr)[kept], return_inverse=True)[1]
    elif source.scaffolds is not None:
        envs[kept] = shifts.number(source.scaffolds[kept].tolist())
    else:
        raise GraphshiftError("Only molecules have scaffolds. For graphs choose --shift size, column:NAME or random.")
    return envs


def _make(
    source: InputData,
    shift: Shift | None,
    envs: np.ndarray | None,
    labels: np.ndarray,
    rows: np.ndarray,
    share: np.ndarray,
    seed: int,
    ties: int | None,
) -> np.ndarray:
    if shift is None or envs is None:
        return shifts.at_random(source.identities[rows], labels[rows], share, seed)
    count = len(np.unique(envs[rows]))
    if count < len(share):
        raise GraphshiftError(
            f"--shift {shift} forms only {count} group(s) of rows, and each of {len(share)} splits needs its own. "
            "Choose another shift, or mark the rows yourself in a column named 'split'."
        )
    if shift.kind == "scaffold":
        groups = shifts.number(envs[rows].tolist())
        return shifts.largest_first(groups if ties is None else shifts.shuffled(groups, ties), share)
    return shifts.in_order(envs[rows], share)
