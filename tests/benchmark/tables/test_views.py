import csv
import dataclasses
import io

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.special import softmax
from sklearn import metrics

from graphshift.benchmark import cli, results, table
from graphshift.benchmark.metrics import METRICS, NoScore
from graphshift.benchmark.storage.paths import predictions_path
from graphshift.benchmark.storage.predictions import Scored, write_predictions
from graphshift.benchmark.tables import terminal
from graphshift.benchmark.tables.choosing import read_runs
from graphshift.benchmark.tables.frame import frame_of
from graphshift.benchmark.tables.output import all_tables
from graphshift.datasets import GraphshiftError


def changed(slots, command=None, **recipe):
    def change(record):
        return replace(record, recipe=replace(record.recipe, **recipe), command=command or record.command)

    return [dataclasses.replace(slot, record=change(slot.record)) for slot in slots]


def sure(probabilities, labels, envs=None):
    """Predictions with these probabilities of class 1."""
    ones = np.array(probabilities)
    return Scored(np.log(np.stack([1 - ones, ones], 1)), np.array(labels), envs and np.array(envs))


def column(runs, name="table1"):
    return {line[0].name: line[0] for line in all_tables(runs)[name].lines}


@pytest.fixture(scope="module")
def out(fake, tmp_path_factory):
    rows = ["erm", "vrex", "dlg", fake.row("dlg", alpha=0.25, widths="[4,5]"), fake.row("irm", weight=2)]
    slots = fake.grid(rows, ["tpg", "molhiv"], seeds=2)
    slots += changed(fake.slots("Mine", "molhiv", [1, 2]), "graphshift run --methods ./gsat.py:Mine --seeds 2")
    return fake.store(tmp_path_factory.mktemp("views"), slots)


@pytest.fixture
def predicted(fake, tmp_path):
    """Four of five predictions are right. ERM is too sure of them, and DLG nearly as sure as it should be."""
    slots = []
    for method, confidences in {"erm": [0.99, 0.98, 0.97], "dlg": [0.81, 0.81, 0.8], "irm": [None] * 3}.items():
        scores = {"val": 55.0, "id_test": 90.0} if method != "irm" else {}
        slots += (own := fake.slots(method, "molhiv", [70, 71, 73], scores=scores))
        for slot, p in zip(own, confidences, strict=True):
            if p:
                splits = {"test": sure([p] * 5, [1, 1, 1, 1, 0]), "id_test": sure([p, 1 - p], [1, 0])}
                write_predictions(tmp_path / predictions_path(slot.record.recipe, slot.seed), splits)
    return fake.store(tmp_path, slots)


@pytest.mark.parametrize("classes", [2, 4])
def test_metrics_equal_scikit_learns(classes):
    rng = np.random.default_rng(0)
    labels = rng.binomial(classes - 1, 0.3, 300)
    logits = (rng.normal(size=(300, classes)) + np.eye(classes)[labels]).astype(np.float32)
    shares = softmax(logits.astype(float), axis=1)
    shares = shares[:, 1] if classes == 2 else shares
    expected = {
        "accuracy": metrics.accuracy_score(labels, logits.argmax(1)),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, logits.argmax(1)),
        "worst_group": metrics.recall_score(labels, logits.argmax(1), average=None).min(),
        "roc_auc": metrics.roc_auc_score(labels, shares, multi_class="ovr"),
        "pr_auc": metrics.average_precision_score(labels, shares),
    }
    assert {name: METRICS[name].compute(Scored(logits, labels)) for name in expected} == pytest.approx(expected)


def test_calibration_errors_cancel_only_inside_a_bin():
    # One bin is 0.41 too sure on average, and the other 0.38 too unsure.
    assert METRICS["ece"].compute(sure([0.9, 0.08, 0.62, 0.38], [1, 1, 1, 0])) == pytest.approx((0.41 + 0.38) / 2)


@pytest.mark.parametrize(("wrong", "expected"), [(20, 0), (19, 81 / 100)])
def test_only_a_large_environment_is_a_group(wrong, expected):
    split = sure([0.1] * wrong + [0.9] * (100 - wrong), [1] * 100, [7] * wrong + [3] * (100 - wrong))
    assert METRICS["worst_group"].compute(split) == pytest.approx(expected)


def test_ranking_needs_two_classes():
    with pytest.raises(NoScore, match="one class"):
        METRICS["pr_auc"].compute(sure([0.2, 0.7], [1, 1]))


def test_under_ece_the_lowest_is_best_better_and_first(predicted):
    runs = read_runs(predicted, metric="ece")
    erm, irm, dlg = column(runs).values()
    assert (erm.text, dlg.text, all_tables(runs)["table1"].bold) == ("18.00 ± 1.00", "0.67 ± 0.58", {(2, 0)})
    assert irm.note == "3 runs without a score: ECE needs predictions, and predictions/ lacks them."
    made = all_tables(runs)
    assert [entry.text for entry in made["versus-erm"].lines[2]] == ["-17.33 better", "1.00"]
    assert made.keys() == {"table1", "versus-erm", "overall", "in-distribution"}
    assert made["table1"].headings[0][1] == "ECE"


def test_a_damaged_file_of_predictions_costs_only_its_seed(predicted):
    (path,) = predicted.glob("predictions/*-erm-seed3-*")
    path.write_bytes(path.read_bytes()[:-9])
    entry = column(read_runs(predicted, metric="ece"))["ERM"]
    assert entry.text.startswith("18.50") and f"{path.name} is damaged" in entry.note


def test_another_split_or_the_datasets_own_metric_comes_from_the_records(predicted):
    def means(**view):
        return [entry.fields["mean"] for entry in column(read_runs(predicted, **view)).values()]

    assert means(split="id_test") == [90, None, 90]
    assert means(split="val") == [55, 60, 55]
    assert means(metric="ROC-AUC") == means() == [pytest.approx(214 / 3)] * 3
    assert means(split="id-test", metric="accuracy") == [100, None, 100]
    text = table(predicted, split="id_test")
    assert "In-distribution test score" in text and "no id_test split was scored, since the record" in text


@pytest.mark.parametrize(("metric", "expected"), [(None, [90, 214 / 3]), ("accuracy", [100, 80])])
def test_the_in_distribution_score_stands_beside_the_shifted_one(predicted, metric, expected):
    erm, irm, _ = csv.DictReader(io.StringIO(table(predicted, metric=metric, show="in-distribution", format="csv")))
    assert [float(erm[f"Molhiv {split} mean"]) for split in ("id_test", "test")] == pytest.approx(expected, abs=1e-4)
    assert irm["Molhiv test mean"] == "" and "3 runs without a score" in irm["Molhiv test note"]


def test_a_gap_is_between_scores_of_the_same_runs(fake, tmp_path):
    earlier = fake.slots("erm", "good-hiv-size", [10])
    later = fake.slots("erm", "good-hiv-size", [0, 60, 62], scores={"id_test": 80.0})[1:]
    out = fake.store(tmp_path, [*earlier, *later, *fake.slots("erm", "molhiv", [70])])
    table(out)
    for name in ("in-distribution", "good-hiv-in-distribution"):
        text = (out / "tables" / f"{name}.md").read_text(encoding="utf-8")
        assert "| ERM | 80.00 ± 0.00 <sup>a</sup> | 61.00 ± 1.41 <sup>a</sup> |\n" in text and "2 of 3 seeds" in text
    for view in ({"datasets": "molhiv"}, {"split": "val"}):
        assert "in-distribution" not in all_tables(read_runs(out, **view))


def test_both_scores_are_averages_over_the_variants_of_the_seeds_that_finished(fake, tmp_path):
    slots = fake.slots("erm", "good-hiv-size", [60, "failed", 64], scores={"id_test": 80.0})
    slots += fake.slots("erm", "good-hiv-scaffold", [40, 0, 40], scores={"id_test": 90.0})
    made = all_tables(read_runs(fake.store(tmp_path, slots)))["in-distribution"]
    shown = {heading[1]: entry.by_seed for heading, entry in zip(made.headings, made.lines[0], strict=True)}
    assert shown == {"in-distribution": {1: 85, 3: 85}, "shifted": {1: 50, 3: 52}}
    assert "average over a column's variants" in made.caption


def test_a_run_without_the_shifted_score_is_left_out_of_both(predicted):
    record = next(record for record in read_runs(predicted).record if record.row.method == "dlg")
    splits = {"test": sure([0.6, 0.7], [1, 1]), "id_test": sure([0.2, 0.8], [1, 0])}
    write_predictions(predicted / predictions_path(record.recipe, record.seed), splits)
    dlg = all_tables(read_runs(predicted, metric="pr-auc"))["in-distribution"].lines[2]
    assert [list(entry.by_seed) for entry in dlg] == [[2, 3], [2, 3]]


def test_each_splits_errors_have_their_own_decimals(fake, tmp_path):
    slots = fake.slots("erm", "mine", [25, 26], scores={"id_test": 0.0041})
    out = fake.store(tmp_path, changed(slots, data=replace(slots[0].record.recipe.data, metric="rmse")))
    assert "| ERM | 0.00410 ± 0.00000 | 25.50 ± 0.71 |" in table(out, show="in-distribution", format="markdown")


@pytest.mark.parametrize("width", [80, 110])
def test_a_wide_table_is_not_cut_inside_a_pair(fake, tmp_path, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    names = [f"ki-standin-{shift}" for shift in ("assay", "scaffold", "size")]
    slots = [slot for name in names for slot in fake.slots("M" * 30, name, [60, 61], scores={"id_test": 80.0})]
    text = table(fake.store(tmp_path, slots), show="ki-standin-in-distribution")
    heads = [line for line in text.splitlines() if line.startswith("Method")]
    assert len(heads) > 1 and all(head.count(name) in (0, 2) for head in heads for name in names)


def test_a_score_that_another_rule_selected_by_is_no_validation_score(fake, tmp_path):
    out = fake.store(tmp_path, changed(fake.slots("erm", "molhiv", [70]), schedule={"select": "id_val"}))
    assert results(out, split="val").score.isna().all()


def test_results_are_a_data_frame_of_runs(predicted):
    frame = results(predicted, methods=["irm", "erm"], metric="ece")
    assert list(frame.method) == ["irm"] * 3 + ["erm"] * 3 and list(frame.test) == [70, 71, 73] * 2
    assert list(frame.score[3:]) == pytest.approx([19, 18, 17])
    assert frame.score[:3].isna().all() and "needs predictions" in frame.note[0]
    assert list(results(predicted).score) == [70, 71, 73] * 3
    assert frame.rationale_roc_auc.dtype == float


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["dlg", "V-REx", "ERM", "dlg"], ["dlg", "vrex", "erm"]),
        ("irm,erm", ["irm weight=2", "erm"]),
        (["DLG widths=[4,5] alpha=0.25"], ["dlg alpha=0.25 widths=[4,5]"]),
        (["dlg *", "dlg"], ["dlg alpha=0.25 widths=[4,5]", "dlg"]),
        (["../elsewhere/gsat.py"], ["Mine"]),
        (["./gsat.py:Mine"], ["Mine"]),
    ],
)
def test_rows_come_in_the_order_given(out, names, labels):
    assert [line[0].cell.label for line in all_tables(read_runs(out, names))["table1"].lines] == labels


def test_a_view_prints_one_table_and_writes_nothing(out, capsys):
    def printed(*flags):
        assert cli.main(["table", "--out", str(out), *flags]) == 0
        return capsys.readouterr().out

    chosen = ["--methods", "dlg", "vrex", "--datasets", "molhiv", "tpg-0.7-0.9", "TPG"]
    latex = printed(*chosen, "--format", "latex")
    assert latex.count(r"\begin{table*}") == 1 and latex.endswith("\\end{table*}\n")
    assert r"Method & Molhiv & tpg-0.7-0.9 & TPG \\" in latex
    lines = list(csv.DictReader(io.StringIO(printed(*chosen, "--format", "csv", "--show", "versus-erm"))))
    assert [(line["label"], line["TPG baseline"]) for line in lines] == [("dlg", "erm"), ("vrex", "erm")]
    for flags in (chosen, ["--metric", "ece"], ["--split", "val"], ["--show", "tpg"], ["--format", "markdown"]):
        assert "Written" not in printed(*flags)
    assert {path.name for path in out.iterdir()} == {"records", "plans"}


@pytest.mark.parametrize(
    ("view", "message"),
    [
        ({"methods": "dlgg"}, "Did you mean 'dlg'"),
        ({"datasets": "molhi"}, "Did you mean 'molhiv'"),
        ({"metric": "prauc"}, "Did you mean 'pr-auc'"),
        ({"split": "idtest"}, "Did you mean 'id_test'"),
        ({"format": "latx"}, "Did you mean 'latex'"),
        ({"show": "rationale", "methods": "erm"}, "Choose from: table1, published"),
        ({"methods": "Mine", "datasets": "tpg"}, "no run of these methods"),
    ],
)
def test_a_bad_choice_is_refused(out, view, message):
    with pytest.raises(GraphshiftError, match=message):
        table(out, **view)


def test_a_row_meets_the_erm_that_ran_with_its_networks_and_switches(fake):
    def runs(method, recipe, **overrides):
        return changed(fake.slots(fake.row(method, **overrides), "molhiv", [50, 52]), **recipe)

    wide, upsampled = {"architecture": {"width": 64}}, {"schedule": {"upsample": 6}}
    slots = runs("erm", {}) + runs("erm", wide, width=64) + runs("erm", upsampled, upsample=6)
    slots += runs("irm", wide, trials=2) + runs("dlg", upsampled, upsample=6) + runs("gala", {}, upsample=6)
    slots += runs("dir", {"schedule": {"noise": 1}}, noise=1)
    slots += runs("erm", {"schedule": {"noise": 1}}, noise=1, epochs=1)
    entries = column(frame_of(slots), "versus-erm")
    assert {name: entry.note for name, entry in entries.items() if not name.startswith("ERM")} == {
        "IRM trials=2": "Against ERM width=64, whose budget differs.",
        "DIR noise=1": "Against ERM, whose networks or shared settings differ.",
        "GALA upsample=6": "",
        "DLG upsample=6": "Against ERM upsample=6.",
    }


def test_borrowed_rows_are_named(fake):
    slots = fake.slots("erm", "molhiv", [1, 2], borrowed_from="shipped") + fake.slots("Mine", "molhiv", [1, 2])
    slots += fake.slots("dlg", "molhiv", [1], borrowed_from="shipped") + fake.slots("dlg", "molhiv", [1, 2])[1:]
    remarks = terminal.remarks(all_tables(frame_of(slots))["table1"])
    assert "Borrowed from shipped, and not trained here: ERM, DLG (1 of 2 runs)." in remarks


def test_a_cell_says_when_it_mixes_devices(fake):
    gpu, cpu = {"device": "NVIDIA H100"}, {"device": "cpu"}
    slots = fake.slots("erm", "molhiv", [1], environment=gpu) + fake.slots("dlg", "molhiv", [1, 2], environment=gpu)
    slots += fake.slots("erm", "molhiv", [1, 2, 3], environment=cpu)[1:]
    erm, dlg = column(frame_of(slots)).values()
    assert erm.note.endswith(": 1 run on NVIDIA H100, 2 runs on CPU.") and not dlg.note
