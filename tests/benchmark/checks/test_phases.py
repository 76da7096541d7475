"""`check` on methods with several optimisers."""

import pytest

from graphshift.benchmark import check

TWO_PHASES = """
import torch.nn.functional as F

class Mine(Method):
    def __init__(self, config, task):
        super().__init__(config, task)
        self.model = ERM(ERM.Config(), task)
        self.critic = torch.nn.Linear(task.architecture.classifier.width, task.num_envs)

    def forward(self, graphs):
        return self.model(graphs)

    def fit(self, batch, epoch):
        return {"risk": (1 - epoch / self.planned_epochs) ** 0.5 * F.cross_entropy(self(batch.graphs)[0], batch.labels)}

    def criticise(self, batch, epoch):
        assert epoch % 2 == 0
        return {"risk": F.cross_entropy(self.critic(self(batch.graphs).embedding), batch.envs)}

    def phases(self):
        return [
            Phase(self.fit, self.model.parameters(), lr_factor=lambda epoch: 1 - epoch / self.planned_epochs),
            Phase(self.criticise, self.critic.parameters(), when=lambda epoch: epoch % 2 == 0),
        ]
"""
ASSERTION = "assert epoch % 2 == 0"


@pytest.mark.parametrize(
    ("old", "new", "remarks"),
    [
        ("epoch: epoch % 2 == 0", "epoch: epoch == 98", {"gradients note": "Phase 2 starts in epoch 98"}),
        (
            "self.critic(self(batch.graphs).embedding)",
            "self(batch.graphs).embedding",
            {"gradients fault": "'risk (phase 2)' depends on none of its phase's", "parameters note": "critic.weight"},
        ),
        (
            "== 0),",
            "== 0), Phase(self.fit, self.parameters(), when=lambda epoch: False),",
            {"gradients fault": "Phase 3 takes part in no epoch"},
        ),
        (
            ASSERTION,
            "self.n = getattr(self, 'n', 0) + 1; self.critic.bias.data[0] += 1 / self.n; batch.envs.zero_()",
            {"resuming fault": "doesn't restore `self.n`", "edits fault": "`criticise` edits `batch.envs`"},
        ),
    ],
)
def test_each_phase_is_checked_in_its_own_epochs_and_on_its_own_parameters(plug_in, old, new, remarks):
    assert old in TWO_PHASES
    (result,) = check(plug_in(TWO_PHASES.replace(old, new)))
    found = {f"{each.check} {each.status}": each.message for each in result.findings if each.status != "ok"}
    assert found.keys() == remarks.keys(), str(result)
    assert all(words in found[key] for key, words in remarks.items()), str(result)
