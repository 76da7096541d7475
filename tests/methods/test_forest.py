from collections import Counter
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from rdkit import Chem
from rdkit.Chem.MACCSkeys import GenMACCSKeys
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from graphshift.benchmark import check, predict, run, status
from graphshift.benchmark.protocols.schema import Schedule
from graphshift.benchmark.training.data import task_of
from graphshift.benchmark.training.scoring import score
from graphshift.benchmark.training.trainer import train
from graphshift.datasets import Dataset, GraphshiftError, Split
from graphshift.datasets.builtin.motifs import toy
from graphshift.datasets.cache import store
from graphshift.datasets.core.molecules import FEATURES, ogb_graph, pack_graphs
from graphshift.datasets.core.packed import pack
from graphshift.datasets.core.split import to_graphs
from graphshift.methods import ERM, Blend, Forest
from graphshift.methods.common.fingerprints import of_molecules, of_subtrees

SMILES = [start + "C" * length + end for length in range(1, 6) for start in ("c1ccccc1", "F", "N#") for end in "ONS"]
MOLECULES = [Chem.MolFromSmiles(each) for each in SMILES]
COUNTS = np.array([GetMorganGenerator(radius=2, fpSize=2048).GetCountFingerprintAsNumPy(each) for each in MOLECULES])
CLASSES = np.array([int(each.endswith("O")) for each in SMILES])


def molecules(labels):
    return Split(pack_graphs([ogb_graph(each) for each in MOLECULES], "ogb"), labels, smiles=SMILES)


def grown(task, labels, **settings):
    """Its outputs for all molecules after growing on the first 30, and scikit-learn's arguments for the same trees."""
    forest, split = Forest(Forest.Config(trees=7, **settings), replace(task, has_smiles=True)), molecules(labels)
    torch.manual_seed(0)
    forest.prepare(split.resample(np.arange(30)), None)
    torch.manual_seed(0)
    rules = {"n_estimators": 7, "max_features": "sqrt", "random_state": int(torch.randint(2**31, ()))}
    return task.outputs(forest.predict(split).logits).numpy(), rules


def test_probabilities_are_scikit_learns_also_where_training_lacks_a_class(make):
    found, rules = grown(make.task(), 2 * CLASSES)
    expected = RandomForestClassifier(**rules).fit(COUNTS[:30], CLASSES[:30]).predict_proba(COUNTS)
    np.testing.assert_allclose(found, np.insert(expected, 1, 0, axis=1), atol=1e-5)


@pytest.mark.parametrize("scaling", [{}, {"means": (1.0, 8.0), "deviations": (2.0, 4.0)}], ids=["yes-no", "values"])
def test_each_endpoint_has_a_forest_on_the_molecules_that_have_it(make, scaling):
    labels = np.stack([CLASSES, [len(each) if scaling else "F" in each for each in SMILES]], axis=1).astype(float)
    labels[::4, 1] = np.nan
    found, rules = grown(replace(make.task(), num_classes=0, endpoints=("a", "b"), **scaling), labels)
    for column, values in zip(found.T, labels[:30].T, strict=True):
        known = ~np.isnan(values)
        expected = RandomForestRegressor(**rules).fit(COUNTS[:30][known], values[known]).predict(COUNTS)
        np.testing.assert_allclose(column, expected, atol=1e-5)


def test_a_fingerprint_ignores_spelling_and_survives_a_forbidden_valence():
    one, other, complex_ = of_molecules(["OCc1ccccc1", "C1=CC=CC=C1C([H])O", "O[Al](O)(O)(O)(O)O"], 2, 64).toarray()
    assert one.tolist() == other.tolist() and complex_.any()
    for smiles, message in ((None, "without SMILES"), (["C(("], "not a SMILES")):
        with pytest.raises(GraphshiftError, match=message):
            of_molecules(smiles, 2, 64)


def test_a_molecule_that_was_read_before_gets_the_fingerprint_of_the_new_settings():
    def row(*settings):
        return of_molecules(["CCO"], *settings).toarray()[0]

    # Ethanol has three atoms, and three more neighbourhoods of radius 1.
    assert [row(radius, bits).sum() for radius, bits in ((0, 64), (1, 64), (1, 1), (0, 64))] == [3, 6, 6, 3]
    keys = row(1, 64, True)[64:]
    assert keys[164] == 1 and keys[161] == 0  # MACCS keys for oxygen and for nitrogen
    assert row(1, 1, True).tolist() == [6, *keys]


def test_it_runs_with_and_without_smiles_and_a_saved_forest_repeats_its_score(tmp_path):
    parts = [molecules(CLASSES).subset(each) for each in np.split(np.arange(45), [27, 36])]
    facts = FEATURES["ogb"], ("no", "yes"), "roc_auc", "imported", "", store.fingerprint(*parts), "ogb"
    store.write(Dataset("mine", *parts, *facts), tmp_path / "imported" / "mine")
    store.write(Dataset("bare", *(Split(s.packed, s.labels) for s in parts), *facts), tmp_path / "imported" / "bare")
    flags = {"protocol": "quick", "cache": tmp_path, "workers": 0, "progress": False, "save_models": True}
    assert not run("forest", ["mine", "bare"], settings={"forest.trees": 20}, out=tmp_path / "out", **flags).failures
    bare, mine = status(tmp_path / "out")
    assert bare.record.test > 90 and not bare.record.batch_dependent
    assert (mine.record.epochs, mine.record.batch_dependent) == (1, False) and mine.record.test > 90
    (tmp_path / "new.csv").write_text("\n".join(["smiles", "C((", *parts[2].smiles]))
    (model,) = (tmp_path / "out").rglob("models/**/mine*.safetensors")
    chances = torch.tensor(predict(model, tmp_path / "new.csv")[["p_no", "p_yes"]].to_numpy()[1:])
    assert score(chances.log(), parts[2].labels, "roc_auc") == pytest.approx(mine.record.test)
    # A change in these needs a new version.
    assert (Forest.version, chances[:3, 1].tolist()) == (1, pytest.approx([0.8, 0.15, 0.05], abs=1e-4))


def test_the_stronger_settings_are_scikit_learns(make):
    found, rules = grown(make.task(), CLASSES, criterion="entropy", balanced=True, maccs=True, min_leaf=2)
    columns = np.hstack([COUNTS, [GenMACCSKeys(each).ToList() for each in MOLECULES]])
    forest = RandomForestClassifier(**rules, criterion="entropy", class_weight="balanced", min_samples_leaf=2)
    np.testing.assert_allclose(found[:, :2], forest.fit(columns[:30], CLASSES[:30]).predict_proba(columns), atol=1e-5)


def test_subtree_counts_give_the_weisfeiler_lehman_kernel():
    graphs = [nx.gnm_random_graph(7, 8, seed) for seed in range(5)]
    x = np.random.default_rng(0).integers(2, size=(5, 7))
    trees = []
    for graph, labels in zip(graphs, x, strict=True):
        nx.set_node_attributes(graph, dict(enumerate(map(str, labels))), "x")
        hashes = nx.weisfeiler_lehman_subgraph_hashes(graph, node_attr="x", iterations=2, include_initial_labels=True)
        trees.append(Counter(each for node in hashes.values() for each in enumerate(node)))
    src, dst = np.concatenate([list(each.edges) for each in graphs]).T
    features = np.stack([x.ravel(), np.arange(35) / 2], 1).astype(np.float32)
    found = of_subtrees(to_graphs(pack(features, src, dst, [7] * 5, [8] * 5)), np.array([True, False]), 2, 65_536)
    kernel = [[sum(one[tree] * other[tree] for tree in one) for other in trees] for one in trees]
    assert (found[:, :-1] @ found[:, :-1].T).toarray().tolist() == kernel
    assert found[:, -1].toarray().ravel().tolist() == [1.5, 5, 8.5, 12, 15.5]


def test_a_blend_has_equally_varying_parts_unless_validation_prefers_one(make):
    split = toy(12).train
    task = task_of(toy(12), make.task().architecture)
    erm, forest, equal, validated = (
        train(cls, cls.Config(**settings), task, split, split, Schedule(12, epochs=2), "accuracy", 1)
        for cls, settings in [
            (ERM, {}),
            (Forest, {"trees": 20}),
            (Blend, {"trees": 20, "validate_share": False}),
            (Blend, {"trees": 20}),
        ]
    )
    network = (1 - equal.method.share) * erm.method.predict(split).logits
    parts = network, equal.method.predict(split).logits - network
    torch.testing.assert_close(*((each - each.mean(1, keepdim=True)).var(0).sum() for each in parts), rtol=1e-3, atol=0)
    assert validated.method.share == 1 and validated.val > max(equal.val, erm.val) and forest.val > 90


@pytest.mark.parametrize("method", ["forest", "blend"])
def test_it_passes_check(method):
    (result,) = check(method, {"trees": 10})
    assert result.passed, str(result)
