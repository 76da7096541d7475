"""A few training steps of each built-in method, pinned to its version.

If this fails after a deliberate change, raise the `version` of each method that it names, so that older records count
as outdated. Then add the printed entry to pinned_steps.json. Never edit the entry of a released version.
"""

import json
from contextlib import nullcontext
from pathlib import Path

import pytest

from graphshift.benchmark.protocol import Schedule
from graphshift.benchmark.training import train
from graphshift.methods.catalog import BUILT_IN, built_in
from graphshift.methods.nn.dispatch import plain_only

PINNED = json.loads((Path(__file__).parent / "pinned_steps.json").read_text())
TASKS = [
    {"kind": "gin", "virtual_node": True, "dropout": 0.2},
    {"kind": "leconv", "reads": "feat", "norm": False, "pool": "max"},
    {"kind": "gcn", "pool": "sum"},
    {"kind": "graphconv", "reads": "feat"},
    {"kind": "arma", "norm": False},
]


# The plain path rounds differently, as another processor would, so it shows that the tolerance allows for that.
@pytest.mark.parametrize("path", [nullcontext, plain_only])
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_change_in_behaviour_needs_a_new_version(make, name, path):
    cls, split, losses = built_in(name), make.split([9, 12, 10, 14] * 6), []
    for task in TASKS:
        with path():
            schedule = Schedule(batch_size=12, lr=3e-3, epochs=2)
            curves = train(cls, cls.Config(), make.task(**task), split, split, schedule, "accuracy", seed=1).curves
        losses += [float(f"{curve[-1]:.5g}") for term, curve in sorted(curves.items()) if term != "val"]
    key = f"{name} {cls.version}"
    assert losses == pytest.approx(PINNED.get(key, []), rel=2e-3, abs=1e-6), f'now: "{key}": {losses}'
