import os

import pytest


@pytest.fixture(autouse=True)
def use_test_directory(haarvest, monkeypatch):
    """Gives in-process runs the test's working directory and the program's environment."""
    monkeypatch.chdir(haarvest.directory)
    for name, value in haarvest.environment.items():
        if os.environ.get(name) != value and not name.startswith("PYTEST"):
            monkeypatch.setenv(name, value)
    monkeypatch.setattr("tempfile.tempdir", haarvest.make_mpi_directory())


@pytest.fixture
def run_script(haarvest):
    """Runs a Python script to completion, and returns its stdout and stderr."""

    def run_to_completion(code, ranks=None, expected_status=0):
        process = haarvest.start_python(code, ranks)
        output, log = process.communicate(timeout=120)
        assert process.returncode == expected_status, log
        return output, log

    return run_to_completion
