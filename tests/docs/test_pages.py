"""Links lead somewhere, every page and folder is described, and examples leave the shipped results alone."""

import ast
import re
from argparse import ArgumentParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parents[2]


def links(page):
    inline = (child for token in page.tokens for child in token.children or ())
    targets = (urlsplit(target) for child in inline if (target := child.attrGet("href") or child.attrGet("src")))
    return [target for target in targets if not target.scheme]


def anchors(page):
    """As GitHub makes them."""
    titles = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.text, flags=re.DOTALL), re.MULTILINE)
    slugs = [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]
    return {f"{slug}-{n}" if (n := slugs[:i].count(slug)) else slug for i, slug in enumerate(slugs)}


def test_every_link_has_its_file_and_heading(pages):
    headings = {page.path.resolve(): anchors(page) for page in pages.values()}
    broken = []
    for name, page in pages.items():
        for link in links(page):
            target = (page.path.parent / unquote(link.path) if link.path else page.path).resolve()
            if not target.exists() or (link.fragment and link.fragment not in headings.get(target, ())):
                broken.append(f"{name}: {link.geturl()}")
    assert broken == []


def test_the_index_lists_every_page(pages):
    listed = {f"docs/{link.path}" for link in links(pages["docs/README.md"])}
    assert pages.keys() - listed == {"README.md", "docs/README.md"}


def test_the_architecture_covers_every_folder_of_the_packages(pages):
    packages = [path.parent for name in ("benchmark", "methods", "datasets") for path in (ROOT / name).rglob("*.py")]
    (diagram,) = pages["docs/architecture.md"].blocks("text")
    assert {folder.name for folder in packages} - set(re.findall(r"\w+", diagram)) == set()


def is_shipped(protocol, out):
    return Path(out or f"results/{protocol}").is_relative_to("results/laptop")


def writes_shipped_results(words):
    if words[:2] == ["python", "run_benchmark.py"]:
        words = ["graphshift", *words[2:]]
    if Path(words[0]).name != "graphshift" or words[1] not in ("run", "table", "report"):
        return False
    parser = ArgumentParser(allow_abbrev=False)
    parser.add_argument("--protocol", default="laptop")
    parser.add_argument("--out")
    return is_shipped(**vars(parser.parse_known_args(words[2:])[0]))


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("graphshift run --datasets tpg", True),
        ("graphshift report --out=results/laptop/ablation", True),
        ("graphshift table --protocol quick --out ./results/laptop", True),
        ("graphshift run --protocol quick", False),
        ("graphshift table --out results/mine", False),
        ("graphshift status", False),
    ],
)
def test_a_command_that_writes_there_is_recognised(command, writes):
    assert writes_shipped_results(command.split()) == writes


def test_no_command_writes_into_the_shipped_results(pages):
    assert [words for page in pages.values() for words in page.commands() if writes_shipped_results(words)] == []


def test_no_python_example_writes_into_the_shipped_results(pages):
    for code in (code for page in pages.values() for code in page.blocks("python")):
        assert "results/laptop" not in code
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "run":
                given = {each.arg: ast.unparse(each.value).strip("'") for each in node.keywords}
                assert not is_shipped(given.get("protocol", "laptop"), given.get("out")), code
