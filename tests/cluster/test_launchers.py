"""Launchers and schedulers of other clusters. Mock scripts replace those that are not installed."""

import contextlib
import os
import signal
import subprocess

import pytest
from cluster_support import UNBOUNDED_JOB, read_trial_counts, wait_for_rank_pids, wait_until

SHORT_JOB = UNBOUNDED_JOB | {"matrix": "wbes", "trials": 5}


class MockCluster:
    """A shell in a Slurm job, with mock commands first on its PATH."""

    def __init__(self, haarvest, repository_root):
        self.haarvest = haarvest
        self.script_directory = repository_root / "slurm"
        self.bin_directory = haarvest.directory / "bin"
        self.bin_directory.mkdir()
        self.environment = haarvest.environment | {
            "PATH": f"{self.bin_directory}:{os.environ['PATH']}",
            "HAARVEST": str(haarvest.path),
            "SLURM_JOB_ID": "7",
        }
        self.processes = []
        self.set_default_mpi("pmi2")
        self.mock_command("srun", 'while [[ $1 == --* ]]; do shift; done; exec "$@"')

    def mock_command(self, name, code):
        (self.bin_directory / name).write_text(f"#!/bin/bash\n{code}\n")
        (self.bin_directory / name).chmod(0o755)

    def set_default_mpi(self, name):
        self.mock_command(
            "scontrol", f'if [[ $1 == show ]]; then echo "MpiDefault   = {name}"; else echo "$@"; fi'
        )

    def start(self, *command, **variables):
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=self.haarvest.directory,
            env=self.environment | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.processes.append(process)
        return process

    def __call__(self, *command, expected_status=0, **variables):
        process = self.start(*command, **variables)
        log = process.communicate(timeout=60)[0]
        assert process.returncode == expected_status, log
        return log


@pytest.fixture
def cluster(haarvest, repository_root):
    cluster = MockCluster(haarvest, repository_root)
    yield cluster
    # A script that fails its test may leave ranks computing.
    for process in cluster.processes:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)


@pytest.mark.parametrize(
    ("rank", "size"), [("PMI_RANK", "PMI_SIZE"), ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")]
)
def test_reports_launcher_of_other_mpi_implementation(haarvest, rank, size):
    job = haarvest.write_job(**SHORT_JOB)
    ranks = [
        haarvest.start("run", job, env={rank: index, size: "2", "TMPDIR": haarvest.make_mpi_directory()})
        for index in "01"
    ]
    first, second = (process.communicate(timeout=60)[1] for process in ranks)
    assert [process.returncode for process in ranks] == [2, 2]
    assert f"the launcher started 2 processes ({size}), but MPI sees 1" in first
    assert "haarvest:" not in second
    assert not (haarvest.directory / "job.h5").exists()


def test_single_rank_runs_consecutive_jobs(haarvest, cluster):
    two_runs = '"$0" run "$1" -o a.h5 && "$0" run "$1" -o b.h5'
    cluster(
        *haarvest.make_launcher_command(1),
        "bash",
        "-c",
        two_runs,
        haarvest.path,
        haarvest.write_job(**SHORT_JOB),
    )
    assert (haarvest.load_results("b.h5").trials == 5).all()


@pytest.mark.parametrize("tasks", ["1", "4"])
def test_serial_run_works_under_srun_pty(haarvest, tasks):
    step = {"SLURM_JOB_ID": "7", "SLURM_JOBID": "7", "SLURM_STEP_ID": "0", "SLURM_STEPID": "0"}
    task = {"SLURM_STEP_NUM_TASKS": tasks, "SLURM_PROCID": "0", "PMIX_RANK": "0", "SLURM_NODELIST": "n1"}
    haarvest("run", haarvest.write_job(**SHORT_JOB), env=step | task | {"SLURM_PTY_PORT": "40000"})
    assert haarvest.load_results().ranks == 1


def test_sighup_stops_run_when_mpi_init_replaces_handler(haarvest, compiler):
    (haarvest.directory / "ucx.cpp").write_text("""
        #include <csignal>
        extern "C" int PMPI_Init_thread(int*, char***, int, int*);
        extern "C" int MPI_Init_thread(int* count, char*** arguments, int required, int* provided) {
          std::signal(SIGHUP, [](int) {});
          return PMPI_Init_thread(count, arguments, required, provided);
        }
    """)
    subprocess.run(
        [compiler, "-shared", "-fPIC", "ucx.cpp", "-o", "ucx.so"], cwd=haarvest.directory, check=True
    )
    *launcher, program = haarvest.make_command(ranks=2)
    run = subprocess.Popen(
        [
            *launcher,
            "env",
            "--default-signal=HUP",
            "LD_PRELOAD=./ucx.so",
            program,
            "run",
            haarvest.write_job(**UNBOUNDED_JOB),
        ],
        cwd=haarvest.directory,
        env=haarvest.environment,
        stderr=subprocess.PIPE,
        text=True,
    )
    haarvest.processes.append(run)
    assert "trials/s" in run.stderr.readline()
    os.kill(wait_for_rank_pids(run, 2)[1], signal.SIGHUP)
    assert "Stopped by SIGHUP" in run.communicate(timeout=20)[1]


def test_mpirun_sbatch_stops_gracefully_when_mpirun_is_script(haarvest, cluster):
    real_launcher = " ".join(haarvest.make_launcher_command(2))
    cluster.mock_command("mpirun", f'PATH=${{PATH#*:}} {real_launcher} "$@"; exit $?')
    batch = cluster.start(
        cluster.script_directory / "mpirun.sbatch",
        haarvest.write_job(**UNBOUNDED_JOB),
        "--checkpoint",
        "0.1s",
    )
    wait_until(lambda: read_trial_counts(haarvest.directory / "job.h5").any())
    batch.send_signal(signal.SIGUSR1)
    assert "Stopped by SIGUSR1" in batch.communicate(timeout=20)[0]
    assert batch.returncode == 75


@pytest.mark.parametrize("script", ["srun.sbatch", "requeue.sbatch"])
@pytest.mark.parametrize(
    ("default", "requested", "expected"),
    [("cray_shasta", "", ""), ("none", "", "pmix"), ("(null)", "", "pmix"), ("none", "pmi2", "pmi2")],
)
def test_scripts_preserve_default_mpi_type(cluster, script, default, requested, expected):
    cluster.set_default_mpi(default)
    cluster.mock_command("srun", 'echo "type=$SLURM_MPI_TYPE $*"')
    log = cluster(cluster.script_directory / script, "job.toml", SLURM_MPI_TYPE=requested)
    assert log.startswith(f"type={expected} ")
    assert "--mpi" not in log


@pytest.mark.parametrize("script", ["srun.sbatch", "requeue.sbatch"])
def test_scripts_return_run_status_when_srun_returns_137(haarvest, cluster, script):
    cluster.mock_command("srun", '"${@:2}"; exit 137')
    cluster(cluster.script_directory / script, haarvest.write_job(**SHORT_JOB))
    log = cluster(
        cluster.script_directory / script,
        haarvest.write_job("long.toml", **UNBOUNDED_JOB),
        "--time-limit",
        "0.1s",
        expected_status=75,
    )
    assert ("requeue 7" in log) == (script == "requeue.sbatch")
    cluster.mock_command("srun", "exit 137")
    cluster(cluster.script_directory / script, "job.toml", expected_status=137)
    assert not list(haarvest.directory.glob(".haarvest-status*"))


# Mock sbatch: runs a script, or each array task, synchronously. Enforces Slurm's default index limit.
MOCK_SBATCH = """
while [[ $1 == -* ]]; do
  [[ $1 != --array=* ]] || { range=${1#*=}; range=${range%\\%*}; last=${range#*-}; }
  shift
done
((${last:-0} <= 1000)) || { echo "Invalid job array specification" >&2; exit 1; }
if [[ -z $last ]]; then "$@" >&2; fi
for task in ${last:+$(seq "${range%-*}" "$last")}; do
  SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=$task "$@" >&2
done
echo 7
"""


@pytest.mark.parametrize(
    ("seed_ranges", "seeds"), [("2001-2002", [2001, 2002]), ("3,2001-2005:2%2", [3, 2001, 2003, 2005])]
)
def test_seeds_may_exceed_slurm_max_array_index(haarvest, cluster, seed_ranges, seeds):
    cluster.mock_command("sbatch", MOCK_SBATCH)
    cluster(cluster.script_directory / "seeds.sh", haarvest.write_job(**SHORT_JOB), seed_ranges)
    assert list(haarvest.load_results("job.seeds.h5").seed) == seeds


def test_merge_uses_only_seeds_of_latest_array(haarvest, cluster):
    cluster.mock_command("sbatch", MOCK_SBATCH)
    job = haarvest.write_job(**SHORT_JOB)
    cluster(cluster.script_directory / "seeds.sh", job, "1-3")
    cluster(cluster.script_directory / "seeds.sh", job, "1-2")
    assert list(haarvest.load_results("job.seeds.h5").seed) == [1, 2]
    cluster(cluster.script_directory / "merge.sbatch", job, "--pool")
    assert (haarvest.load_results("job.seeds.h5").trials == 10).all()


def test_seeds_are_split_across_arrays(cluster):
    cluster.mock_command("sbatch", 'echo "$*" | cut -c1-200 >&2; echo 7')
    log = cluster(cluster.script_directory / "seeds.sh", "job.toml", "1-1500")
    assert "--array=0-999 " in log and "--array=0-499 " in log and "--dependency=afterok:7:7 " in log
    assert "are no seeds" in cluster(
        cluster.script_directory / "seeds.sh", "job.toml", "1..8", expected_status=2
    )


@pytest.mark.parametrize(
    "limit", [{"SLURM_MEM_PER_NODE": "3000"}, {"SLURM_MEM_PER_CPU": "200", "SLURM_CPUS_ON_NODE": "16"}]
)
def test_bootstrap_limits_parallelism_to_slurm_memory(haarvest, cluster, repository_root, limit):
    (haarvest.directory / "bootstrap").write_bytes((repository_root / "bootstrap").read_bytes())
    cluster.mock_command("nproc", "echo 16")
    (haarvest.directory / "build").mkdir()
    (haarvest.directory / "build/CMakeCache.txt").touch()
    # bootstrap skips a CMake on PATH that reports no supported version.
    cluster.mock_command(
        "cmake",
        '[[ $1 != --version ]] || echo "cmake version 4.4.0"\n'
        '[[ $1 != --build ]] || echo "compilers: $CMAKE_BUILD_PARALLEL_LEVEL"',
    )
    log = cluster(
        "bash", "bootstrap", "build", HAARVEST_PACKAGES="none", CMAKE_BUILD_PARALLEL_LEVEL="", **limit
    )
    assert "compilers: 1\n" in log
