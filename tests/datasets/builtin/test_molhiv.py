import gzip

import numpy as np
import pytest
from rdkit import Chem

from graphshift.datasets import GraphshiftError, load
from graphshift.datasets.core.molecules import ogb_graph

FILES = {
    "raw/num-node-list": "2\n1\n3\n",
    "raw/num-edge-list": "1\n0\n2\n",
    "raw/edge": "0,1\n0,1\n1,2\n",
    "raw/node-feat": "".join(f"{element},0,1,5,0,0,2,0,0\n" for element in range(6)),
    "raw/edge-feat": "0,0,0\n1,0,1\n2,0,0\n",
    "raw/graph-label": "0\n1\n1\n",
    "mapping/mol": "HIV_active,smiles,mol_id\n0,CO,0\n1,N,1\n1,C=CC,2\n",
    "split/scaffold/train": "2\n",
    "split/scaffold/valid": "1\n",
    "split/scaffold/test": "0\n",
}


def write(places, changes=None):
    for name, text in (FILES | (changes or {})).items():
        path = places["data"] / "ogbg_molhiv" / f"{name}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()))


def test_each_bond_becomes_two_arcs(places):
    write(places)
    dataset = load("molhiv", **places)
    graphs = dataset.train.batch([0]).graphs
    assert (graphs.src.tolist(), graphs.dst.tolist(), graphs.x[:, 0].tolist()) == (
        [0, 1, 1, 2],
        [1, 0, 2, 1],
        [3, 4, 5],
    )
    assert graphs.edge_feat.tolist() == [[1, 0, 1], [1, 0, 1], [2, 0, 0], [2, 0, 0]]
    assert (dataset.train.smiles, dataset.test.labels.tolist()) == (["C=CC"], [0])
    assert dataset.provenance == "another release"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("raw/edge", "0,1\n0,1\n", "rows"),
        ("raw/edge", "0,1\n0,1\n1,3\n", "Graph 2"),
        ("raw/edge-feat", "0,0,0\n1,0,1\n5,0,0\n", "row 3"),
        ("raw/graph-label", "", "No columns"),
        ("split/scaffold/test", "3\n", "out of range"),
        ("mapping/mol", "smiles\nCO\n", "1 molecules"),
    ],
)
def test_a_bad_file_is_named(places, name, text, cause):
    write(places, {name: text})
    with pytest.raises(GraphshiftError, match=f"{name}.csv.gz.*{cause}"):
        load("molhiv", **places)


def test_a_cut_off_file_is_named(places):
    write(places)
    path = places["data"] / "ogbg_molhiv" / "raw" / "node-feat.csv.gz"
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(GraphshiftError, match=r"node-feat\.csv\.gz: Compressed file ended"):
        load("molhiv", **places)


def test_real_molhiv(real_data):
    dataset = load("molhiv", real_data)
    splits = dataset.train, dataset.val, dataset.test
    assert (dataset.provenance, dataset.fingerprint) == ("official", "725bbc861b15b28f")
    assert [(len(split), split.labels.sum()) for split in splits] == [(32_901, 1232), (4113, 81), (4113, 130)]
    assert sum(len(split.packed.x) for split in splits) == 1_049_163
    assert sum(len(split.packed.src) for split in splits) == 2 * 1_129_688
    stored, fresh = dataset.train.batch([5000]).graphs, ogb_graph(Chem.MolFromSmiles(dataset.train.smiles[5000]))
    assert all(np.array_equal(getattr(stored, name), getattr(fresh, name)) for name in fresh._fields)
