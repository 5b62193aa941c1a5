"""A build for another CPU reports the mismatch before any other code runs."""

import platform
import subprocess
from pathlib import Path

import pytest

PROGRAM = """
#include <cstdio>
const int initialised = std::fputs("initialised", stderr);
int main(int argc, char**) { if (argc > 1) asm("ud2"); }
"""

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86 instructions")


@pytest.fixture
def compile_and_run(tmp_path, repository_root, build, compiler):
    def run_program(flag, *arguments):
        (tmp_path / "main.cpp").write_text(PROGRAM)
        sources = ["main.cpp", repository_root / "runner/cpu_check.cpp"]
        includes = [f"-I{repository_root}", f"-I{build.directory}/include"]
        subprocess.run([compiler, "-std=c++23", flag, *includes, *sources], cwd=tmp_path, check=True)
        return subprocess.run([tmp_path / "a.out", *arguments], capture_output=True, text=True)

    return run_program


@pytest.mark.skipif(
    "fma4" in Path("/proc/cpuinfo").read_text(), reason="this CPU is one of the few with FMA4"
)
def test_reports_missing_feature_before_static_initialisers(compile_and_run):
    result = compile_and_run("-mfma4")
    assert result.returncode == 1
    assert result.stderr.startswith("haarvest: this CPU lacks ")
    assert "HAARVEST_ARCH" in result.stderr


def test_reports_illegal_instruction_at_run_time(compile_and_run):
    result = compile_and_run("-march=x86-64", "trap")
    assert result.returncode == 1
    assert result.stderr.startswith("initialisedhaarvest: this CPU lacks an instruction")
