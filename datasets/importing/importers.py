"""The two ways in: a file, or a list of graphs."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as changed
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..cache.locations import expanded
from ..errors import GraphshiftError, check_names
from . import limits
from .building import Imported, build, folder_for, save
from .formats import holds_graphs, read_graphs, read_table
from .input_data import InputData
from .labels.qualifiers import measurements
from .labels.targets import TASKS, LabelOptions, TaskName, read_targets
from .molecules.source import molecule_source
from .numbers import Decimal
from .readers.graph_objects import as_list, own_label
from .readers.graphs import graph_source, label_columns, scalars
from .readers.table import find_column
from .splitting.assignment import Assignment, assign
from .splitting.shifts import Shift, id_share, shares
from .text import cell_text, normalised

_LABEL_NAMES = ("label", "labels", "glabel", "y")


class ImportedDataWarning(UserWarning):
    """The imported dataset may not be what was meant. Its summary says the same."""


class RowsLeftOutWarning(ImportedDataWarning):
    """Some rows are not in the imported dataset."""


def import_file(
    file: str | Path,
    *,
    name: str,
    label: str | Sequence[str] | None = None,
    task: TaskName = "classification",
    shift: str | None = None,
    smiles: str | None = None,
    sheet: str | None = None,
    threshold: float | None = None,
    positive: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    qualifier: str | Sequence[str] = (),
    decimal: Decimal | None = None,
    rationale: str | None = None,
    split: str | None = None,
    fractions: Sequence[float] = (80, 10, 10),
    id_fraction: float | None = None,
    seed: int = 0,
    replace: bool = False,
    cache: str | Path | None = None,
    progress: bool = False,
) -> Imported:
    """Store a table, an SD file, a workbook, a TU folder or a `dgl.save_graphs` file as the dataset `name`.

    `label` is one column or several. `shift` is "scaffold", "size", "column:NAME" or "random". A split column that the
    file has is respected, unless `split` names another or is "none". `threshold` cuts a measurement into two classes,
    `positive` names the positive class, and `ignore` classes to leave out. `id_fraction` of train is held out at random
    for each of id_val and id_test. `replace` allows other data under this name to be discarded.
    """
    path, labels, qualifiers = expanded(file), _texts(label), _texts(qualifier)
    options = _label_options(task, threshold, positive, ignore, decimal)
    request = _Request.checked(name, cache, shift, split, fractions, id_fraction, seed, replace)
    if qualifiers and not options.measured:
        raise GraphshiftError("--qualifier is for measurements, so it needs --task regression or --threshold.")
    if qualifiers and len(qualifiers) != max(1, len(labels)) and qualifiers != ["none"]:
        raise GraphshiftError(
            "Give --qualifier once for each label, in their order. It is 'none' for one without signs."
        )
    if holds_graphs(path):
        if sheet is not None or qualifiers:
            raise GraphshiftError(f"--sheet and --qualifier are for tables of molecules, and {path} holds graphs.")
        graphs, columns = read_graphs(path)
        labels = _label_names(list(columns), labels)
        cells = {key: each for label in labels for key, each in _labels_of(label, columns[label], graphs).items()}
        source = graph_source(path.resolve().name if path.is_dir() else path.name, graphs, columns, rationale)
        return request.store(source, cells, changed(options, decimal="point"))
    if rationale is not None:
        raise GraphshiftError(f"--rationale names a field of graphs' edges, and {path} holds molecules.")
    wanted = labels + ([request.shift.column] if request.shift and request.shift.column else [])
    table = read_table(path, smiles, sheet, wanted)
    labels = _label_names(table.header, labels)
    if table.header[table.smiles] in labels:
        column = table.header[table.smiles]
        raise GraphshiftError(f"'{column}' is the column of molecules. Give --label the column to predict.")
    wanted += [each for each in (split, *qualifiers) if each and each.lower() != "none"]
    source = molecule_source(table, [*labels, *wanted], request.shift == Shift("scaffold"), progress)
    qualifiers *= len(labels) // max(1, len(qualifiers))
    values = measurements(source, labels, qualifiers) if options.measured else map(source.column, labels)
    return request.store(
        source, dict(zip(labels, values, strict=True)), changed(options, decimal=decimal or table.decimal)
    )


def import_graphs(
    graphs: Iterable[Any],
    labels: Iterable[Any] | None = None,
    *,
    name: str,
    task: TaskName = "classification",
    shift: str | None = None,
    columns: Mapping[str, Iterable[Any]] | None = None,
    threshold: float | None = None,
    positive: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    rationale: str | None = None,
    split: str | None = None,
    fractions: Sequence[float] = (80, 10, 10),
    id_fraction: float | None = None,
    seed: int = 0,
    replace: bool = False,
    cache: str | Path | None = None,
) -> Imported:
    """Store graphs of DGL, PyTorch Geometric or NetworkX as the dataset `name`.

    `labels` has a value or a row of values for each graph, or maps endpoints' names to values. By default each graph's
    own `y` or `label` is used. `columns` holds further values, one per graph: a "split", or the groups for
    `shift="column:NAME"`. The other arguments are those of `import_file`.
    """
    options = _label_options(task, threshold, positive, ignore, "point")
    request = _Request.checked(name, cache, shift, split, fractions, id_fraction, seed, replace)
    listed = as_list(graphs)
    given = {key: _one_each(key, values, len(listed)) for key, values in ({} if columns is None else columns).items()}
    if labels is None:
        labels = [own_label(graph) for graph in listed]
        if listed and all(each is None for each in labels):
            raise GraphshiftError("The graphs carry no 'y' or 'label'. Give their labels as the second argument.")
    if isinstance(labels, Mapping | pd.DataFrame):
        cells = {str(key): list(map(cell_text, _one_each(key, each, len(listed)))) for key, each in labels.items()}
    else:
        cells = _labels_of("label", labels, listed)
    # The title is part of each run id, so graphs of every library share the one that the first release gave.
    return request.store(graph_source("a list of DGLGraphs", listed, given, rationale), cells, options)


def _texts(given: Any) -> list[str]:
    return [] if given is None else [str(given)] if isinstance(given, str | int | float) else list(map(str, given))


def _label_options(
    task: TaskName, threshold: float | None, positive: Any, ignore: Any, decimal: Decimal | None
) -> LabelOptions:
    check_names("task", [str(task)], TASKS)
    check_names("decimal mark", _texts(decimal), ("point", "comma"))
    if threshold is not None and not math.isfinite(threshold):
        raise GraphshiftError(f"--threshold must be a finite number, not {threshold}.")
    if task == "regression" and (threshold is not None or _texts(positive)):
        raise GraphshiftError("--threshold and --positive make classes, so they don't go with --task regression.")
    return LabelOptions(task, threshold, _texts(positive), _texts(ignore), decimal)


def _label_names(header: list[str], labels: list[str]) -> list[str]:
    if not header:
        raise GraphshiftError(
            'The input has no labels. Save it with dgl.save_graphs(FILE, graphs, {"label": labels}), or give a TU '
            "folder its NAME_graph_labels.txt. If its nodes have the labels, pass --nodes."
        )
    if labels:
        return list(dict.fromkeys(header[find_column(header, label)] for label in labels))
    found = header if len(header) == 1 else [name for name in header if normalised(name) in _LABEL_NAMES]
    if len(found) != 1:
        raise GraphshiftError(f"Name the column to predict with --label. There are: {', '.join(filter(None, header))}.")
    return found


def _labels_of(name: str, labels: Iterable[Any], graphs: Sequence[Any]) -> dict[str, list[str]]:
    columns = label_columns(name, labels)
    return {key: list(map(cell_text, _one_each(name, each, len(graphs)))) for key, each in columns.items()}


def _one_each(name: str, column: Iterable[Any], count: int) -> list[Any]:
    values = scalars(column)
    if len(values) != count:
        has = f"{len(values):,} values" if values else "another shape"
        raise GraphshiftError(f"'{name}' must hold one value for each of the {count:,} graphs, but it has {has}.")
    return values


@dataclass(frozen=True)
class _Request:
    """How to split and store the data. It is checked before any input is read."""

    folder: Path
    shift: Shift | None
    split: str | None
    share: np.ndarray
    id_share: float
    seed: int
    replace: bool

    @classmethod
    def checked(
        cls,
        name: str,
        cache: str | Path | None,
        shift: str | None,
        split: str | None,
        fractions: Sequence[float],
        id_fraction: float | None,
        seed: int,
        replace: bool,
    ) -> "_Request":
        parsed = None if shift is None else Shift.parse(shift)
        return cls(folder_for(name, cache), parsed, split, shares(fractions), id_share(id_fraction), seed, replace)

    def store(self, source: InputData, cells: Mapping[str, Sequence[str]], options: LabelOptions) -> Imported:
        if not 0 < len(cells) <= limits.ENDPOINTS:
            raise GraphshiftError(f"There are {len(cells):,} endpoints, and there must be 1 to {limits.ENDPOINTS:,}.")
        targets = read_targets(source, cells, options)

        def assigned(rows: InputData, ties: int | None) -> Assignment:
            return assign(rows, targets.strata, self.shift, self.split, self.share, self.id_share, self.seed, ties)

        dataset, source = build(self.folder.name, source, targets, assigned)
        imported = save(dataset, source, targets, self.folder, self.replace)
        for note in source.notes:
            if note.startswith("Warning: "):
                warnings.warn(note.removeprefix("Warning: "), ImportedDataWarning, stacklevel=3)
        if imported.left_out:
            places = source.name_places(list(imported.left_out))
            message = f"{len(imported.left_out):,} row(s) were left out: {places}. The result's `left_out` says why."
            warnings.warn(message, RowsLeftOutWarning, stacklevel=3)
        return imported
