"""The two ways in: a file, or a list of DGLGraphs."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..cache.locations import expanded
from ..core.dgl_import import dgl
from ..errors import GraphshiftError, unknown_name
from . import limits
from .building import Imported, build, folder_for, save
from .input_data import InputData
from .labels import NUMBERED_CLASSES, read_labels
from .numbers import Decimal
from .readers.dgl_graphs import graph_source, is_graph_file, load_graph_file, scalars
from .readers.molecules import measurements, molecule_source
from .readers.table import find_column, read_table
from .splitting.assignment import LEFT_OUT, assign
from .splitting.shifts import Shift, id_share, shares
from .text import normalised

_LABEL_NAMES = ("label", "labels", "glabel", "y")


class RowsLeftOutWarning(UserWarning):
    """Some rows are not in the imported dataset."""


def import_file(
    file: str | Path,
    *,
    name: str,
    label: str | None = None,
    shift: str | None = None,
    smiles: str | None = None,
    threshold: float | None = None,
    positive: str | Sequence[str] = (),
    decimal: Decimal | None = None,
    split: str | None = None,
    fractions: Sequence[float] = (80, 10, 10),
    id_fraction: float | None = None,
    seed: int = 0,
    replace: bool = False,
    cache: str | Path | None = None,
    progress: bool = False,
) -> Imported:
    """Store a table of molecules, or a `dgl.save_graphs` file, as the dataset `name`.

    `shift` is "scaffold", "size", "column:NAME" or "random". A split column that the file has is respected, unless
    `split` names another or is "none". `threshold` cuts a measured label into two classes, and `positive` names the
    positive class. `id_fraction` of train is held out at random for each of id_val and id_test. `replace` allows other
    data under this name to be discarded.
    """
    path = expanded(file)
    request = _Request.checked(name, cache, shift, threshold, positive, split, fractions, id_fraction, seed, replace)
    if decimal not in (None, "point", "comma"):
        raise unknown_name("decimal mark", str(decimal), ("point", "comma"))
    if is_graph_file(path):
        graphs, columns = load_graph_file(path)
        label = _label_name(list(columns), label)
        _require_one_each(label, columns[label], len(graphs))
        source = graph_source(path.name, graphs, columns)
        return request.store(source, source.column(label), "point")
    wanted = [each for each in (label, request.shift and request.shift.column) if each]
    table = read_table(path, smiles, wanted)
    label = _label_name(table.header, label)
    # A mistyped column is reported now, and not after every molecule has been read.
    for each in [*wanted, split] if split and split.lower() != "none" else wanted:
        find_column(table.header, each)
    if find_column(table.header, label) == table.smiles:
        raise GraphshiftError(f"'{label}' is the column of molecules. Give --label the column to predict.")
    source = molecule_source(path, table, request.shift == Shift("scaffold"), progress)
    return request.store(source, source.column(label) if threshold is None else measurements(source, label), decimal)


def import_graphs(
    graphs: Iterable[Any],
    labels: Iterable[Any],
    *,
    name: str,
    shift: str | None = None,
    columns: Mapping[str, Iterable[Any]] | None = None,
    threshold: float | None = None,
    positive: str | Sequence[str] = (),
    split: str | None = None,
    fractions: Sequence[float] = (80, 10, 10),
    id_fraction: float | None = None,
    seed: int = 0,
    replace: bool = False,
    cache: str | Path | None = None,
) -> Imported:
    """Store DGLGraphs, with their features in ndata["feat"] and edata["feat"], as the dataset `name`.

    `columns` holds further values, one per graph: a "split", or the groups for `shift="column:NAME"`. The other
    arguments are those of `import_file`.
    """
    request = _Request.checked(name, cache, shift, threshold, positive, split, fractions, id_fraction, seed, replace)
    graphs = dgl.unbatch(graphs) if isinstance(graphs, dgl.DGLGraph) else list(graphs)
    given = {key: _require_one_each(key, values, len(graphs)) for key, values in (columns or {}).items()}
    cells = ["" if value is None else str(value) for value in _require_one_each("labels", labels, len(graphs))]
    return request.store(graph_source("a list of DGLGraphs", graphs, given), cells, "point")


def _label_name(header: list[str], label: str | None) -> str:
    if not header:
        raise GraphshiftError('The file has no labels. Save it with dgl.save_graphs(FILE, graphs, {"label": labels}).')
    if label is not None:
        return header[find_column(header, label)]
    found = header if len(header) == 1 else [name for name in header if normalised(name) in _LABEL_NAMES]
    if len(found) != 1:
        raise GraphshiftError(f"Name the column to predict with --label. There are: {', '.join(filter(None, header))}.")
    return found[0]


def _require_one_each(name: str, column: Iterable[Any], count: int) -> list[Any]:
    values = scalars(column)
    if len(values) != count:
        has = f"{len(values):,} values" if values else "another shape (for one-hot labels, take the argmax)"
        raise GraphshiftError(f"'{name}' must hold one value for each of the {count:,} graphs, but it has {has}.")
    return values


@dataclass(frozen=True)
class _Request:
    """The choices that both kinds of input share, checked before any input is read."""

    folder: Path
    shift: Shift | None
    threshold: float | None
    positive: Sequence[str]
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
        threshold: float | None,
        positive: str | Sequence[str],
        split: str | None,
        fractions: Sequence[float],
        id_fraction: float | None,
        seed: int,
        replace: bool,
    ) -> "_Request":
        if threshold is not None and not math.isfinite(threshold):
            raise GraphshiftError(f"--threshold must be a finite number, not {threshold}.")
        classes = [positive] if isinstance(positive, str | int) else positive
        parsed = None if shift is None else Shift.parse(shift)
        folder = folder_for(name, cache)
        sizes = shares(fractions), id_share(id_fraction)
        return cls(folder, parsed, threshold, list(map(str, classes)), split, *sizes, seed, replace)

    def store(self, source: InputData, cells: Sequence[str], decimal: Decimal | None) -> Imported:
        span = NUMBERED_CLASSES if source.smiles else limits.CLASSES
        by_place = dict(zip(source.places, cells, strict=True))
        read = read_labels(by_place, source.unit, self.threshold, self.positive, decimal, span)
        source.left_out.update(read.faults)
        labels = np.array([read.classes.get(place, LEFT_OUT) for place in source.places])
        assigned = assign(source, labels, self.shift, self.split, self.share, self.id_share, self.seed)
        dataset = build(self.folder.name, source, labels, read.class_names, assigned)
        imported = save(dataset, source, self.folder, self.replace)
        if imported.left_out:
            places = source.name_places(list(imported.left_out))
            message = f"{len(imported.left_out):,} row(s) were left out: {places}. The result's `left_out` says why."
            warnings.warn(message, RowsLeftOutWarning, stacklevel=3)
        return imported
