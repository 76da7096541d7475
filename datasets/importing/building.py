"""From rows and their splits to a stored dataset, with an account of what became of every row."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tabulate import tabulate

from ..cache import store
from ..cache.locations import Locations
from ..cache.locks import locked
from ..cache.manifest import verify
from ..core.dataset import ALL_SPLITS, SPLITS, Dataset, Metric
from ..core.split import Split
from ..errors import GraphshiftError, writing
from ..registry import check_name, imported_names
from .input_data import InputData
from .splitting.assignment import LEFT_OUT, Assignment

REPORT = "import.txt"


@dataclass(frozen=True, eq=False)
class Imported:
    """A dataset that is now in the cache."""

    dataset: Dataset
    left_out: dict[int, str]
    """Why each unused row is unused, by its line in the file (from 1) or its position among the graphs (from 0)."""
    summary: str
    """The account that `data import` prints."""


def folder_for(name: str, cache: str | Path | None) -> Path:
    check_name(name, "Choose another --name.")
    for other in imported_names(cache):
        if other != name and other.lower() == name.lower():
            raise GraphshiftError(f"'{name}' differs only in letter case from '{other}'. Choose another --name.")
    return Locations.resolve(cache=cache).imported / name


def build(
    name: str, source: InputData, labels: np.ndarray, class_names: tuple[str, ...], assignment: Assignment
) -> Dataset:
    by_split = {split: labels[rows] for split, rows in _rows_of(assignment).items()}
    source.notes.extend(check_classes(by_split, class_names, f"The {assignment.how}", _advice(source, assignment)))
    _note_repeats(source, labels, assignment.parts != LEFT_OUT)
    splits = {
        split: Split(
            source.packed.take(rows),
            labels[rows],
            None if assignment.envs is None else assignment.envs[rows],
            None if source.smiles is None else [source.smiles[row] for row in rows],
        )
        for split, rows in _rows_of(assignment).items()
    }
    return Dataset(
        name=name,
        train=splits["train"],
        val=splits["val"],
        test=splits["test"],
        id_val=splits.get("id_val"),
        id_test=splits.get("id_test"),
        features=source.features,
        class_names=class_names,
        metric=metric_for(class_names),
        provenance="imported",
        source=f"{source.title}, {assignment.how}",
        fingerprint=store.fingerprint(*map(splits.get, ALL_SPLITS)),
        featuriser=None if source.smiles is None else "ogb",
    )


def metric_for(class_names: tuple[str, ...]) -> Metric:
    return "roc_auc" if len(class_names) == 2 else "accuracy"


def _rows_of(assignment: Assignment) -> dict[str, np.ndarray]:
    """Each split's rows. An in-distribution split without any is left out."""
    rows_of = {split: np.flatnonzero(assignment.parts == part) for part, split in enumerate(ALL_SPLITS)}
    return {split: rows for split, rows in rows_of.items() if len(rows) or split in SPLITS}


def _advice(source: InputData, assignment: Assignment) -> str:
    advice = "Try another --shift, larger --fractions for val and test, another --threshold, or more rows."
    if "column '" in assignment.how:
        advice = "Mend that column, or pass --split none with a --shift."
    if source.left_out:
        place, reason = min(source.left_out.items())
        advice += f" {len(source.left_out):,} row(s) were left out, the first at {source.unit} {place}: {reason}."
    return advice


def check_classes(
    by_split: dict[str, np.ndarray], class_names: tuple[str, ...], culprit: str, advice: str
) -> list[str]:
    """Refuse labels that can't be trained on or scored. The result has a note for each lesser gap."""
    notes = []
    for split, labels in by_split.items():
        present = np.unique(labels).tolist()
        absent = [name for label, name in enumerate(class_names) if label not in present]
        if not present:
            raise GraphshiftError(f"{culprit} leaves {split} empty. {advice}")
        if len(present) == 1:
            raise GraphshiftError(
                f"{culprit} leaves {split} with one class: its {len(labels):,} row(s) are all "
                f"'{class_names[present[0]]}', so a score there would mean nothing. {advice}"
            )
        if absent and split == "train":
            raise GraphshiftError(f"{culprit} leaves train without the class '{absent[0]}'. {advice}")
        if absent:
            notes.append(f"No row of {split} has the class {' or '.join(map(repr, absent))}.")
    return notes


def _note_repeats(source: InputData, labels: np.ndarray, kept: np.ndarray) -> None:
    rows_of = defaultdict(list)
    for row in np.flatnonzero(kept).tolist():
        rows_of[source.identities[row]].append(row)
    repeated = [rows for rows in rows_of.values() if len(rows) > 1]
    thing = "molecule" if source.smiles else "graph"
    if repeated:
        source.notes.append(f"{len(repeated):,} {thing}(s) stand in more than one row. Each such row is kept.")
    conflicts = [rows for rows in repeated if len(set(labels[rows])) > 1]
    if conflicts:
        places = "; ".join(source.name_places([source.places[row] for row in rows]) for rows in conflicts[:5])
        source.notes.append(f"{len(conflicts):,} of them have conflicting labels, such as {places}.")


def save(dataset: Dataset, source: InputData, folder: Path, replace: bool) -> Imported:
    """Store the dataset. Other data under its name stays unless `replace` is set."""
    left_out = dict(sorted(source.left_out.items()))
    summary = _summary(dataset, source, left_out, folder / REPORT)
    every = "".join(f"{source.unit} {place}: {reason}\n" for place, reason in left_out.items())
    with locked(folder.with_name(folder.name.lower()), progress=False), writing(folder):
        if folder.exists() and not replace and not _holds(folder, dataset):
            raise GraphshiftError(
                f"A different dataset is already imported as '{dataset.name}'. Choose another --name, or pass "
                "--replace to discard it."
            )
        store.write(dataset, folder)
        (folder / REPORT).write_text(f"{summary}\n\n{every}", encoding="utf-8", errors="backslashreplace")
    return Imported(store.read(folder), left_out, summary)


def _holds(folder: Path, dataset: Dataset) -> bool:
    try:
        stored = verify(folder)
    except GraphshiftError as error:
        raise GraphshiftError(f"{error} Choose another --name, or pass --replace to discard it.") from None
    return (stored.fingerprint, stored.class_names) == (dataset.fingerprint, dataset.class_names)


def _summary(dataset: Dataset, source: InputData, left_out: dict[int, str], report: Path) -> str:
    shown = dataset.class_names if dataset.num_classes <= 10 else ()
    rows = [
        [name, len(split), "none" if split.envs is None else len(split.envs.unique())]
        + [int((split.labels == label).sum()) for label in range(len(shown))]
        for name, split in dataset.splits.items()
    ]
    used = sum(map(len, dataset.splits.values()))
    metric = f"ROC-AUC, with '{dataset.class_names[1]}' as the positive class"
    lines = [
        f"Imported {dataset.name} ({dataset.source}): {used:,} of {used + len(left_out):,} rows.",
        tabulate(rows, ["split", "graphs", "environments", *(f"class {name}" for name in shown)], intfmt=","),
        f"Metric: {metric if dataset.metric == 'roc_auc' else f'accuracy over {dataset.num_classes} classes'}.",
        f"Fingerprint: {dataset.fingerprint}",
        *source.notes,
    ]
    if left_out:
        by_kind = defaultdict(list)
        for place, reason in left_out.items():
            by_kind[reason.partition(":")[0]].append(place)
        lines.append(f"Left out {len(left_out):,} row(s). {report} gives each one's reason.")
        lines += [f"  {len(at):,} x {kind}: {source.name_places(at, 20)}" for kind, at in by_kind.items()]
    return "\n".join(lines)
