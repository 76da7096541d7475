from pathlib import Path

import pytest
import torch

from graphshift.benchmark import check
from graphshift.benchmark.cli import main
from graphshift.methods import ERM
from graphshift.methods.catalog import BUILT_IN

BROKEN = Path(__file__).with_name("broken.py")
EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.py"))


@pytest.mark.parametrize("method", [*BUILT_IN, *map(str, EXAMPLES)], ids=lambda each: Path(each).name)
def test_built_ins_and_examples_pass_without_a_remark(method):
    (result,) = check(method)
    assert {finding.status for finding in result.findings} == {"ok"}, str(result)


def test_cigas_hinge_is_no_false_alarm():
    assert check("ciga", {"ciga.variant": "v2"})[0].passed


@pytest.mark.parametrize(
    ("name", "fault", "words"),
    [
        ("RebuiltPenalty", "gradients", "'penalty' has a value but no gradient"),
        ("RebuiltLeaf", "gradients", "'penalty' has a value but no gradient"),
        ("RebuiltInsideRisk", "gradients", "Part of 'all' has no gradient: torch.tensor([...])"),
        ("FloatTensorInsideRisk", "gradients", "Part of 'all' has no gradient"),
        ("DetachedAfterWarmUp", "gradients", "'penalty' has a value but no gradient"),
        ("FlatPenalty", "gradients", "gradient of 'penalty' is zero on every batch"),
        ("ZeroPenalty", "gradients", "'penalty' is zero"),
        ("CentredOnBatch", "batch-mates", "logits moved"),
        ("SoftmaxOverBatch", "batch-mates", "edge_scores moved"),
        ("AlwaysDropout", "chance", "F.dropout"),
        ("DropoutAfterWarmUp", "chance", "F.dropout"),
        ("MeanOverArcs", "odd-batches", "edgeless graphs: the term 'penalty' is nan"),
        ("RootOfDegree", "odd-batches", "an edgeless graph: the gradient of 'penalty'"),
        ("VarianceOfOne", "odd-batches", "one graph: the term 'penalty' is nan"),
        ("MeanOverOtherClasses", "odd-batches", "one class: the term 'penalty' is nan in epoch 399"),
        ("OwnGenerator", "seed", "default_rng"),
        ("OwnGeneratorAfterWarmUp", "seed", "differ in 'penalty'"),
        ("UnsavedTensor", "saving", "predicts differently"),
        ("NeedsPrepare", "saving", "no attribute 'prior'"),
        ("WrongSign", "fit", "wrong sign"),
        ("ShuffledLabels", "fit", "best accuracy"),
        ("Misspelt", "training", "broken.py, line"),
        ("Exits", "training", "SystemExit"),
        ("ScoresPerNode", "training", "one per arc"),
    ],
)
def test_each_fault_is_caught_and_nothing_else_is_blamed(name, fault, words):
    (result,) = check(f"{BROKEN}:{name}")
    assert {finding.check for finding in result.faults} == {fault}, str(result)
    assert words in result.faults[0].message


@pytest.mark.parametrize(
    ("name", "settings", "notes"),
    [
        ("LongWarmUp", {}, ["none up to epoch 50"]),
        ("WarmUpInSteps", {}, ["'penalty' had none"]),
        ("RebuiltWeights", {}, []),
        ("FloatAsBaseline", {}, []),
        ("KeepsItsAssistant", {}, []),
        ("KeepsItsAssistant", {"weight": "0"}, ["Is its weight 0"]),
        ("SpareLayerOnFloats", {}, ["fails on molecule-like graphs", "never trained: spare.weight, spare.bias."]),
    ],
)
def test_sound_methods_pass(name, settings, notes):
    (result,) = check(f"{BROKEN}:{name}", settings)
    messages = [finding.message for finding in result.findings if finding.status != "ok"]
    assert result.passed and len(messages) == len(notes), str(result)
    assert all(note in message for note, message in zip(notes, messages, strict=True))


def test_a_class_can_be_checked_and_the_callers_generator_is_left_alone():
    state = torch.get_rng_state()
    assert check(ERM)[0].passed
    assert torch.equal(state, torch.get_rng_state())


def test_exit_statuses(tmp_path, capsys):
    assert main(["check", "vrex", "--set", "weight=0.5", "vrex.environments=dataset"]) == 0
    assert capsys.readouterr().out.endswith("vrex passes.\n")
    assert main(["check", f"{BROKEN}:Misspelt"]) == 1
    assert "FAULT    it trains and predicts" in capsys.readouterr().out
    (tmp_path / "typo.py").write_text("import torch\nclass Mine(\n")
    cases = {
        "typo.py, line 2": [str(tmp_path / "typo.py")],
        "Did you mean 'dlg'": ["dlgg"],
        "Did you mean 'alpha'": ["dlg", "--set", "alhpa=1"],
        "is for 'irm'": ["dlg", "--set", "irm.weight=1"],
        "NAME=VALUE": ["dlg", "--set", "alpha"],
    }
    for cause, words in cases.items():
        assert main(["check", *words]) == 2
        assert cause in capsys.readouterr().err
