"""RDKit molecules as graphs, with OGB's features or DrugOOD's."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from rdkit import Chem

from ..errors import GraphshiftError
from .dataset import Features
from .packed import Packed, both_ways, pack

FEATURES = {
    "ogb": Features(9, 3, node_categories=(119, 5, 12, 12, 10, 6, 6, 2, 2), edge_categories=(5, 6, 2)),
    "drugood": Features(39, 10),
}

_ELEMENTS = ("B", "C", "N", "O", "F", "Si", "P", "S", "Cl", "As", "Se", "Br", "Te", "I", "At")
_HYBRIDISATIONS = tuple(Chem.HybridizationType.names[name] for name in ("SP", "SP2", "SP3", "SP3D", "SP3D2"))
_BOND_TYPES = tuple(Chem.BondType.names[name] for name in ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC"))
_STEREO = tuple(Chem.BondStereo.names[f"STEREO{name}"] for name in ("NONE", "ANY", "Z", "E"))
_MAX_DEGREE = 5


class InvalidMolecule(GraphshiftError):
    """A molecule that the featuriser has no features for."""


class MoleculeGraph(NamedTuple):
    """Node i is RDKit's atom i. Bond b is the arcs 2b (begin to end) and 2b + 1 (back)."""

    x: np.ndarray
    src: np.ndarray
    dst: np.ndarray
    edge_feat: np.ndarray


def ogb_graph(mol: Chem.Mol) -> MoleculeGraph:
    """OGB's 9 atom and 3 bond categories."""
    ogb = _ogb_features()
    try:
        return _graph(mol, ogb.atom_to_feature_vector, ogb.bond_to_feature_vector, FEATURES["ogb"], np.uint8)
    except ValueError as error:
        raise InvalidMolecule(f"OGB has no category for part of the molecule ({error})") from None


def drugood_graph(mol: Chem.Mol) -> MoleculeGraph:
    """DrugOOD's 39 atom and 10 bond values."""
    if not mol.GetNumBonds():
        raise InvalidMolecule("DrugOOD's features need a molecule with a bond")
    return _graph(mol, _drugood_atom, _drugood_bond, FEATURES["drugood"], np.float32)


GRAPH_OF = {"ogb": ogb_graph, "drugood": drugood_graph}


def elements(x: np.ndarray, featuriser: str) -> np.ndarray:
    """Each node's element, as the features tell it. They give one name to all that they have no category for."""
    if featuriser == "drugood":
        return np.array([*_ELEMENTS, "a rare element"])[x[:, : len(_ELEMENTS) + 1].argmax(1)]
    return _symbols()[x[:, 0]]


@cache
def _symbols() -> np.ndarray:
    return np.array([*map(Chem.GetPeriodicTable().GetElementSymbol, range(1, 119)), "*"])


def pack_graphs(graphs: Sequence[MoleculeGraph], featuriser: str) -> Packed:
    """Graphs that this featuriser made, in order."""
    # An empty graph gives each array its type and width, also when there are no others.
    blank = MoleculeGraph(*(array[:0] for array in GRAPH_OF[featuriser](Chem.MolFromSmiles("CC"))))
    x, src, dst, edge_feat = map(np.concatenate, zip(blank, *graphs, strict=True))
    return pack(x, src, dst, [len(graph.x) for graph in graphs], [len(graph.src) for graph in graphs], edge_feat)


def _graph(
    mol: Chem.Mol, of_atom: Callable[[Any], list], of_bond: Callable[[Any], list], features: Features, dtype: type
) -> MoleculeGraph:
    # By index, since RDKit's own iterators are several times slower.
    atoms = map(mol.GetAtomWithIdx, range(mol.GetNumAtoms()))
    bonds = [mol.GetBondWithIdx(index) for index in range(mol.GetNumBonds())]
    x: np.ndarray = np.array([of_atom(atom) for atom in atoms], dtype).reshape(-1, features.node_dim)
    edge_feat: np.ndarray = np.array([of_bond(bond) for bond in bonds], dtype).reshape(-1, features.edge_dim)
    ends = np.array([(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds], np.int32).reshape(-1, 2)
    src, dst = both_ways(ends).T
    return MoleculeGraph(x, src, dst, edge_feat.repeat(2, axis=0))


def _drugood_atom(atom: Chem.Atom) -> list[float]:
    if atom.GetDegree() > _MAX_DEGREE:
        raise InvalidMolecule(f"DrugOOD's features allow an atom {_MAX_DEGREE} bonds, not {atom.GetDegree()}")
    chiral = bool(atom.HasProp("_ChiralityPossible"))
    return [
        *_one_hot(atom.GetSymbol(), _ELEMENTS, other=True),
        *_one_hot(atom.GetDegree(), range(_MAX_DEGREE + 1)),
        atom.GetFormalCharge(),
        atom.GetNumRadicalElectrons(),
        *_one_hot(atom.GetHybridization(), _HYBRIDISATIONS, other=True),
        atom.GetIsAromatic(),
        *_one_hot(atom.GetNumImplicitHs(), range(5)),
        chiral,
        *_one_hot(atom.GetProp("_CIPCode") if chiral and atom.HasProp("_CIPCode") else None, ("R", "S")),
    ]


def _drugood_bond(bond: Chem.Bond) -> list[float]:
    kind, stereo = bond.GetBondType(), bond.GetStereo()
    if kind not in _BOND_TYPES or stereo not in _STEREO:
        raise InvalidMolecule(f"DrugOOD's features don't cover a {kind} bond with {stereo}")
    return [*_one_hot(kind, _BOND_TYPES), bond.GetIsConjugated(), bond.IsInRing(), *_one_hot(stereo, _STEREO)]


@cache
def _one_hot(value: object, choices: Sequence[object], other: bool = False) -> tuple[float, ...]:
    hot = tuple(float(value == choice) for choice in choices)
    return (*hot, 1.0 - sum(hot)) if other else hot


@cache
def _ogb_features() -> Any:
    """OGB's featuriser. If `outdated` can be imported, importing ogb starts a thread that asks PyPI for updates."""
    outdated = sys.modules.get("outdated")
    sys.modules["outdated"] = None  # type: ignore[assignment]
    try:
        from ogb.utils import features
    finally:
        del sys.modules["outdated"]
        if outdated is not None:
            sys.modules["outdated"] = outdated
    return features
