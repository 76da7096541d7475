import numpy as np
import pytest
from rdkit import Chem

from graphshift.datasets.core import molecules
from graphshift.datasets.core.molecules import (
    FEATURES,
    GRAPH_OF,
    InvalidMolecule,
    drugood_graph,
    ogb_graph,
    pack_graphs,
)


def hot(row):
    return {int(at): float(row[at]) for at in np.flatnonzero(row)}


def ones(*positions):
    return dict.fromkeys(positions, 1.0)


@pytest.mark.parametrize("smiles", ["C", "[Na+].[Cl-]", "C[C@H](N)C(=O)O", "F/C=C/c1ccncc1", "[CH3]"])
def test_ogb_graph_equals_ogbs_own(smiles):
    graph = ogb_graph(Chem.MolFromSmiles(smiles))
    # By now ogb is imported, with its update check off.
    from ogb import version
    from ogb.utils import smiles2graph

    expected = smiles2graph(smiles)
    assert version.check_outdated is None
    assert np.array_equal(graph.x, expected["node_feat"])
    assert np.array_equal([graph.src, graph.dst], expected["edge_index"])
    assert np.array_equal(graph.edge_feat, expected["edge_feat"])


def test_category_counts_are_ogbs():
    ogb = molecules._ogb_features()
    assert FEATURES["ogb"].node_categories == tuple(ogb.get_atom_feature_dims())
    assert FEATURES["ogb"].edge_categories == tuple(ogb.get_bond_feature_dims())


def test_drugood_atom_features():
    x = drugood_graph(Chem.MolFromSmiles("C[C@H](N)C(=O)[O-].[Na+].c1ccccc1")).x
    assert x.shape[1] == 39 and x.dtype == np.float32
    assert hot(x[0]) == ones(1, 17, 26, 34)
    # This is L-alanine, whose centre is S. Its hydrogen is written out, so it isn't an implicit one.
    assert hot(x[1]) == ones(1, 19, 26, 31, 36, 38)
    assert hot(x[5]) == ones(3, 17, 25, 31) | {22: -1.0}
    assert hot(x[6]) == ones(15, 16, 22, 29, 31)
    assert hot(x[7]) == ones(1, 18, 25, 30, 32)


def test_drugood_bond_features():
    graph = drugood_graph(Chem.MolFromSmiles("C/C=C/c1ccccc1"))
    assert (graph.src[:4].tolist(), graph.dst[:4].tolist()) == ([0, 1, 1, 2], [1, 0, 2, 1])
    assert [hot(graph.edge_feat[at]) for at in (0, 2, 3, 6)] == [ones(0, 6), *[ones(1, 4, 9)] * 2, ones(3, 4, 5, 6)]


@pytest.mark.parametrize("smiles", ["C", "FS(F)(F)(F)(F)F", "N->[Pt]"])
def test_drugood_refuses_what_it_has_no_features_for(smiles):
    with pytest.raises(InvalidMolecule):
        drugood_graph(Chem.MolFromSmiles(smiles))


@pytest.mark.parametrize(("smiles", "nodes", "arcs"), [([], [], []), (["C"], [1], [0]), (["CO", "N"], [2, 1], [2, 0])])
def test_packing_takes_single_atoms_and_no_molecules(smiles, nodes, arcs):
    packed = pack_graphs([GRAPH_OF["ogb"](mol) for mol in map(Chem.MolFromSmiles, smiles)], "ogb")
    assert (np.diff(packed.node_ptr).tolist(), np.diff(packed.edge_ptr).tolist()) == (nodes, arcs)
    assert (packed.x.shape[1], packed.edge_kinds.shape[1]) == (9, 3)
