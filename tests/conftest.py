"""Fixtures for tests of the built executable, whose path is in $HAARVEST.

def test_counts_trials(haarvest):
    job = haarvest.write_job(matrix="wbes", prior="bpsk", inputs=64, beta=1.1, ebn0_db=[2, 4], trials=10)
    haarvest("run", job, ranks=2)
    assert (haarvest.load_results("job.h5").trials == 10).all()
"""

import contextlib
import copy
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
PROGRAM_PATH = Path(os.environ.get("HAARVEST", REPOSITORY_ROOT / "build/haarvest")).resolve()

# Tests import the package of the same build.
sys.path.insert(0, str(PROGRAM_PATH.parent / "python"))

OPEN_MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    # Skips the search for fast networks, which is most of the time that MPI_Init takes.
    "OMPI_MCA_pml": "ob1",
    # All ranks share one machine, and Open MPI 5 complains about network interfaces that it cannot pair.
    "OMPI_MCA_btl": "^tcp",
}


def format_toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {format_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple | range):
        return "[" + ", ".join(map(format_toml, value)) + "]"
    if isinstance(value, str | Path):
        return json.dumps(str(value), ensure_ascii=False)
    return str(value).lower()


class Program:
    """Runs the executable in a private working directory, with a private cache."""

    def __init__(self, directory, cache_directory):
        self.path = PROGRAM_PATH
        self.directory = directory
        self.environment = os.environ | OPEN_MPI_ENVIRONMENT | {"XDG_CACHE_HOME": str(cache_directory)}
        self.processes = []
        self.mpi_directories = []

    def write_job(self, name="job.toml", /, **keys):
        """Writes a job file and returns its path. Keys set to None are omitted."""
        path = self.directory / name
        path.write_text("".join(f"{key} = {format_toml(v)}\n" for key, v in keys.items() if v is not None))
        return path

    def make_mpi_directory(self):
        """Creates a TMPDIR for one launch. Launches that share one race on Open MPI's session directory."""
        # Not under tmp_path, because the path of a socket must be short.
        self.mpi_directories.append(tempfile.mkdtemp(prefix="mpi-"))
        return self.mpi_directories[-1]

    def make_launcher_command(self, ranks):
        """Returns the mpirun prefix of a command line, for one launch."""
        options = ["--oversubscribe", "--bind-to", "none", "-np", str(ranks)]
        return ["env", f"TMPDIR={self.make_mpi_directory()}", "mpirun", *options]

    def make_command(self, *arguments, ranks=None):
        """Returns the command line, under mpirun if `ranks` is given."""
        return [*(self.make_launcher_command(ranks) if ranks else []), str(self.path), *map(str, arguments)]

    def start(self, *arguments, ranks=None, env=None, **options):
        """Starts the program and returns its Popen. It is stopped when the test ends."""
        defaults = {
            "cwd": self.directory,
            "env": self.environment | (env or {}),
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
        }
        self.processes.append(
            subprocess.Popen(self.make_command(*arguments, ranks=ranks), **defaults | options)
        )
        return self.processes[-1]

    def start_python(self, code, ranks=None, **options):
        """Starts a script that can import the package of this build, and returns its Popen."""
        (self.directory / "study.py").write_text(textwrap.dedent(code))
        interpreter = copy.copy(self)
        interpreter.path = Path(sys.executable)
        environment = {"PYTHONPATH": str(PROGRAM_PATH.parent / "python"), "OPENBLAS_NUM_THREADS": "1"}
        return interpreter.start("study.py", ranks=ranks, env=environment, **options)

    def __call__(self, *arguments, expected_status=0, timeout=120, **options):
        """Runs the program to completion and checks its exit status, unless `expected_status` is None."""
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(timeout=timeout)
        assert expected_status in (None, process.returncode), f"exit status {process.returncode}\n{stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def load_results(self, name="job.h5", **options):
        """Reads a result file into memory with xarray."""
        import xarray

        return xarray.load_dataset(self.directory / name, **options)

    def stop_processes(self):
        for process in self.processes:
            # SIGTERM first, which mpirun forwards to its ranks.
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(timeout=5)
            process.kill()
        for directory in self.mpi_directories:
            shutil.rmtree(directory, ignore_errors=True)


@pytest.fixture(scope="session")
def make_program(tmp_path_factory):
    """Makes a Program in a new directory, for fixtures that outlive one test."""
    programs = []

    def create_program():
        programs.append(Program(tmp_path_factory.mktemp("program"), tmp_path_factory.mktemp("cache")))
        return programs[-1]

    yield create_program
    for program in programs:
        program.stop_processes()


@pytest.fixture
def haarvest(tmp_path, tmp_path_factory):
    """A Program that runs in the test's `tmp_path`."""
    program = Program(tmp_path, tmp_path_factory.mktemp("cache"))
    yield program
    program.stop_processes()


@pytest.fixture(scope="session")
def repository_root():
    return REPOSITORY_ROOT


@pytest.fixture(scope="session")
def read_code_blocks():
    """Returns a function that reads the code blocks of a Markdown page whose language matches a regex."""

    def read_blocks(page, language):
        return re.findall(rf"(?ms)^```(?:{language})\n(.*?)^```", (REPOSITORY_ROOT / page).read_text())

    return read_blocks


@pytest.fixture(scope="session")
def compiler():
    """The C++ compiler that built the program."""
    cache = (PROGRAM_PATH.parent / "CMakeCache.txt").read_text()
    return re.search(r"(?m)^CMAKE_CXX_COMPILER:\w+=(.*)$", cache)[1]


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.environ.get("HAARVEST_CLUSTER_TESTS") != "1":
        pytest.skip("needs root and Slurm: set HAARVEST_CLUSTER_TESTS=1 to run it")
