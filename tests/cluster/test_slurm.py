"""The batch scripts on a real Slurm, and a run over TCP. Both test beds are private network namespaces."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from cluster_support import UNBOUNDED_JOB, assert_matches_new_run, read_trial_counts, wait_until

pytestmark = [pytest.mark.root, pytest.mark.slow]

WBES_JOB = UNBOUNDED_JOB | {"matrix": "wbes"}


@contextlib.contextmanager
def start_testbed(script, haarvest, **variables):
    """Starts a testbed, and yields a function that runs its script and returns the stdout."""
    # Not under tmp_path: the path of a socket must be short.
    with tempfile.TemporaryDirectory(prefix="haarvest-") as directory:
        os.chmod(directory, 0o755)
        environment = (
            haarvest.environment | {"TESTBED": directory, "NAME": f"haarvest{os.getpid()}"} | variables
        )

        def run_testbed_script(*arguments, stdout=subprocess.PIPE):
            command = [Path(__file__).parent / "testbed" / script, *map(str, arguments)]
            return subprocess.run(
                command,
                cwd=haarvest.directory,
                env=environment,
                stdout=stdout,
                text=True,
                timeout=90,
                check=True,
            ).stdout

        try:
            run_testbed_script("up", stdout=subprocess.DEVNULL)
            yield run_testbed_script
        finally:
            run_testbed_script("down")


@pytest.fixture
def slurm(haarvest, repository_root):
    """Runs a command on the cluster. The executable, scripts and job files have a space in their paths."""
    haarvest.directory /= "my work"
    shutil.copytree(repository_root / "slurm", haarvest.directory / "slurm scripts")
    program = haarvest.directory / "haarvest"
    program.symlink_to(haarvest.path)
    with start_testbed("slurm.sh", haarvest, HAARVEST=str(program)) as run_testbed_script:
        yield lambda *command: run_testbed_script("run", *command)


def submit_job(slurm, script, *arguments):
    return slurm(
        "sbatch", "--parsable", "--nodes=2", "--time=60", f"slurm scripts/{script}", *arguments
    ).strip()


def list_queued_jobs(slurm, *states):
    return slurm("squeue", "--noheader", "--array", "--format=%i", *states).split()


def get_job_state(slurm, job):
    return re.search(r"JobState=(\S+).*ExitCode=(\S+)", slurm("scontrol", "show", "job", "-o", job)).groups()


def find_rank_pids(directory):
    """Yields the ids of the haarvest processes whose working directory is `directory`."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "comm").read_text() == "haarvest\n" and (process / "cwd").resolve() == directory:
                yield int(process.name)


def trigger_time_limit(slurm, directory):
    """Slurm checks time limits every 30 s. The ranks are stopped until then; its warning sends SIGCONT."""
    for pid in find_rank_pids(directory):
        os.kill(pid, signal.SIGSTOP)
    for job in list_queued_jobs(slurm, "--states=RUNNING"):
        slurm("scontrol", "update", f"JobId={job}", "TimeLimit=2")
    wait_until(
        lambda: not list_queued_jobs(slurm, "--states=RUNNING,COMPLETING"),
        timeout_seconds=90,
        poll_interval=0.5,
    )
    for job in list_queued_jobs(slurm):
        slurm("scontrol", "update", f"JobId={job}", "TimeLimit=60")


def test_each_script_stops_at_time_limit_and_resumes(haarvest, slurm):
    names = ["by srun", "by mpirun", "requeued", "array"]
    jobs = {name: haarvest.write_job(f"{name}.toml", **WBES_JOB) for name in names}
    outputs = [haarvest.directory / f"{name}.h5" for name in [*names[:3], "array.seed-3", "array.seed-4"]]
    checkpoint_options = ["--checkpoint", "0.1s"]
    manual_jobs = [
        submit_job(slurm, f"{tool}.sbatch", jobs[f"by {tool}"], *checkpoint_options)
        for tool in ("srun", "mpirun")
    ]
    requeued = submit_job(slurm, "requeue.sbatch", jobs["requeued"], *checkpoint_options, "--overwrite")
    slurm("slurm scripts/seeds.sh", "--ntasks=1", "--time=60", jobs["array"], "3-4", *checkpoint_options)
    wait_until(lambda: all(read_trial_counts(output).any() for output in outputs))

    # The partition is down while `trials` is lowered to just above the completed count.
    slurm("scontrol", "update", "PartitionName=all", "State=DOWN")
    trigger_time_limit(slurm, haarvest.directory)
    assert [get_job_state(slurm, job) for job in manual_jobs] == [("FAILED", "75:0")] * 2
    assert len(list_queued_jobs(slurm)) == 4
    saved_trials = read_trial_counts(haarvest.directory / "requeued.h5").sum()
    trials = max(read_trial_counts(output).max() for output in outputs) + 100
    for name in names:
        haarvest.write_job(f"{name}.toml", **WBES_JOB | {"trials": int(trials)})
    slurm("scontrol", "update", "PartitionName=all", "State=UP")
    manual_jobs = [submit_job(slurm, f"{tool}.sbatch", jobs[f"by {tool}"]) for tool in ("srun", "mpirun")]
    wait_until(lambda: not list_queued_jobs(slurm), timeout_seconds=120, poll_interval=0.5)

    assert [get_job_state(slurm, job) for job in [*manual_jobs, requeued]] == [("COMPLETED", "0:0")] * 3
    log = (haarvest.directory / f"slurm-{requeued}.out").read_text()
    assert "Stopped by SIGUSR1" in log
    assert f"Complete: {2 * trials - saved_trials} trials" in log
    for name in names[:3]:
        assert haarvest.load_results(f"{name}.h5").ranks == 2
        assert_matches_new_run(haarvest, jobs[name], output=f"{name}.h5")
    assert_matches_new_run(haarvest, jobs["array"], "seed=[3,4]", output="array.seeds.h5")


def test_cancelled_or_invalid_job_is_not_requeued(haarvest, slurm):
    job = haarvest.write_job(**WBES_JOB)
    cancelled = submit_job(slurm, "requeue.sbatch", job, "--checkpoint", "0.1s")
    invalid = submit_job(slurm, "requeue.sbatch", job, "inputs=0", "-o", "broken.h5")
    wait_until(lambda: read_trial_counts(haarvest.directory / "job.h5").any())
    slurm("scancel", cancelled)
    wait_until(lambda: not list_queued_jobs(slurm), poll_interval=0.5)
    assert get_job_state(slurm, cancelled)[0] == "CANCELLED"
    assert get_job_state(slurm, invalid) == ("FAILED", "2:0")


def assert_killing_rank_0_fails_job(job, haarvest, slurm):
    wait_until(lambda: read_trial_counts(haarvest.directory / "job.h5").any())
    for pid in find_rank_pids(haarvest.directory):
        if b"\0SLURM_PROCID=0\0" in Path(f"/proc/{pid}/environ").read_bytes():
            os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not list_queued_jobs(slurm), poll_interval=0.5)
    assert get_job_state(slurm, job)[0] == "FAILED"
    assert not list(find_rank_pids(haarvest.directory))


def test_death_of_rank_0_terminates_job_on_other_nodes(haarvest, slurm):
    job = submit_job(slurm, "srun.sbatch", haarvest.write_job(**WBES_JOB), "--checkpoint", "0.1s")
    assert_killing_rank_0_fails_job(job, haarvest, slurm)


def test_workers_exit_when_rank_0_dies_under_plain_srun(haarvest, slurm):
    haarvest.write_job(**WBES_JOB)
    command = "srun --mpi=pmix --kill-on-bad-exit=0 ./haarvest run job.toml --checkpoint 0.1s"
    job = slurm("sbatch", "--parsable", "--nodes=1", "--ntasks=3", "--time=60", "--wrap", command).strip()
    assert_killing_rank_0_fails_job(job, haarvest, slurm)


def test_srun_pty_shell_runs_serial_and_nested_srun_jobs(haarvest, slurm):
    haarvest.write_job(**WBES_JOB | {"trials": 5})
    nested_srun = "srun --overlap --mpi=pmix --ntasks=2 sh -c './haarvest run job.toml -o two.h5; true'"
    (haarvest.directory / "typed.sh").write_text(f"./haarvest run job.toml -o one.h5\n{nested_srun}\n")
    first_task_only = "[ $SLURM_PROCID != 0 ] || sh typed.sh"
    shell = f"srun --pty --mpi=pmix --nodes=1 --ntasks=2 sh -c '{first_task_only}'"
    slurm("script", "--quiet", "--return", "--command", shell, "/dev/null")
    assert [haarvest.load_results(name).ranks for name in ("one.h5", "two.h5")] == [1, 2]


def test_three_tcp_hosts_without_shared_file_system(haarvest):
    (haarvest.directory / "values.txt").write_text("1\n0.7\n0.2\n")
    keys = {
        "matrix": ["haar", "dft"],
        "singular_values": "values.txt",
        "prior": "qpsk",
        "stop_at_errors": 500,
    }
    job = haarvest.write_job(**UNBOUNDED_JOB | keys)
    with start_testbed("hosts.sh", haarvest, HIDDEN=str(haarvest.directory)) as hosts:
        hosts("mpirun", haarvest.path, "run", job)
    assert haarvest.load_results().ranks == 3
    assert_matches_new_run(haarvest, job)
