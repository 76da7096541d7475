"""Made-up runs for the tests of tables and of the report. No score here was measured."""

import os
import random
import shutil
from collections import defaultdict

import pytest

from graphshift.benchmark.storage import files
from graphshift.benchmark.storage.records import Data, Example, Expected, Plan, Rationale, Recipe, Record, Row
from graphshift.benchmark.storage.states import Slot
from graphshift.datasets.catalog import FAMILIES, FAMILY_OF
from graphshift.methods.catalog import BUILT_IN

TITLES = {"vrex": "V-REx", "ciga": "CIGAv1", "groupdro": "GroupDRO", "logit-correction": "Logit correction"}
SOURCES = {
    "ec50": ("another release", "ChEMBL 29"),
    "ki-standin": ("stand-in", "ChEMBL 32"),
    "mnist-75sp": ("rebuilt", "from MNIST"),
    "graph-sst2": ("rebuilt", "from SST"),
    "molhiv": ("official", "OGB"),
}
HOUSE = [(0, 1), (1, 2), (2, 3), (0, 3), (0, 4), (1, 4)]
TREE = [(2, 5), (5, 6), (5, 7), (6, 8), (6, 9), (7, 10), (7, 11)]
ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"
BONDS = [(0, 1), (1, 2), (1, 3), (3, 4), (4, 5), (5, 6), (6, 7), (7, 8), (8, 9), (9, 10), (10, 11), (10, 12), (9, 4)]


class Fake:
    @staticmethod
    def row(method, protocol="laptop", **overrides):
        title = TITLES.get(method, method.upper() if method in BUILT_IN else method)
        return Row(protocol, method, title, tuple(sorted(overrides.items())))

    @staticmethod
    def slots(row, dataset, scores, /, fingerprint="f", error="the loss is not finite", **fields):
        """A slot for each seed from 1. A score may also be the name of a state."""
        row = Fake.row(row) if isinstance(row, str) else row
        family = FAMILY_OF.get(dataset)
        provenance, source = SOURCES.get(family.name, ("rebuilt", "generated")) if family else ("imported", "a.csv")
        data = Data(dataset, fingerprint, provenance, source, family.metric if family else "accuracy")
        settings = {"alpha": 0.5, "consistency": True} | dict(row.overrides)
        schedule = {"lr": 0.001, "epochs": 100, "subset": [60, 20, 20] if row.protocol == "quick" else None}
        recipe = Recipe(row.protocol, 1, row.method, "1", settings, {"backbone": "gin"}, schedule, data)
        slots = []
        for seed, score in enumerate(scores, start=1):
            command = f"graphshift run --methods {row.method} --datasets {dataset} --seeds {seed}"
            common = {"row": row, "recipe": recipe, "seed": seed, "finished": "2025-01-01T00:00:00", "command": command}
            if score == "failed":
                slots.append(Slot(row, dataset, seed, "failed", Record(status="failed", error=error, **common), error))
            elif isinstance(score, str):
                slots.append(Slot(row, dataset, seed, score, reason=error))
            else:
                extra = {"val": 60.0, "best_epoch": 2, "epochs": 3, "seconds": 1.5, "curves": {"val": [40, 60, 55]}}
                record = Record(status="done", test=float(score), **common, **extra | fields)
                slots.append(Slot(row, dataset, seed, "done", record))
        return slots

    @staticmethod
    def example(molecule, rng):
        edges = BONDS if molecule else HOUSE + TREE
        scores = [rng.random() + 0.4 * (edge in HOUSE) for edge in edges]
        src, dst = map(list, zip(*edges, strict=True))
        rationale = None if molecule else [edge in HOUSE for edge in edges]
        chosen = [score > 0.6 for score in scores]
        smiles = ASPIRIN if molecule else None
        return Example(max(dst) + 1, src, dst, scores, chosen, 1, rng.randrange(2), rationale, smiles)

    @staticmethod
    def grid(rows, families, seeds=3, examples=1):
        """Plausible runs of each row on every variant of `families`, which may also name single datasets."""
        slots = []
        for row in (Fake.row(row) if isinstance(row, str) else row for row in rows):
            for dataset in (d for name in families for d in (FAMILIES[name].variants if name in FAMILIES else [name])):
                rng = random.Random(row.label + dataset)
                motif, molecule = dataset.startswith(("tpg", "spmotif")), dataset.startswith(("ec50", "ki", "molhiv"))
                level = 60 + random.Random(row.method + dataset[:3]).gauss(0, 12 if motif else 2) + rng.gauss(0, 1)
                level -= 30 * (float(dataset[-3:]) - 0.6) if motif else 0
                level = min(level, 85)
                fields = {"seconds": rng.uniform(8, 12) * (1 + len(row.method) ** 2 % 7)}
                if row.method in ("dir", "gil", "ciga", "gala", "dlg") and (motif or molecule):
                    fields["examples"] = [Fake.example(molecule, rng) for _ in range(examples)]
                    fields["rationale"] = Rationale(rng.uniform(50, 90), rng.uniform(20, 60), 21.5) if motif else None
                for seed in range(seeds):
                    curve = [level + 8 - 25 * 0.85**epoch + rng.gauss(0, 1) for epoch in range(rng.randrange(20, 50))]
                    fields |= {"curves": {"val": curve}, "val": max(curve), "epochs": len(curve)}
                    fields["scores"] = {"id_test": level + 10 + seed} if dataset.startswith("ki") else {}
                    slots.append(Fake.slots(row, dataset, [level + rng.gauss(0, 1.2)] * (seed + 1), **fields)[-1])
        return slots

    @staticmethod
    def store(out, slots):
        """Write the slots as `run` would have left them."""
        cells = defaultdict(list)
        for slot in slots:
            cells[slot.row, slot.dataset].append(slot)
            if slot.record:
                files.write_record(out, slot.record)
        expected = []
        for (row, dataset), cell in cells.items():
            recipe = next((slot.record.recipe for slot in cell if slot.record), None)
            expected.append(Expected(row, dataset, [slot.seed for slot in cell], recipe, cell[0].reason))
        files.write_plan(out, Plan(created="2025-01-02T00:00:00", expected=expected))
        return out


@pytest.fixture(scope="session")
def fake():
    return Fake


@pytest.fixture(scope="session")
def program():
    """The path of a program that a test needs."""

    def find(name):
        if found := shutil.which(name):
            return found
        (pytest.fail if os.environ.get("GRAPHSHIFT_REQUIRE_TOOLS") == "1" else pytest.skip)(f"needs {name} on PATH")

    return find
