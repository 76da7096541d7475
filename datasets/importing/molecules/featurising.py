"""A table's rows as graphs, on all cores. Worker processes import this module, so it must not import torch."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed
from rdkit import Chem, rdBase
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from rich.console import Console
from rich.progress import track

from ...core.molecules import InvalidMolecule, MoleculeGraph
from ..readers.smiles import BadRowError, from_molblock, parse
from ..readers.table import InputRow, InputTable
from .canonical import canonical, in_given_order

_ROWS_PER_TASK = 250
_ROWS_PER_WORKER = 1_000
"""Fewer are read in less time than a process takes to start."""
T = TypeVar("T")


class Molecule(NamedTuple):
    smiles: str
    """As given, without the fields that RDKit can't read."""
    identity: str
    """The canonical SMILES."""
    graph: MoleculeGraph
    atoms: np.ndarray | None
    """For each node, its atom's number in `smiles`. None if the nodes are in that order."""
    scaffold: str | None
    note: str
    """What the graph lacks of the input."""


class Options(NamedTuple):
    featuriser: str
    given_order: bool = False
    scaffolds: bool = False


def featurised(table: InputTable, options: Options, progress: bool) -> Iterator[tuple[InputRow, Molecule | str]]:
    """Each row, with its molecule or the reason why it has none. Only a few rows are in memory at a time."""
    console, rows = Console(stderr=True), _in_parallel(table, options)
    if progress and console.is_terminal:
        yield from track(rows, "Reading molecules", total=table.count, console=console, transient=True)
    else:
        yield from rows


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while chunk := list(islice(rest, size)):
        yield chunk


def _in_parallel(table: InputTable, options: Options) -> Iterator[tuple[InputRow, Molecule | str]]:
    workers = max(1, min(cpu_count(), table.count // _ROWS_PER_WORKER))
    with Parallel(workers, batch_size=1) as parallel:
        # In waves, since joblib would run ahead of a slow consumer and keep every result.
        for wave in chunks(chunks(table.rows(), _ROWS_PER_TASK), 2 * workers):
            tasks = ([row._replace(cells=[row.cells[table.smiles]]) for row in rows] for rows in wave)
            for rows, results in zip(wave, parallel(delayed(_read_all)(task, options) for task in tasks), strict=True):
                yield from zip(rows, results, strict=True)


def _read_all(rows: list[InputRow], options: Options) -> list[Molecule | str]:
    results: list[Molecule | str] = []
    for row in rows:
        try:
            results.append(row.fault or _read(row, options))
        except (BadRowError, InvalidMolecule) as error:
            results.append(str(error))
    return results


def _read(row: InputRow, options: Options) -> Molecule:
    given = row.cells[0] if row.molblock is None else from_molblock(row.molblock)
    molecule, smiles = parse(given)
    form = canonical(molecule, options.featuriser)
    graph, atoms = (in_given_order(form, molecule), None) if options.given_order else (form.graph, form.atoms)
    scaffold = _scaffold(molecule, form.smiles) if options.scaffolds else None
    return Molecule(smiles, form.smiles, graph, atoms, scaffold, _lost(given, smiles, molecule))


def _lost(given: str, smiles: str, molecule: Chem.Mol) -> str:
    if "|" not in given:
        return ""
    groups: Any = molecule.GetStereoGroups()
    lost = {
        "CXSMILES fields that RDKit can't read": given != smiles,
        "atropisomerism": any("ATROP" in bond.GetStereo().name for bond in molecule.GetBonds()),
        "relative or mixed stereochemistry": any(
            group.GetGroupType() != Chem.StereoGroupType.STEREO_ABSOLUTE for group in groups
        ),
    }
    return f"read without its {' and '.join(what for what, so in lost.items() if so)}" if any(lost.values()) else ""


def _scaffold(molecule: Chem.Mol, whole: str) -> str:
    for index in range(molecule.GetNumAtoms()):
        molecule.GetAtomWithIdx(index).SetAtomMapNum(0)
    try:
        with rdBase.BlockLogs():
            return MurckoScaffoldSmiles(mol=molecule, includeChirality=True)
    except (RuntimeError, ValueError):
        # RDKit can't always write what is left of a stereo double bond. Such a molecule is a group of its own.
        return whole
