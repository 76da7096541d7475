"""A stand-in for DrugOOD's Ki task: Landrum and Riniker's ChEMBL 32 Ki records, curated by DrugOOD's rules."""

from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from rdkit import Chem
from rdkit.Chem.Scaffolds.MurckoScaffold import GetScaffoldForMol

from ..core.dataset import Dataset
from ..core.molecules import InvalidMolecule, drugood_graph
from ..sources import raw_files
from ..sources.context import BuildContext
from .drugood import Compound, from_rows, parse

_COLUMNS = ["assay_chembl_id", "compound_chembl_id", "canonical_smiles", "pchembl_value"]
ASSAY_SIZES = (50, 3000)
SHUFFLE_SEED = 12345


def build(context: BuildContext) -> Dataset:
    table = merge_molecules(read_records(context.files))
    mols = [_valid(smiles) for smiles in context.track(table.index, "checking molecules")]
    table = table[[mol is not None for mol in mols]]
    labels = (table["value"] >= threshold(table["value"].tolist())).astype(int).tolist()
    shift = context.name.rpartition("-")[2]
    domains = ranked_domains(shift, [mol for mol in mols if mol is not None], table["assay"].tolist())
    domain_of = {member: number for number, members in enumerate(domains) for member in members}
    rows = [Compound(smiles, labels[at], domain_of[at]) for at, smiles in enumerate(table.index)]
    splits = split_domains(domains)
    parts = ([rows[at] for at in splits[name]] for name in ("train", "ood_val", "ood_test", "iid_val", "iid_test"))
    return from_rows(context, context.files[0].parent, *parts)


def read_records(paths: Iterable[Path]) -> pd.DataFrame:
    """The distinct, complete records of the assays whose size DrugOOD admits."""
    tables = []
    for path in paths:
        with raw_files.reading(path):
            # Through text, since the last digit of read_csv's own numbers depends on the pandas release.
            tables.append(pd.read_csv(path, usecols=_COLUMNS, dtype=str).astype({"pchembl_value": float}))
    records = pd.concat(tables, ignore_index=True).drop_duplicates()
    return records[records.groupby("assay_chembl_id").transform("size").between(*ASSAY_SIZES)].dropna()


def merge_molecules(records: pd.DataFrame) -> pd.DataFrame:
    """One row per SMILES, with its mean value and its first assay. fmean's exact sum is alike on every machine."""
    by_smiles = records.groupby("canonical_smiles", sort=False)
    return by_smiles.agg(assay=("assay_chembl_id", "first"), value=("pchembl_value", fmean))


def threshold(values: Sequence[float]) -> float:
    """The pChEMBL value from which a molecule is active."""
    median = sorted(values)[len(values) // 2]
    return median if 4 <= median <= 6 else 5.0


def ranked_domains(shift: str, mols: Sequence[Chem.Mol], assays: Sequence[Hashable]) -> list[list[int]]:
    """The molecules' positions by domain, from the largest assay, scaffold or molecule down. Ties keep their order."""
    members: dict[Hashable, list[int]] = {}
    weights: dict[Hashable, int] = {}
    for position, (mol, key) in enumerate(zip(mols, assays, strict=True)):
        if shift == "assay":
            weight = weights.get(key, 0) + 1
        elif shift == "scaffold":
            scaffold = GetScaffoldForMol(mol)
            key, weight = Chem.MolToSmiles(scaffold, isomericSmiles=False), scaffold.GetNumAtoms()
        else:
            key = weight = mol.GetNumAtoms()
        members.setdefault(key, []).append(position)
        weights[key] = weight
    return [members[key] for key in sorted(members, key=lambda key: -weights[key])]


def split_domains(domains: Sequence[Sequence[int]]) -> dict[str, list[int]]:
    """DrugOOD's five splits: whole domains go 60/20/20 to a pool, ood_val and ood_test. The pool's are cut alike."""
    splits: dict[str, list[int]] = {name: [] for name in ("train", "iid_val", "iid_test", "ood_val", "ood_test")}
    pool_end, val_end = _cuts(sum(map(len, domains)))
    # RandomState's stream is frozen, unlike a Generator's.
    random, handed_out = np.random.RandomState(SHUFFLE_SEED), 0
    for members in domains:
        if handed_out < pool_end:
            pieces = np.split(random.permutation(members), _cuts(len(members)))
            for name, piece in zip(("train", "iid_val", "iid_test"), pieces, strict=True):
                splits[name] += piece.tolist()
        else:
            splits["ood_val" if handed_out < val_end else "ood_test"] += members
        handed_out += len(members)
    return splits


def _cuts(count: int) -> tuple[int, int]:
    first = count * 3 // 5
    return first, first + count // 5


def _valid(smiles: str) -> Chem.Mol | None:
    if (mol := parse(smiles)) is not None:
        try:
            drugood_graph(mol)
        except InvalidMolecule:
            return None
    return mol
