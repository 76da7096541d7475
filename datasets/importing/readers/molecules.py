"""A table's rows as molecular graphs."""

from collections.abc import Iterator
from pathlib import Path

from rdkit import Chem, rdBase
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from rich.console import Console
from rich.progress import track

from ...core.molecules import FEATURES, GRAPH_OF, InvalidMolecule, MoleculeGraph, pack_graphs
from ...errors import GraphshiftError
from ..input_data import InputData
from ..splitting.shifts import number
from ..text import NO_VALUE, normalised, word
from .smiles import BadRowError, identity, parse
from .table import InputRow, InputTable, find_column


def featurised(
    table: InputTable, featuriser: str, faults: dict[int, str], progress: bool = False
) -> Iterator[tuple[InputRow, Chem.Mol, MoleculeGraph]]:
    """Each row that holds a usable molecule. The others go into `faults`, by line."""
    console = Console(stderr=True)
    shown = progress and console.is_terminal
    for row in track(table.rows, "Reading molecules", console=console, transient=True) if shown else table.rows:
        try:
            if row.fault:
                raise BadRowError(row.fault)
            molecule = parse(row.cells[table.smiles])
            graph = GRAPH_OF[featuriser](molecule)
        except (BadRowError, InvalidMolecule) as error:
            faults[row.line] = str(error)
        else:
            yield row, molecule, graph


def molecule_source(path: Path, table: InputTable, scaffolds: bool, progress: bool) -> InputData:
    rows, graphs, identities = [], [], []
    faults: dict[int, str] = {}
    # By molecule, so that two spellings share a scaffold even where RDKit would write theirs differently.
    scaffold_of: dict[str, str] = {}
    for row, molecule, graph in featurised(table, "ogb", faults, progress):
        rows.append(row)
        graphs.append(graph)
        identities.append(key := identity(molecule))
        if scaffolds and key not in scaffold_of:
            scaffold_of[key] = _scaffold(molecule, key)
    if not rows:
        line, reason = next(iter(faults.items()))
        raise GraphshiftError(
            f"No row of {path} has a usable molecule in the column '{table.header[table.smiles]}' (line {line}: "
            f"{reason}). If they are in another column, name it with --smiles."
        )
    columns = [list(cells) for cells in zip(*(row.cells for row in rows), strict=True)]
    return InputData(
        path.name,
        "line",
        [row.line for row in rows],
        pack_graphs(graphs, "ogb"),
        FEATURES["ogb"],
        number(identities),
        table.header,
        columns,
        smiles=columns[table.smiles],
        scaffolds=number(scaffold_of[key] for key in identities) if scaffolds else None,
        left_out=faults,
        notes=[f"{table.titles} row(s) above the header were taken for a title."] if table.titles else [],
    )


def _scaffold(molecule: Chem.Mol, whole: str) -> str:
    try:
        with rdBase.BlockLogs():
            return MurckoScaffoldSmiles(mol=molecule, includeChirality=True)
    except (RuntimeError, ValueError):
        # RDKit can't always write what is left of a stereo double bond. Such a molecule is a group of its own.
        return whole


def measurements(source: InputData, label: str) -> list[str]:
    """The label column. ChEMBL keeps a value's ">" and its unit in other columns, so those are consulted too."""
    cells, headings = source.column(label), [normalised(heading) for heading in source.header]
    if headings[find_column(source.header, label)] != "standardvalue":
        return cells
    measured = [word(cell) not in NO_VALUE for cell in cells]
    if "standardunits" in headings:
        units = {unit for unit, has in zip(source.column("standard units"), measured, strict=True) if has and unit}
        if len(units) > 1:
            raise GraphshiftError(
                f"'{label}' mixes units ({', '.join(sorted(units))}), so no one threshold fits. Keep the rows of one "
                "unit, or use the column 'pChEMBL Value'."
            )
    if "standardrelation" not in headings:
        return cells
    relations = (relation.strip("'") for relation in source.column("standard relation"))
    return [
        relation[0] + "=" * relation.endswith("=") + cell if has and relation.startswith(("<", ">")) else cell
        for relation, cell, has in zip(relations, cells, measured, strict=True)
    ]
