"""Runs the Python examples of the manual and of the docstrings."""

import doctest
import re

import pytest

import haarvest as hv


@pytest.mark.slow
def test_python_page_examples_run(repository_root, run_script):
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (repository_root / "docs/python.md").read_text())
    assert len(blocks) > 5
    run_script("\n".join(blocks))


@pytest.mark.parametrize("name", ["decode", "decoder", "draw", "open", "run", "theory"])
def test_docstring_examples_match_output(name):
    (example,) = doctest.DocTestFinder(recurse=False).find(getattr(hv, name), globs={"haarvest": hv})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)
