"""The shipped results are whole and current, and what the project says of them follows from their records."""

import re
import subprocess
from pathlib import Path

import pytest

from graphshift.benchmark import results, status
from graphshift.benchmark.storage.files import read_records
from graphshift.benchmark.tables.choosing import read_runs
from graphshift.benchmark.tables.formats import as_text
from graphshift.benchmark.tables.output import all_tables

ROOT = Path(__file__).parents[2]
SHIPPED = ROOT / "results" / "shipped"
FOLDERS = sorted(path.parent for path in SHIPPED.rglob("about.txt"))
with_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="only git knows which files are shipped")


def tracked(*flags):
    listed = subprocess.check_output(["git", "-c", "safe.directory=*", "ls-files", *flags], cwd=SHIPPED, text=True)
    return {SHIPPED / name for name in listed.splitlines()}


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_records_rebuild_the_tables_byte_for_byte(folder):
    tables = all_tables(read_runs(folder))
    for path in [*folder.glob("table1.md"), *folder.glob("tables/*.md")]:
        assert path.read_text("utf-8") == as_text([tables[path.stem]], "md"), f"{path} is stale: run `make docs`."


@pytest.mark.parametrize("name", ["table1", "good_laptop", "node_tasks"])
def test_no_run_is_lacking_or_outdated(script, name):
    board = script(name)
    surveys = {grid.folder: script("grids").Survey(board.SHIPPED / grid.folder) for grid in board.GRIDS}
    assert {dataset for grid in board.GRIDS for dataset in surveys[grid.folder].lacking(grid)} == set()


@pytest.mark.parametrize("name", ["good", "modern"])
def test_an_unfinished_grids_runs_are_current_and_the_others_are_said_to_be_missing(script, name):
    (grid,), every = script(name).GRIDS, status(SHIPPED / name)
    need_environments = {"coral", "dann", "leci"} if name == "modern" else set()
    assert {slot.row.method for slot in every if slot.state == "skipped"} == need_environments
    slots = [slot for slot in every if slot.state != "skipped"]
    assert {slot.row.method for slot in slots} == set(grid.methods)
    assert {slot.state for slot in slots} <= {"done", "missing"}
    done = [slot for slot in slots if slot.state == "done"]
    assert len(done) == len(read_records(SHIPPED / name)) > 0
    survey = script("grids").Survey(SHIPPED / name)
    for method in {slot.row.method for slot in done}:
        own = [slot for slot in done if slot.row.method == method]
        assert survey.lacking(grid.part([method], max(s.seed for s in own), {s.dataset for s in own})) == []
    assert ("runs are still missing" in (SHIPPED / name / "README.md").read_text("utf-8")) == (len(done) < len(slots))


@with_git
def test_the_results_are_small_and_hold_no_weights():
    assert 0 < sum(path.stat().st_size for path in tracked()) < 30_000_000
    assert not [path for path in tracked() if path.suffix == ".safetensors"]


@with_git
def test_of_what_make_builds_git_has_exactly_what_the_docs_link_to(script):
    pages = script("passages").PAGES
    links = {(p.parent / link).resolve() for p in pages for link in re.findall(r"\]\(([^)#]+)", p.read_text("utf-8"))}
    built = {path for path in links if SHIPPED in path.parents and {"tables", "figures", "table1.md"} & set(path.parts)}
    assert tracked("--cached", "--ignored", "--exclude-standard") == built, "Add a file with `git add --force`."


def test_the_generated_passages_are_current(script):
    passages = script("passages")
    texts = [page.read_text("utf-8") for page in passages.PAGES]
    assert any(map(passages.PASSAGE.search, texts))
    assert list(map(passages.filled, texts)) == texts, "Run `make docs`."


def test_a_passage_follows_the_records_and_leaves_the_prose_alone(script):
    view = "table1/ablation --methods erm --datasets mnist-75sp"
    found = script("passages").filled(
        f"In <!-- hours {view} --seeds 2 -->9<!-- end --> h: <!-- table {view} -->old<!-- end -->."
    )
    runs = results(SHIPPED / "table1" / "ablation", methods="erm", datasets="mnist-75sp")
    assert found.startswith(
        f"In <!-- hours {view} --seeds 2 -->{runs.seconds[:2].sum() / 3600:.1f}<!-- end --> h: <!--"
    )
    assert found.endswith(f"| ERM | {runs.test.mean():.2f} ± {runs.test.std():.2f} |\n\n<!-- end -->.")
