"""Choosing the reader for a file, by its content. Both `data import` and `predict` read through here."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.dataset import Features
from ..errors import GraphshiftError
from .readers.delimited import read_delimited
from .readers.dgl_file import is_graph_file, load_graph_file
from .readers.frames import is_workbook, read_workbook
from .readers.sd_file import is_sd_file, read_sd_file
from .readers.table import InputTable
from .readers.tu_folder import read_tu_folder


def holds_graphs(path: Path) -> bool:
    return path.is_dir() or is_graph_file(path)


def read_graphs(path: Path, features: Features | None = None) -> tuple[list[Any], dict[str, Any]]:
    """The graphs, and the columns beside them. `features` are those of a model that they must fit."""
    return read_tu_folder(path, features) if path.is_dir() else load_graph_file(path)


def read_table(path: Path, smiles: str | None, sheet: str | None, wanted: Sequence[str] = ()) -> InputTable:
    """`smiles` names the column of molecules, and `wanted` other columns that the header has."""
    if is_workbook(path):
        return read_workbook(path, smiles, wanted, sheet)
    if sheet is not None:
        raise GraphshiftError(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
    return read_sd_file(path, smiles) if is_sd_file(path) else read_delimited(path, smiles, wanted)
