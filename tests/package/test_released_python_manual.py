"""The code of docs/python.md in release 0.2 runs unchanged."""

import pytest


@pytest.mark.slow
def test_released_python_page_runs(haarvest, read_code_blocks):
    blocks = read_code_blocks("tests/package/data/python_0.2.md", "python")
    assert len(blocks) > 5

    process = haarvest.start_python("\n".join(blocks))
    _, log = process.communicate(timeout=120)

    assert process.returncode == 0, log
