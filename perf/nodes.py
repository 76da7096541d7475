"""The cost of node tasks."""

import tempfile

import torch
from epochs import Rows, race
from workloads import Workload

from graphshift.datasets import import_nodes
from graphshift.datasets.core.dgl_import import dgl

NODES, EDGES, FEATURES, CLASSES = 100_000, 1_000_000, 128, 10
# An epoch is one short step, so more of them are timed.
STEPS_PER_ROUND = 10


def nodes(rounds: int, device: str) -> Rows:
    """Node tasks under `paper`: ERM beside plain DGL, then the memory of the costliest methods."""
    names, work = ("graphshift", "dgl", "tuned dgl"), Workload("erm", "twitch")
    ours, plain, tuned = race([(name, work) for name in names], STEPS_PER_ROUND * rounds)
    ratios = f"x {plain.median / ours.median:.1f} (tuned: x {tuned.median / ours.median:.1f})"
    yield _row(work, ours.median, ours.peak_mb, ratios, "at least x 2")
    yield _alone(Workload("eerm", "twitch"), rounds, "1500 MB")
    with tempfile.TemporaryDirectory() as cache:
        import_nodes(_random_graph(), name="million-edges", cache=cache)
        for method in ("erm", "eerm", "dlg"):
            yield _alone(Workload(method, "million-edges", cache=cache), rounds, "4000 MB")


def _alone(work: Workload, rounds: int, target: str) -> dict[str, object]:
    (timing,) = race([("graphshift", work)], rounds)
    return _row(work, timing.median, timing.peak_mb, "", target)


def _row(work: Workload, seconds: float, peak_mb: float, ratio: str, target: str) -> dict[str, object]:
    return {"Work": work, "Seconds": f"{seconds:.3f}", "Peak MB": f"{peak_mb:.0f}", "To DGL": ratio, "Target": target}


def _random_graph() -> object:
    torch.manual_seed(0)
    ends = torch.randint(NODES, (2, EDGES))
    graph, place = dgl.graph((ends.flatten(), ends.flip(0).flatten()), num_nodes=NODES), torch.arange(NODES) % 5
    graph.ndata.update({"feat": torch.randn(NODES, FEATURES), "label": torch.randint(CLASSES, (NODES,))})
    graph.ndata.update({"train_mask": place < 3, "val_mask": place == 3, "test_mask": place == 4})
    return graph
