import os
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from textwrap import dedent

import psutil
import pytest

from graphshift.benchmark import run, status
from graphshift.datasets.builtin.motifs import toy
from graphshift.datasets.cache import store

from .made_up_runs import fake as fake
from .made_up_runs import program as program

PRELUDE = """\
import ctypes, os, random, subprocess, sys, time
from dataclasses import dataclass
from pathlib import Path
import numpy as np, torch
from graphshift.methods import *
"""


@pytest.fixture(scope="session")
def put_toy():
    def put(cache, name="toy", seed=0):
        store.write(replace(toy(12, seed), name=name, provenance="imported"), cache / "imported" / name)
        return cache

    return put


@pytest.fixture(scope="session")
def toy_cache(tmp_path_factory, put_toy):
    return put_toy(put_toy(tmp_path_factory.mktemp("toys")), "toy2", seed=1)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def grid(toy_cache, out):
    """`run` on a tiny dataset, inside this process."""
    return partial(run, datasets="toy", protocol="quick", epochs=2, cache=toy_cache, out=out, workers=0, progress=False)


@pytest.fixture
def flags(toy_cache, out):
    return ["run", "--protocol", "quick", "--datasets", "toy", "--cache", str(toy_cache), "--out", str(out)]


@pytest.fixture
def plug_in(tmp_path):
    def write(body, name="mine.py"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(PRELUDE + dedent(body))
        return str(path)

    return write


@pytest.fixture(scope="session")
def results_of():
    """All that must be equal however a grid was run. The losses make it a strict test of the weights."""

    def read(out):
        slots = status(out)
        assert {slot.state for slot in slots} == {"done"}, [slot.reason for slot in slots]
        facts = ("val", "test", "best_epoch", "epochs", "curves", "rationale", "examples")
        return {(s.row.label, s.dataset, s.seed): [getattr(s.record, name) for name in facts] for s in slots}

    return read


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition, process=None, seconds=300):
        limit = time.monotonic() + seconds
        while not (value := condition()):
            assert process is None or process.poll() is None, process.communicate()
            assert time.monotonic() < limit
            time.sleep(0.05)
        return value

    return wait


@pytest.fixture(scope="session")
def alive():
    def check(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return check


@pytest.fixture
def start():
    """Starts the command in a process group of its own, which is ended after the test."""
    started = []

    def launch(*words, before="pass", **environment):
        # A shell's background job inherits an ignored SIGINT, which a terminal's doesn't.
        code = (
            "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
            f"{before}; from graphshift.benchmark.cli import main; sys.exit(main())"
        )
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-P", "-c", code, *map(str, words)]
        started.append(psutil.Popen(command, env=os.environ | environment, start_new_session=True, **pipes))
        return started[-1]

    yield launch
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, 9)
            process.communicate()
