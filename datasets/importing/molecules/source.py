"""The molecules of a table, with the columns that an import may use."""

from collections import defaultdict
from collections.abc import Sequence

from ...core.molecules import FEATURES, pack_graphs
from ...errors import GraphshiftError
from ..input_data import InputData
from ..labels.qualifiers import SIGNS, is_unit_heading
from ..readers.table import InputTable, find_column
from ..splitting.given_split import training_marks
from ..splitting.shifts import number
from ..text import normalised
from .featurising import Molecule, Options, featurised


def molecule_source(table: InputTable, wanted: Sequence[str], scaffolds: bool, progress: bool) -> InputData:
    kept = _useful_columns(table, wanted)
    columns: list[list[str]] = [[] for _ in kept]
    molecules: dict[int, Molecule] = {}
    faults, noted = {}, defaultdict(list)
    # By molecule, so that two spellings share a scaffold even where RDKit would write theirs differently.
    scaffold_of: dict[str, str | None] = {}
    for row, molecule in featurised(table, Options("ogb", given_order=True, scaffolds=scaffolds), progress):
        if isinstance(molecule, str):
            faults[row.place] = molecule
            continue
        molecules[row.place] = molecule
        scaffold_of.setdefault(molecule.identity, molecule.scaffold)
        for column, position in zip(columns, kept, strict=True):
            column.append(row.cells[position])
        if molecule.note:
            noted[molecule.note].append(row.place)
    if not molecules:
        place, reason = next(iter(faults.items()))
        raise GraphshiftError(
            f"No row of {table.title} has a usable molecule in the column '{table.header[table.smiles]}' ({table.unit} "
            f"{place}: {reason}). If they are in another column, name it with --smiles."
        )
    source = InputData(
        table.title,
        table.unit,
        list(molecules),
        pack_graphs([each.graph for each in molecules.values()], "ogb"),
        FEATURES["ogb"],
        number(each.identity for each in molecules.values()),
        [table.header[position] for position in kept],
        columns,
        smiles=[each.smiles for each in molecules.values()],
        scaffolds=number(scaffold_of[each.identity] for each in molecules.values()) if scaffolds else None,
        left_out=faults,
        notes=list(table.notes),
    )
    source.notes.extend(f"{len(at):,} x a molecule {note}: {source.name_places(at)}." for note, at in noted.items())
    return source


def _useful_columns(table: InputTable, wanted: Sequence[str]) -> list[int]:
    """The named columns, and those that may hold a split, units, or signs such as ">"."""
    kept = {find_column(table.header, name) for name in wanted}
    kept |= {at for at, name in enumerate(table.header) if normalised(name) == "split" or is_unit_heading(name)}
    for row in table.rows():
        kept.update(training_marks(row.cells))
        if not SIGNS.keys().isdisjoint(row.cells):
            kept.update(at for at, cell in enumerate(row.cells) if cell in SIGNS)
    return sorted(kept)
