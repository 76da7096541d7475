import pytest

from graphshift.benchmark import status
from graphshift.datasets import GraphshiftError


@pytest.mark.parametrize(
    ("method", "settings", "reason"),
    [
        ("dir", {"dir.mode": "soft", "dir.ratio": 0.3}, "ignores ratio: soft mode"),
        ("dlg-plus", {"pool": "mean"}, "ignores pool: without max_pooling=false"),
        ("ciga", {"ciga.variant": "v1", "ciga.beta": 2.0}, "ignores beta"),
        ("dlg-plus", {"dlg-plus.feature_noise": 2.0}, "ignores feature_noise: no feature is continuous"),
        ("gsat", {"gsat.attention": "nodes", "gsat.symmetric": False}, "ignores symmetric"),
        ("prune", {"prune.tail_weight": 0, "prune.tail": 0.5}, "ignores tail:"),
        ("irm", {"irm.environments": "random"}, "ignores environments: the dataset has none"),
        ("erm", {"select": "last", "patience": 3}, "ignores patience"),
    ],
)
def test_a_setting_that_changes_nothing_is_refused_with_the_reason(grid, out, method, settings, reason):
    with pytest.raises(GraphshiftError, match=reason):
        grid(method, settings=settings)
    assert not out.exists()


def test_a_node_task_pools_nothing(grid, shared_cache):
    with pytest.raises(GraphshiftError, match="ignores pool: a node task"):
        grid("erm", datasets="good-cbas", cache=shared_cache, settings={"pool": "max"})


def test_a_forest_has_no_layers_and_runs_without_them_beside_a_network(grid, out):
    with pytest.raises(GraphshiftError, match="ignores layers: a forest has no network"):
        grid("forest", settings={"layers": 2})
    grid(["erm", "forest"], epochs=1, settings={"layers": [1, 2], "lr": 0.01, "forest.trees": 2})
    labels = ["erm epochs=1 layers=1 lr=0.01", "erm epochs=1 layers=2 lr=0.01", "forest epochs=1 trees=2"]
    assert [slot.row.label for slot in status(out) if slot.state == "done"] == labels


@pytest.mark.parametrize("method", ["forest", "blend"])
def test_a_method_without_steps_has_no_upsampled_row(grid, method):
    with pytest.raises(GraphshiftError, match="ignores upsample: it takes no steps"):
        grid(method, settings={"upsample": 6})


def test_a_sweep_loses_only_its_idle_rows(grid, out, caplog):
    grid("dir", epochs=1, settings={"dir.mode": ["hard", "soft"], "dir.ratio": 0.3})
    assert [slot.row.label for slot in status(out)] == ["dir epochs=1 mode=hard ratio=0.3"]
    assert "Leaving out the row 'dir epochs=1 mode=soft ratio=0.3'" in caplog.text


def test_a_plug_in_may_use_a_setting_that_its_base_ignores(grid, plug_in):
    mine = plug_in(
        """
        class Scaled(DIR):
            def loss(self, batch, epoch):
                return {name: self.config.ratio * term for name, term in super().loss(batch, epoch).items()}
        """
    )
    assert grid(mine, epochs=1, settings={"Scaled.mode": "soft", "Scaled.ratio": 0.3}).trained == 1
