"""The walk from an SD file to ranked predictions, as the page writes it."""

from datetime import date, timedelta

import pandas as pd
from rdkit import Chem

from graphshift.benchmark.cli import main


def write_sd(path, records):
    with Chem.SDWriter(path) as writer:
        for smiles, fields in records:
            molecule = Chem.MolFromSmiles(smiles)
            for name, value in fields.items():
                molecule.SetProp(name, str(value))
            writer.write(molecule)


def test_from_an_sd_file_to_ranked_predictions(pages, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAPHSHIFT_CACHE", str(tmp_path / "cache"))
    records = []
    for n in range(40):
        potent = n % 2
        fields = {"pIC50": 5 + 3 * potent, "date": date(2024, 1, 1) + timedelta(7 * n)}
        fields |= {"logD": 1 + potent} if n % 3 else {"solubility": ">200" if n == 3 else 4 - potent}
        records.append(("C" * (1 + n // 2) + ("O", "c1ccncc1")[potent], fields))
    write_sd("assay.sdf", records)
    new = {"alcohol": "CC(C)CCO", "pyridine": "CC(C)CCc1ccncc1", "selenol": "CCCC[SeH]"}
    write_sd("new.sdf", [(smiles, {"_Name": name}) for name, smiles in new.items()])

    for _, *words in pages["docs/own-data.md"].commands()[:3]:
        small = ["--protocol", "quick", "--epochs", "1", "--workers", "0"] if words[0] == "run" else []
        assert main(words + small) == 0, words

    printed, ranked = capsys.readouterr(), pd.read_csv("ranked.csv", index_col="title")
    assert "Cut-offs: train 2024-01-01 to 2024-08-05; val 2024-08-12 to 2024-09-02; test 2024-09-09 to" in printed.out
    assert "Left out of 'solubility': 1 x censored value" in printed.out
    assert "Using forest" in printed.err and "3 seed(s)" in printed.err
    assert ranked.index[0] == "pyridine" and ranked.predicted_pIC50.is_monotonic_decreasing
    assert ranked.predicted_pIC50["pyridine"] > 7 > 6 > ranked.predicted_pIC50["alcohol"] >= 5
    assert ranked.predicted_solubility.between(3, 4).all() and ranked.sd_logD.notna().all()
    assert ranked.warning.dropna().to_dict() == {"selenol": "training never saw Se"}
