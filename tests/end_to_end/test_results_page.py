"""Runs the code of docs/results.md as it is written there."""

import os
import shutil
import subprocess
import sys

import pytest

PAGE = "docs/results.md"


def capture_output(program, *command):
    path = f"{program.path.parent}{os.pathsep}{os.environ['PATH']}"
    environment = program.environment | {"PATH": path, "MPLBACKEND": "agg"}
    return subprocess.check_output(command, cwd=program.directory, env=environment, text=True, timeout=120)


@pytest.fixture(scope="module")
def program(make_program, read_code_blocks):
    """A Program whose directory holds the output of the page's shell commands."""
    program = make_program()
    (program.directory / "ber.toml").write_text(read_code_blocks(PAGE, "toml")[0])
    capture_output(program, "sh", "-ec", "".join(read_code_blocks(PAGE, "sh")))
    return program


@pytest.fixture(scope="module")
def ber(program):
    return program.load_results("ber.h5").ber.sel(matrix="wbes", ebn0_db=6).item()


def test_python_examples(program, read_code_blocks, ber):
    lines = capture_output(
        program, sys.executable, "-c", "".join(read_code_blocks(PAGE, "python"))
    ).splitlines()

    assert lines[:3] == [str(ber), "['/matrix', '/ebn0_db']", f"{ber} trials 256"]
    measured, reported = map(float, lines[3].split())
    assert measured == pytest.approx(reported, rel=4 * (2 / 233) ** 0.5)  # 4 standard errors of a variance
    assert (program.directory / "ber.pdf").stat().st_size > 5000


@pytest.mark.skipif(shutil.which("octave-cli") is None, reason="needs Octave")
def test_octave_example(program, read_code_blocks, ber):
    assert (
        float(capture_output(program, "octave-cli", "--norc", "--eval", read_code_blocks(PAGE, "octave")[0]))
        == ber
    )


def test_every_variable_and_attribute_is_documented(program, repository_root):
    page = (repository_root / PAGE).read_text()
    points = program.load_results("pooled.h5")
    documentation = page + (program.directory / "ber.toml").read_text() + program("list").stdout

    assert [name for name in points.data_vars if f"`{name}`" not in page] == []
    assert [name for name in points.attrs if name not in documentation] == []
