"""Fixtures that package the build around $HAARVEST, and build users' projects with the same tools."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest


def run_command(*command, **options):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert result.returncode == 0, result.stdout[-5000:]
    return result.stdout


class Build:
    """The build directory under test."""

    def __init__(self, directory):
        self.directory = directory
        self.cache = dict(re.findall(r"(?m)^(\w+):\w+=(.*)$", (directory / "CMakeCache.txt").read_text()))

    def unpack_package(self, directory):
        """Makes the package and unpacks it, to a prefix that was unknown at build time."""
        run_command(self.cache["CMAKE_CPACK_COMMAND"], "-B", directory / "packed", cwd=self.directory)
        (archive,) = (directory / "packed").glob("*.tar.gz")
        run_command("tar", "xf", archive, "-C", directory)
        shutil.rmtree(directory / "packed")
        (tree,) = directory.iterdir()
        return tree.rename(directory / "moved prefix")

    def get_tool_options(self, prefix=""):
        """The options that give CMake this build's compilers and libraries, and the packages in `prefix`."""
        tools = ["CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER", "CMAKE_CXX_COMPILER_LAUNCHER", "HAARVEST_PYTHON"]
        options = [f"-D{name}={self.cache[name]}" for name in tools if name in self.cache]
        return [*options, f"-DCMAKE_PREFIX_PATH={prefix};{self.cache.get('CMAKE_PREFIX_PATH', '')}"]

    def build_project(self, project, *options, prefix="", target="all"):
        """Builds a user's project into its directory `build`."""
        cmake, options = self.cache["CMAKE_COMMAND"], (*self.get_tool_options(prefix), *options)
        run_command(cmake, "-B", "build", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *options, cwd=project)
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "2")
        run_command(cmake, "--build", "build", "--target", target, "--parallel", jobs, cwd=project)


@pytest.fixture(scope="session")
def build(make_program):
    return Build(make_program().path.parent)


@pytest.fixture(scope="session")
def prefix(build, tmp_path_factory):
    return build.unpack_package(tmp_path_factory.mktemp("installed"))


def read_named_code_blocks(page):
    """The code blocks of a Markdown page, keyed by the comment on their first line."""
    matches = re.findall(
        r"(?ms)^```\w+\n((?://|#) ([^\n]+)\n.*?)^```", (Path(__file__).parent / page).read_text()
    )
    return {name: block for block, name in matches}


# The pages in data/ are verbatim copies from a release. Users have copied their code, so never edit them.
RELEASED_BLOCKS = read_named_code_blocks("data/extending_0.2.md")
CURRENT_BLOCKS = read_named_code_blocks("../../docs/extending.md")


@pytest.fixture(
    scope="session", params=["released"] if CURRENT_BLOCKS == RELEASED_BLOCKS else ["released", "current"]
)
def tutorial(request):
    """The code of docs/extending.md as it was released, and as it is now if that differs."""
    return RELEASED_BLOCKS if request.param == "released" else CURRENT_BLOCKS


STUDY_SCRIPT = """
import haarvest, numpy

@haarvest.decoder("mine")
def mine(H, y, noise_variance):
    return numpy.linalg.pinv(H) @ y[..., None]

results = haarvest.run(matrix="gaussian", size="8x4", prior="qpsk", snr_db=3, decoder=["mine", "zf"], ranks=2)
assert results.ranks == 2 and results.bit_errors[0] == results.bit_errors[1] > 0
"""


@pytest.fixture
def check_python_package(haarvest, read_code_blocks):
    """Runs the README's example and a study on two ranks, with an interpreter that must find the package."""

    def run_examples(python, variables):
        (haarvest.directory / "example.py").write_text(read_code_blocks("README.md", "python")[0])
        (haarvest.directory / "study.py").write_text(STUDY_SCRIPT)
        options = {"cwd": haarvest.directory, "env": haarvest.environment | variables}
        run_command(python, "study.py", **options)
        run_command(*haarvest.make_launcher_command(2), python, "study.py", **options)
        run_command(python, "example.py", **options)
        assert [path for path in haarvest.directory.iterdir() if path.suffix in (".pdf", ".png")]

    return run_examples
