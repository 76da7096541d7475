"""`--protocol ./mine.toml`."""

import shlex
from pathlib import Path

import pytest

from graphshift.benchmark import status
from graphshift.benchmark.cli import main
from graphshift.benchmark.protocols.loader import load_protocol
from graphshift.benchmark.storage.records import PARTS
from graphshift.datasets import GraphshiftError

from ..plugins.test_backbones import NET

MINE = """
class Mine(IRM):
    @dataclass(frozen=True)
    class Config(IRM.Config):
        margin: float = 0.5
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def file(lines, name="mine.toml", extends="quick", encoding="utf-8"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text((f'extends = "{extends}"\n' if extends else "") + lines, encoding)
        return f"./{name}"

    return file


def test_two_lines_change_one_value_and_inherit_the_rest(write):
    mine = load_protocol(write("data.all.schedule.lr = 3e-4\r\n", extends="laptop", encoding="utf-8-sig"))
    laptop = load_protocol("laptop")
    assert (mine.name, mine.version, mine.seeds, mine.datasets) == ("mine", 1, 3, laptop.datasets)
    setup, base = mine.setup("molhiv"), laptop.setup("molhiv")
    assert (setup.schedule.lr, setup.schedule.patience, setup.architecture) == (3e-4, 10, base.architecture)


def test_a_file_may_extend_a_file_and_the_kept_copy_is_the_same_protocol(write, grid, out):
    write("version = 3\nseeds = 2\n[data.toy]\narchitecture.classifier.width = 8", "base.toml")
    path = write("[data.all.schedule]\nlr = 0.01", "study/mine.toml", extends="../base.toml")
    grid("erm", protocol=path)
    recipe = status(out)[1].record.recipe
    assert (recipe.protocol, recipe.protocol_version) == ("mine", 3)
    assert (recipe.schedule["lr"], recipe.architecture["classifier"]["width"]) == (0.01, 8)
    (copy,) = out.glob("protocols/*/study/mine.toml")
    write("data.all.schedule.lr = 0.02", "study/mine.toml", extends="../base.toml")
    assert grid("erm", protocol=copy).trained == 0
    assert grid("erm", protocol=path).trained == 2 and len(list(out.glob("protocols/*"))) == 2


def test_a_file_that_extends_nothing_must_be_complete(write):
    lines = 'datasets = ["tpg"]\n[data.tpg]\nschedule.epochs = 7\n'
    lines += "".join(f'architecture.{part} = {{ kind = "gcn", layers = 1, width = 4 }}\n' for part in PARTS)
    alone = load_protocol(write(lines, extends=None))
    assert (alone.seeds, alone.setup("tpg-0.8-0.9").schedule.epochs) == (1, 7)
    with pytest.raises(GraphshiftError, match=r"wrong for molhiv.*`schedule`.*extends"):
        alone.setup("molhiv")


def test_a_file_holds_values_for_plug_ins_and_names_a_backbone_beside_it(write, grid, out, plug_in, caplog):
    plug_in(NET, "study/net.py")
    lines = """
        [data.all]
        architecture.generator.kind = "./net.py:Net"
        methods.irm = { weight = 7, backbone = "net.py" }
        methods.Mine = { margin = 2, schedule.lr = 0.01 }
        methods.Absent = { anything = 1 }
    """
    grid([plug_in(MINE), "dlg"], protocol=write(lines, "study/mine.toml"))
    mine, dlg = (slot.record for slot in status(out))
    assert mine.row.label == "Mine backbone=Net epochs=2 lr=0.01"
    assert mine.recipe.settings.items() >= {"weight": 7, "margin": 2}.items()
    assert [dlg.recipe.architecture[part]["kind"] for part in ("generator", "classifier")] == ["Net", "gin"]
    assert "values for Absent are unused" in caplog.text


def test_editing_a_methods_values_outdates_the_rows_that_read_them(write, grid, out, tmp_path, plug_in):
    grid(["erm", "dir", "ciga"], protocol=write("data.all.methods.subgraph.ratio = 0.2"))
    edited = write("data.all.methods.subgraph.ratio = 0.8")
    grid(plug_in(MINE), protocol=edited, baselines=out, out=tmp_path / "new")
    assert {slot.row.method for slot in status(tmp_path / "new")} == {"erm", "Mine"}
    grid("ciga", protocol=edited)
    assert {slot.row.method: slot.reason for slot in status(out)} == {
        "erm": None,
        "ciga": None,
        "dir": "the protocol's methods.subgraph has changed",
    }


def test_a_datasets_path_starts_at_the_file(write):
    mine = load_protocol(write('datasets = ["ki|./data.py:mine", "tpg"]', "study/mine.toml"))
    assert mine.datasets == (f"ki|{Path('study/data.py').resolve()}:mine", "tpg")


def test_commands_find_its_results_by_its_name(write, toy_cache, capsys):
    path, where = write('datasets = ["toy"]'), ["--cache", str(toy_cache), "--workers", "0"]
    assert main(["run", "--protocol", path, "--methods", "erm", "--epochs", "1", *where]) == 0
    (slot,) = status("results/mine")
    assert main([*shlex.split(slot.record.command)[1:], *where]) == 0 and status("results/mine") == [slot]
    capsys.readouterr()
    assert main(["table", "--protocol", path]) == 0 and "protocol mine" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("seed = 3", "Did you mean 'seeds'"),
        ("seeds = 0", "Bad value '0' for seeds"),
        ("[data.all]\nseeds = 3", "belongs at the top"),
        ("lr = 0.1", "Did you mean data.all.schedule.lr"),
        ("data.tpg.architecture.width = 8", "generator.width and data.tpg.architecture.classifier.width"),
        ("data.tpg.architecture.generator.widht = 8", "in data.tpg.architecture.generator, 'widht'. .* 'width'"),
        ("data.tpg.architecture.generator.source_hash = 'a'", "Unknown key"),
        ("data.tpg.architecture.generator.kind = 'gta'", "Did you mean 'gat'"),
        ("data.tpg.architecture.pool = 'maximum'", "Did you mean 'max'"),
        ("data.tpg.schedule.epoch = 3", "Did you mean 'epochs'"),
        ("data.tpg.schedule.cap = 3", "Unknown key"),
        ("data.tpg.schedule.lr = inf", "finite"),
        ("data.tpg.schedule = 3", "must be a table"),
        ("data.tpg.shedule = {}", "Did you mean 'schedule'"),
        ("data.ec50.sources = ['oficial']", "Did you mean 'official'"),
        ("[data.tpg-0.8-0.9]", "needs quotes"),
        ("[data.tyo]", "Did you mean 'toy'"),
        ("data.tpg.methods.gla = {}", "Did you mean 'gala'"),
        ("data.tpg.methods.DLG = {}", "Did you mean 'dlg'"),
        ("data.tpg.methods.Mnie = {}", "Did you mean 'Mine'"),
        ("data.tpg.methods.Mine.margn = 1", "Did you mean 'margin'"),
        ("data.tpg.methods.dlg.alpha = 2", "between 0 and 1"),
        ("data.tpg.methods.subgraph.ratoi = 1", "Did you mean 'ratio'"),
        ("data.all.schedule.lr = 0,1", "isn't valid TOML.*line 2"),
    ],
)
def test_a_fault_is_refused_also_in_a_table_that_the_command_does_not_use(write, grid, out, plug_in, lines, message):
    with pytest.raises(GraphshiftError, match=f"protocol mine.toml.*{message}"):
        grid(plug_in(MINE), protocol=write(lines))
    assert not out.exists()


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"extends": "lapto"}, "Did you mean 'laptop'"),
        ({"extends": "mine.toml"}, "extends itself"),
        ({"extends": "./base.toml"}, "no protocol file"),
        ({"extends": None}, 'extends = "laptop"'),
        ({"name": "laptop.toml"}, "name of a built-in"),
        ({"encoding": "utf-16"}, "Save it as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_a_protocol_is_refused(write, how, message):
    with pytest.raises(GraphshiftError, match=message):
        load_protocol(write("", **how))
