import json
import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from rdkit import Chem

from graphshift.datasets import GraphshiftError, load
from graphshift.datasets.availability import availability_of
from graphshift.datasets.builtin import ki_standin, specs
from graphshift.datasets.cache import store
from graphshift.datasets.sources import raw_files


@pytest.mark.parametrize("name", ["ec50_assay", "ki_size"])
def test_the_five_splits_are_read(write_drugood, places, name):
    write_drugood(name=name)
    dataset = load(name.replace("_", "-"), **places)
    assert dataset.train.smiles == ["CCO", "CCN", "c1ccccc1", "CC=O"]
    assert (dataset.val.smiles, dataset.test.labels.tolist()) == (["CCC", "CCCl"], [0, 1, 0])
    assert (dataset.id_val.smiles, dataset.id_test.smiles) == (["CF"], ["CBr"])
    assert [split.envs.tolist() for split in dataset.splits.values()] == [[0, 0, 1, 1], [2, 2], [3, 3, 4], [0], [0]]
    graph, _ = dataset.train[2]
    assert (graph.ndata["feat"].shape, graph.edata["feat"].shape) == ((6, 39), (12, 10))
    assert (dataset.metric, dataset.featuriser) == ("roc_auc", "drugood")


def test_the_in_distribution_splits_change_no_hash_and_may_be_absent(write_drugood, places):
    path = write_drugood()
    full = load("ec50-assay", **places)
    path.write_text(path.read_text().replace("iid_", "other_"))
    bare = load("ec50-assay", **places)
    assert list(bare.splits) == ["train", "val", "test"]
    assert (bare.fingerprint, bare.digest) == (full.fingerprint, full.digest)


def test_a_build_without_them_is_served_only_while_the_raw_file_is_gone(write_drugood, places, capsys, locate):
    path = write_drugood()
    folder = locate("ec50-assay")
    earlier = folder.with_name(folder.name.replace("-v2-", "-v1-"))
    store.write(replace(store.read(folder), id_val=None, id_test=None), earlier)
    shutil.rmtree(folder)
    path.unlink()
    assert load("ec50-assay", **places, progress=True).id_val is None
    assert re.search(r"lacks id_val and id_test.*lbap_core_ec50_assay\.json", capsys.readouterr().err)
    write_drugood()
    assert load("ec50-assay", **places).id_val.smiles == ["CF"]
    path.unlink()
    assert locate("ec50-assay") == folder and earlier.exists()


@pytest.mark.parametrize(
    ("release", "provenance", "source"),
    [
        ("drugood-chembl30", "official", "ChEMBL 30"),
        ("drugood-chembl29", "another release", "ChEMBL 29"),
        (None, "another release", "files of no known release"),
    ],
)
def test_releases_are_told_apart_by_checksum(write_drugood, publish, places, release, provenance, source):
    path = write_drugood()
    if release:
        publish(release, path)
    dataset = load("ec50-assay", **places)
    assert (dataset.provenance, dataset.source) == (provenance, source)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:200], "truncated"),
        (lambda text: "<html></html>", "malformed"),
        (lambda text: text.replace("ood_val", "other"), "ood_val"),
        (lambda text: text.replace('"cls_label": 1', '"cls_label": 2', 1), "cls_label"),
        (lambda text: text.replace('"cls_label": 1', '"cls_label": 0'), "one of the two classes"),
        (lambda text: text.replace("CCO", "C1CO"), "C1CO"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(write_drugood, places, spoil, cause):
    path = write_drugood()
    path.write_text(spoil(path.read_text()))
    with pytest.raises(GraphshiftError, match=cause) as caught:
        load("ec50-assay", **places)
    assert str(path) in str(caught.value)


def test_the_real_files_are_recognised(real_data, locations):
    here = locations.resolve(real_data, locations.cache)
    for name, source in (
        *((f"ec50-{shift}", "ChEMBL 29") for shift in ("assay", "scaffold", "size")),
        ("ki-standin-size", "ChEMBL 32 Ki records"),
    ):
        assert [option.spec.source for option in availability_of(name, here) if option.present] == [source]


def test_real_ec50(real_data):
    dataset = load("ec50-assay", real_data)
    assert [len(split) for split in (dataset.train, dataset.val, dataset.test)] == [4540, 2572, 2490]
    assert (dataset.provenance, dataset.source) == ("another release", "ChEMBL 29")


def test_the_splitting_rules_give_the_curators_ec50_splits(real_data):
    mols = {}
    for shift in ("assay", "scaffold", "size"):
        curated = json.loads((real_data / "DrugOOD" / f"lbap_core_ec50_{shift}.json").read_text())["split"]
        # The curator numbers domains as they first appear, so this restores the order that breaks its ties.
        rows = sorted((row for rows in curated.values() for row in rows), key=lambda row: row["domain_id"])
        mols = mols or {row["smiles"]: Chem.MolFromSmiles(row["smiles"]) for row in rows}
        domains = ki_standin.ranked_domains(
            shift, [mols[row["smiles"]] for row in rows], [row["assay_id"] for row in rows]
        )
        splits = ki_standin.split_domains(domains)
        assert {name: len(part) for name, part in splits.items()} == {name: len(part) for name, part in curated.items()}
        for name in ("ood_val", "ood_test"):
            assert {rows[at]["smiles"] for at in splits[name]} == {row["smiles"] for row in curated[name]}
    cut = ki_standin.threshold([row["reg_label"] for row in rows])
    assert all(row["cls_label"] == (row["reg_label"] >= cut) for row in rows)


def test_the_real_ki_records_give_the_known_molecules(real_data):
    records = ki_standin.read_records(
        raw_files.find(specs.ki_standin("ki-standin-assay")[0], real_data / "ChEMBL32-Ki")
    )
    values = ki_standin.merge_molecules(records)["value"]
    assert (records["assay_chembl_id"].nunique(), len(values)) == (210, 10_623)
    assert (values >= ki_standin.threshold(values.tolist())).mean() == pytest.approx(0.949, abs=0.0005)


@pytest.mark.parametrize(("values", "cut"), [([4.5, 3, 9, 5.5], 5.5), ([7, 8, 3], 5), ([1, 2, 9], 5), ([6], 6)])
def test_the_threshold_is_the_median_only_between_4_and_6(values, cut):
    assert ki_standin.threshold(values) == cut


def test_the_stand_in_is_curated_from_records(places, change_sources):
    chains = {"big": ("N", 90), "middle": ("O", 60), "small": ("F", 50), "too small": ("Cl", 49)}
    rows = [
        (assay, f"{end}{at}", "C" * (at + 1) + end, 3.0 + 5 * (at % 2))
        for assay, (end, count) in chains.items()
        for at in range(count)
    ]
    rows += [rows[-1], ("small", "again", "CO", 9.0), ("small", "bad", "C1C", 9.0), ("small", "no value", "CI", None)]
    (places["data"] / "ChEMBL32-Ki").mkdir()
    table = pd.DataFrame(rows, columns=["assay_chembl_id", "compound_chembl_id", "canonical_smiles", "pchembl_value"])
    table.to_csv(places["data"] / "ChEMBL32-Ki" / "one.csv.gz", index=False)
    change_sources(lambda spec: {"files": ("one.csv.gz",), "checksums": {}})
    dataset = load("ki-standin-size", **places)
    assert dataset.provenance == "stand-in"
    assert min(map(len, dataset.train.smiles)) > max(map(len, dataset.val.smiles))
    assert min(map(len, dataset.val.smiles)) > max(map(len, dataset.test.smiles))
    # No size has the five molecules that it takes to give one to id_val.
    assert dataset.id_val is None
    held_out = set(dataset.id_test.smiles)
    assert held_out.isdisjoint(dataset.train.smiles) and min(map(len, held_out)) > max(map(len, dataset.val.smiles))
    labels = dict(zip(dataset.test.smiles, dataset.test.labels.tolist(), strict=True))
    # The mean of 3 and 9 is 6, above the threshold of 5.
    assert (labels["CN"], labels["CCN"], labels["CO"]) == (0, 1, 1)
    assert not {"CCl", "C1C", "CI"} & labels.keys()
