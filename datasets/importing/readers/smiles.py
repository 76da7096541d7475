"""Users' SMILES strings as molecules."""

import re
from functools import cache
from typing import Any

from rdkit import Chem, rdBase

from .. import limits

_ATOM = re.compile(r"\[[^\]]+\]|Br|Cl|[BCNOPSFIbcnops]")


class BadRowError(ValueError):
    """One row can't be used, for the reason given. The other rows go on."""


def parse(smiles: str) -> Chem.Mol:
    """The molecule, with RDKit's order of atoms and its hydrogens implicit."""
    if not smiles:
        raise BadRowError("no SMILES")
    if len(smiles) > limits.SMILES_LENGTH:
        raise BadRowError(f"SMILES over the limit of {limits.SMILES_LENGTH:,} characters")
    with rdBase.BlockLogs():
        # RDKit skips foreign characters at either end of a string, so it would take "CCÖ" for ethane.
        bare = Chem.MolFromSmiles(smiles, _parameters(sanitise=False)) if smiles.isascii() else None
        if bare is None or not bare.GetNumAtoms():
            raise BadRowError("bad SMILES: not SMILES syntax")
        # Counted before sanitising, whose search for rings is the slow part on a huge molecule.
        if bare.GetNumHeavyAtoms() > limits.ATOMS:
            raise BadRowError(f"molecule over the limit of {limits.ATOMS:,} atoms")
        molecule = Chem.MolFromSmiles(smiles, _parameters(sanitise=True))
        if molecule is None:
            problems = Chem.DetectChemistryProblems(bare)
            cause = " ".join(problems[0].Message().split()) if problems else "RDKit can't sanitise it"
            raise BadRowError(f"bad SMILES: {cause}")
    return molecule


def is_smiles(text: str) -> bool:
    try:
        parse(text)
    except BadRowError:
        return False
    return True


def looks_like_smiles(text: str) -> bool:
    """Whether the text is two or more atoms among SMILES's other signs, valid or not. "N" may well mean "no"."""
    rest, atoms = _ATOM.subn("", text.partition(" |")[0][: limits.SMILES_LENGTH])
    return atoms > 1 and not rest.strip("0123456789%()=#$:/\\.*<>-")


def identity(molecule: Chem.Mol) -> str:
    """The same text for every way of writing one molecule. This clears the molecule's atom-map numbers."""
    text = Chem.MolToSmiles(molecule)
    if ":" not in text:
        return text
    for atom in molecule.GetAtoms():
        atom.SetAtomMapNum(0)
    return Chem.MolToSmiles(molecule)


@cache
def _parameters(sanitise: bool) -> Chem.SmilesParserParams:
    parameters: Any = Chem.SmilesParserParams()
    # By default whatever follows a space is taken as a name, which would read "CC O" as ethane.
    parameters.parseName = False
    parameters.sanitize = parameters.removeHs = sanitise
    return parameters
