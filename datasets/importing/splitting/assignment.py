"""Which split and environment each row of a source gets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.dataset import ALL_SPLITS, SPLITS
from ...errors import GraphshiftError
from ..input_data import InputData
from ..text import MISSING, word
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


def assign(
    source: InputData,
    labels: np.ndarray,
    shift: Shift | None,
    split: str | None,
    share: np.ndarray,
    id_share: float,
    seed: int,
) -> Assignment:
    """Assign the rows whose label isn't LEFT_OUT. The source's `left_out` and `notes` gain what a user should know."""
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
    if column is not None:
        cells = source.column(column)
        parts = np.array([LEFT_OUT if part is None else part for part in read_split(column, cells)])
        leave_out(parts == LEFT_OUT, lambda row: f"not marked train, val or test: '{cells[row]}'")
        if id_share and parts.max() >= len(SPLITS):
            raise GraphshiftError(f"The column '{column}' already marks in-distribution rows. Leave out --id-fraction.")
    if shift and shift.column:
        values = [word(cell) for cell in source.column(shift.column)]
        keys = ordering.sort_keys(shift.column, values)
        leave_out(np.array([each in MISSING for each in values]), lambda _: f"no value in the column '{shift.column}'")
        if keys:
            stray = np.array([each not in keys for each in values])
            leave_out(stray, lambda row: f"no number or date in the column '{shift.column}': '{values[row]}'")
        envs = np.zeros(len(kept), np.int64)
        envs[kept] = ordering.rank([values[row] for row in np.flatnonzero(kept)], keys)
        if column is None:
            order = "numbers or dates, so the lowest" if keys else "names, so the largest groups"
            source.notes.append(f"The column '{shift.column}' is read as {order} train.")
    else:
        envs = _environments(source, shift, kept)

    # The whole split is made here, or only the validation set that a given split lacks.
    how = f"{shift} split" if column is None else f"split from the column '{column}'"
    if column is None or 1 not in parts[kept]:
        made = kept & (parts == 0)
        share = share if column is None else share[:2] / share[:2].sum()
        parts[made] = _make(source, shift, envs, labels, made, share, seed)
        if column is not None:
            source.notes.append(f"No row is marked val, so {share[1]:.0%} of train became val, by {shift or 'random'}.")
        # Only groups from a column can share a molecule. Its rows stay in the earliest split that has it.
        earliest = _earliest(source.identities, parts, made)
        leave_out(made & (parts != earliest), lambda row: f"also in {SPLITS[earliest[row]]}, in another group")
    if id_share:
        train = kept & (parts == 0)
        parts[train] = _with_id_splits(source.identities[train], labels[train], id_share, seed)
    shared = kept & (parts != _earliest(source.identities, parts, kept))
    if shared.any():
        places = source.name_places([source.places[row] for row in np.flatnonzero(shared)])
        source.notes.append(f"Your split repeats rows of an earlier split, which can flatter scores: {places}.")
    return Assignment(np.where(kept, parts, LEFT_OUT), envs, how)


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
        return shifts.largest_first(shifts.number(envs[rows].tolist()), share)
    return shifts.in_order(envs[rows], share)
