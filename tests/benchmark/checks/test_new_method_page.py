import re
from pathlib import Path

import pytest

from graphshift.benchmark import check

ROOT = Path(__file__).parents[3]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_first_method_is_the_example_file():
    assert python_blocks("new-method.md") == [(ROOT / "examples/worst_environment.py").read_text()]


@pytest.mark.parametrize("code", python_blocks("plug-ins.md"), ids=lambda code: re.search(r"class (\w+)", code)[1])
def test_the_other_methods_pass(code, tmp_path):
    (tmp_path / "mine.py").write_text(code)
    (result,) = check(str(tmp_path / "mine.py"))
    assert result.passed, str(result)
