"""Tables that come through pandas: an .xlsx workbook, a DataFrame, and a list of molecules."""

import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd
from rdkit import Chem

from ...errors import GraphshiftError, unknown_name
from .. import limits
from ..text import cell_text, word
from .layout import HEAD_ROWS, Layout, find_layout, smiles_column
from .smiles import is_smiles
from .table import InputRow, InputTable

_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]')
"""The parts of a number format in which a percent sign doesn't scale the value."""


class _Percentage(float):
    """A workbook stores 0.2 where it shows 20%."""

    def __str__(self) -> str:
        return f"{100 * self:.15g}%"


def is_workbook(path: Path) -> bool:
    return limits.first_bytes(path, 4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_workbook(path: Path, smiles: str | None, wanted: Sequence[str], sheet: str | None) -> InputTable:
    try:
        with ZipFile(path) as archive:
            limits.refuse_bytes(path, sum(each.file_size for each in archive.infolist()), limits.WORKBOOK_BYTES)
        # openpyxl warns of the styles and drawings that it skips.
        with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, engine="openpyxl") as book:
            # The whole rectangle is filled in, and its declared size is forgotten on the first reading.
            cells = {each.title: (each.max_row or 0) * (each.max_column or 0) for each in book.book.worksheets}
            name, layout = _choose_sheet(path, book, list(cells), smiles, wanted, sheet)
            if cells[name] > limits.WORKBOOK_CELLS:
                raise GraphshiftError(
                    f"The sheet '{name}' of {path} spans {cells[name]:,} cells, which is over the limit of "
                    f"{limits.WORKBOOK_CELLS:,}. Save it as CSV."
                )
            frame = _sheet(book, name)
    except (GraphshiftError, ImportError):
        raise
    except Exception as error:  # A damaged workbook can fail in the zip, XML or spreadsheet code.
        raise GraphshiftError(
            f"{path} is not an .xlsx workbook, or is damaged or encrypted ({error}). Save the sheet as CSV or .xlsx, "
            "or unpack the archive."
        ) from None
    layout.require_header(str(path), wanted)
    header = layout.header + [""] * (frame.shape[1] - len(layout.header))
    rows = [row for row in _rows(frame, 1) if row.place > layout.place and any(row.cells)]
    limits.refuse_rows(path, len(rows), "rows")
    if not rows:
        raise GraphshiftError(f"{path} has a header, in row {layout.place}, but no rows under it.")
    # Numbers that are stored as numbers are written with a point here, whatever the spreadsheet shows.
    pointed = any(isinstance(value, float) and value == value for value in frame.to_numpy().flat)
    notes = (*layout.notes, *[f"The sheet '{name}' was read."] * (len(cells) > 1))
    position = smiles_column(layout, smiles)
    return InputTable(path.name, "row", header, position, len(rows), rows.__iter__, notes, "point" if pointed else None)


def _sheet(book: pd.ExcelFile, name: str, rows: int | None = None) -> pd.DataFrame:
    """Read cell by cell, since pandas drops the number formats."""
    sheet = book.book[name]
    sheet.reset_dimensions()  # Some programs declare too small a size.
    table = []
    for row in islice(sheet.rows, rows):
        values = [_value(cell) for cell in row]
        while values and values[-1] in (None, ""):
            values.pop()
        table.append(values)
    return pd.DataFrame(table, dtype=object)


def _value(cell: Any) -> Any:
    if cell.data_type == "e":
        return float("nan")
    if cell.value is None or cell.data_type != "n":
        return cell.value
    if "%" in cell.number_format and "%" in _LITERAL.sub("", cell.number_format):
        return _Percentage(cell.value)
    return int(cell.value) if int(cell.value) == cell.value else cell.value


def _choose_sheet(
    path: Path, book: pd.ExcelFile, names: list[str], smiles: str | None, wanted: Sequence[str], sheet: str | None
) -> tuple[str, Layout]:
    chosen = [name for name in names if sheet is None or word(name) == word(sheet)]
    if sheet is not None and not chosen:
        raise unknown_name("sheet", sheet, names)
    layouts = {}
    for name in chosen:
        head = [row for row in _rows(_sheet(book, name, 2 * HEAD_ROWS), 1) if any(row.cells)]
        if layout := find_layout(head[:HEAD_ROWS], smiles, wanted):
            layouts[name] = layout
    if not layouts:
        raise GraphshiftError(
            f"{path} has no column named '{smiles or 'smiles'}', and no SMILES at the top of: {', '.join(chosen)}."
        )
    filled = [name for name, layout in layouts.items() if any(layout.molecules)] or list(layouts)
    named = [name for name in filled if layouts[name].merit[1]] or filled
    if len(named) > 1:
        raise GraphshiftError(f"Several sheets of {path} hold molecules: {', '.join(named)}. Name one with --sheet.")
    return named[0], layouts[named[0]]


def read_frame(molecules: pd.DataFrame | Sequence[Any], smiles: str | None) -> InputTable:
    """A DataFrame, or a list of SMILES or RDKit molecules. Every row counts, also an empty one."""
    frame = molecules if isinstance(molecules, pd.DataFrame) else pd.DataFrame({smiles or "smiles": list(molecules)})
    limits.refuse_rows("The input", len(frame), "rows")
    if frame.empty:
        raise GraphshiftError("The input has no rows.")
    header, head = list(map(cell_text, frame.columns)), list(islice(_rows(frame, 0), HEAD_ROWS))
    counts = [sum(map(is_smiles, set(column))) for column in zip(*(row.cells for row in head), strict=True)]
    position = smiles_column(Layout(0, header, counts, head, 0, ()), smiles)
    return InputTable("a DataFrame", "row", header, position, len(frame), lambda: _rows(frame, 0))


def _rows(frame: pd.DataFrame, start: int) -> Iterator[InputRow]:
    for place, values in enumerate(frame.itertuples(index=False, name=None), start):
        yield InputRow(place, [_cell(value) for value in values])


def _cell(value: Any) -> str:
    if isinstance(value, Chem.Mol):
        return Chem.MolToSmiles(value)
    return "" if pd.isna(value) is True else cell_text(value)
