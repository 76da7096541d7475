"""Every method through the real trainer on a second device: a GPU where there is one, and else a fake."""

import os
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from graphshift.benchmark.checks.samples import node_like
from graphshift.benchmark.protocols.schema import Schedule
from graphshift.benchmark.training import devices
from graphshift.benchmark.training.trainer import Checkpointing, Stopped, train
from graphshift.datasets import GraphshiftError
from graphshift.methods import ERM
from graphshift.methods.architecture import Architecture, Backbone
from graphshift.methods.catalog import NETWORK_METHODS, SUBGRAPH_METHODS, built_in

from .fake_gpu import fake_gpu
from .test_trainer import DATA, TASK, Counting

pytestmark = pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")  # the fake does copy


@pytest.fixture
def device():
    return (lambda: nullcontext(torch.device("cuda", 0))) if torch.cuda.is_available() else fake_gpu


def trained(cls, device, settings=None, backbone=None, schedule=None, **options):
    network = Backbone(**{"kind": "gin", "layers": 2, "width": 8} | (backbone or {}))
    task = replace(TASK, architecture=Architecture(network, network))
    schedule = Schedule(batch_size=32, epochs=2, cap=2, **schedule or {})
    return train(
        cls, cls.Config(**settings or {}), task, DATA.train, DATA.val, schedule, "accuracy", 1, device, **options
    )


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in NETWORK_METHODS if name not in SUBGRAPH_METHODS),
        *((name, {"mode": mode}) for name in SUBGRAPH_METHODS for mode in ("hard", "soft")),
        ("dlg", {"candidates": "all", "sample": "hard"}),
    ],
    ids=str,
)
def test_a_method_trains_as_on_the_cpu(device, name, settings):
    with device() as there:
        found = trained(built_in(name), there, settings)
        assert {each.device for each in (*found.method.parameters(), *found.method.buffers())} == {there}
    expected = trained(built_in(name), "cpu", settings)
    losses = [{term: values[0] for term, values in each.curves.items() if term != "val"} for each in (found, expected)]
    assert_close(*losses, rtol=0.02, atol=0.01)


@pytest.mark.parametrize("name", ["irm", "coral", "eerm", "dlg-plus"])
def test_a_node_task_trains_there(device, name):
    sample, cls = node_like(), built_in(name)
    with device() as there:
        found = train(
            cls, cls.Config(), sample.task, sample.split, sample.split, Schedule(epochs=2), "accuracy", 1, there
        )
        assert {each.device for each in (*found.method.parameters(), *found.method.buffers())} == {there}


@pytest.mark.parametrize("kind", ["gin", "gcn", "gcnconv", "gat", "pna", "leconv", "graphconv", "arma"])
def test_a_stopped_training_resumes_there(device, tmp_path, kind):
    options = {
        "backbone": {"kind": kind, "dropout": 0.2, "virtual_node": True},
        "schedule": {"noise": 1, "envs_per_batch": 2},
    }
    storage = Checkpointing(tmp_path / "run", tmp_path / "fits", 3600, "code")
    with device() as there:
        with pytest.raises(Stopped):
            trained(ERM, there, storage=storage, watcher=Counting(1), **options)
        resumed, unbroken = trained(ERM, there, storage=storage, **options), trained(ERM, there, **options)
    assert resumed.resumed_from_epoch == 1
    assert_close(resumed.curves["loss/risk"], unbroken.curves["loss/risk"], rtol=1e-3, atol=0)


def test_a_tensor_left_on_the_cpu_is_noticed(device):
    class Forgetful(ERM):
        def loss(self, batch, epoch):
            return {"risk": (self(batch.graphs).logits * torch.ones(3)).mean()}

    with device() as there, pytest.raises(RuntimeError, match="two devices"):
        trained(Forgetful, there)


def test_a_driver_that_is_too_old_is_named(monkeypatch):
    def refuse(index):
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040). Please update it.")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_device", refuse)
    with pytest.raises(GraphshiftError, match=r"too old \(found version 11040\). This torch needs a driver"):
        devices.set_up("cuda", 1)


def test_deterministic_sets_torch_and_cublas(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    try:
        devices.set_up("cpu", 1, deterministic=True)
        assert torch.are_deterministic_algorithms_enabled() and os.environ["CUBLAS_WORKSPACE_CONFIG"] == ":4096:8"
    finally:
        torch.use_deterministic_algorithms(False)
