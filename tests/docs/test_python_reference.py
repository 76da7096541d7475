"""The reference has a section for each public name, which names all its arguments."""

import inspect
import re
from importlib import import_module

import pytest

from graphshift.methods import Method

PACKAGES = ["graphshift.benchmark", "graphshift.datasets", "graphshift.methods", "graphshift.methods.nn"]


def code_words(text):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", text))))


def sections(text, package):
    """By name, the words in code type under the heading that has this name."""
    part = text.split(f"\n## {package}\n")[1].split("\n## ")[0]
    found = (section.partition("\n") for section in part.split("\n### ")[1:])
    return {name: code_words(body) for heading, _, body in found for name in code_words(heading)}


def arguments(function):
    return set(inspect.signature(function).parameters) - {"self"}


def words_to_document(public):
    if inspect.isfunction(public):
        return arguments(public)
    words = set(getattr(public, "_fields", ()))
    is_heir = issubclass(public, Method) and public is not Method
    if is_heir and public.__name__ != "SubgraphMethod":
        return words
    for name, member in vars(public).items():
        function = getattr(member, "__func__", member)
        if not inspect.isfunction(function) or (is_heir and hasattr(Method, name)):
            continue
        if name in ("__init__", "__call__"):
            words |= arguments(function) - {"args", "kwargs"}
        elif not name.startswith("_"):
            words |= {name, *arguments(function)} - {"cls"}
    return words


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_name_and_argument_is_documented(pages, package):
    module, documented = import_module(package), sections(pages["docs/python.md"].text, package)
    assert documented.keys() == set(module.__all__)
    missing = {name: words_to_document(getattr(module, name)) - words for name, words in documented.items()}
    assert {name: words for name, words in missing.items() if words} == {}
