"""How `make` finds a Python. Shell scripts stand in for the interpreters and for uv."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "scripts" / "make-venv.sh"
SUITABLE, TOO_NEW = "exit 0", '[ "$1" != -c ]'


@pytest.fixture
def make_venv(tmp_path):
    def make(programs, *words):
        for name, ending in programs.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f'#!/bin/sh\n[ "$1" = -c ] || echo {name} "$@"\n{ending}\n')
            (tmp_path / name).chmod(0o755)
        environment = {"PATH": f"{tmp_path}/first:{tmp_path}/second", "HOME": str(tmp_path)}
        return subprocess.run([SCRIPT, "env", *words], cwd=tmp_path, env=environment, capture_output=True, text=True)

    return make


@pytest.mark.parametrize("suitable", ["first/python3.12", "second/python3.11", ".pyenv/versions/3.12.1/bin/python3"])
def test_an_installed_python_is_found_behind_a_newer_one(make_venv, suitable):
    programs = {"first/python3": TOO_NEW, "first/python3.11": "exit 127", "first/uv": SUITABLE, suitable: SUITABLE}
    assert make_venv(programs).stdout == f"{suitable} -m venv env\n"


def test_without_one_uv_gets_it(make_venv):
    done = make_venv({"first/python3": TOO_NEW, "second/uv": SUITABLE})
    assert done.stdout == "second/uv venv --seed --clear --python 3.11 env\n"


def test_without_uv_it_is_installed_first(make_venv):
    done = make_venv({"first/python3": TOO_NEW, "build/uv/bin/pip": SUITABLE, "build/uv/bin/uv": SUITABLE})
    assert [line.split()[:2] for line in done.stdout.splitlines()] == [
        ["first/python3", "-m"],
        ["build/uv/bin/pip", "install"],
        ["build/uv/bin/uv", "venv"],
    ]


def test_a_chosen_python_that_is_too_new_is_refused(make_venv):
    done = make_venv({"first/python3": TOO_NEW, "second/python3.11": SUITABLE}, "python3")
    assert (done.returncode, done.stdout) == (1, "") and "not a Python 3.11 or 3.12" in done.stderr


def test_an_environment_on_another_python_is_made_anew(make_venv):
    programs = {"env/pyvenv.cfg": "", "env/bin/python": TOO_NEW, "second/python3.11": SUITABLE}
    assert make_venv(programs).stdout == "second/python3.11 -m venv --clear env\n"
