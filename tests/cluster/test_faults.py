"""Fault injection: no fault loses saved trials, changes a result or leaves ranks running."""

import os
import random
import resource
import signal
import subprocess
import time

import h5py
import pytest
from cluster_support import (
    UNBOUNDED_JOB,
    assert_matches_new_run,
    assert_resume_matches_new_run,
    is_running,
    read_trial_counts,
    signal_if_running,
    wait_for_rank_pids,
    wait_until,
)

KILL_COUNT = int(os.environ.get("HAARVEST_KILLS", "10"))


def start_until_checkpoint(haarvest, job, ranks=None):
    """Returns once the run has saved some trials."""
    run = haarvest.start("run", job, "--checkpoint", "0.05s", ranks=ranks)
    wait_until(lambda: read_trial_counts(haarvest.directory / "job.h5").any())
    return run


def get_lock_owners(output):
    return set(output.parent.glob(f".{output.name}.haarvest-lock/*"))


@pytest.mark.slow
def test_random_kills_do_not_change_results(haarvest):
    rng = random.Random(1)
    job = haarvest.write_job(**UNBOUNDED_JOB)
    output = haarvest.directory / "job.h5"
    saved_trials = 0
    for kill_index in range(KILL_COUNT):
        rank_count = rng.choice([2, 3])
        # Without its 1 s grace period, mpirun also kills rank 0 during a checkpoint.
        no_grace_period = {"OMPI_MCA_odls_base_sigkill_timeout": "0"}
        previous_owners = get_lock_owners(output)
        run = haarvest.start("run", job, "--checkpoint", "0.05s", ranks=rank_count, env=no_grace_period)
        ranks = wait_for_rank_pids(run, rank_count)
        # Open MPI 4.1's mpirun can hang if a rank of any program dies in MPI_Init. The lock follows it.
        wait_until(lambda previous_owners=previous_owners: get_lock_owners(output) - previous_owners)
        if kill_index == 1:
            # On a slow machine every kill could come before the first save.
            wait_until(lambda: read_trial_counts(output).all())
        time.sleep(rng.uniform(0, 0.4))
        during_checkpoint = kill_index % 3 == 0
        while (
            during_checkpoint
            and run.poll() is None
            and not any(haarvest.directory.glob(".job.h5*/*/snapshot"))
        ):
            pass
        os.kill(ranks[0] if during_checkpoint else rng.choice(ranks), signal.SIGKILL)
        assert run.wait(30) != 0
        wait_until(lambda ranks=ranks: not any(map(is_running, ranks)))
        if output.exists():
            trials = haarvest.load_results().trials.values
            assert (trials >= saved_trials).all()
            saved_trials = trials
    assert saved_trials.min() > 0
    assert_resume_matches_new_run(haarvest, job, ranks=2)


def test_workers_exit_when_launcher_misses_death_of_rank_0(haarvest):
    *launcher, program = haarvest.make_command(ranks=3)
    wrapper = ["sh", "-c", '"$@"; exec sleep 60', "sh"]
    job = haarvest.write_job(**UNBOUNDED_JOB)
    run = subprocess.Popen(
        [*launcher, *wrapper, program, "run", job, "--checkpoint", "0.05s"],
        cwd=haarvest.directory,
        env=haarvest.environment,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    haarvest.processes.append(run)
    wait_until(lambda: read_trial_counts(haarvest.directory / "job.h5").any())
    ranks = wait_for_rank_pids(run, 3)
    os.kill(ranks[0], signal.SIGKILL)
    assert "rank 0 has died" in run.communicate(timeout=10)[1]
    assert run.returncode == 1
    wait_until(lambda: not any(map(is_running, ranks)))


def test_reader_can_hold_file_open_during_run(haarvest):
    job = haarvest.write_job(**UNBOUNDED_JOB)
    run = start_until_checkpoint(haarvest, job, ranks=2)
    with h5py.File(haarvest.directory / "job.h5") as open_file:
        trials = open_file["trials"][()]
        errors = (open_file["ber"][()] * trials * UNBOUNDED_JOB["inputs"]).round()
        wait_until(lambda: read_trial_counts(haarvest.directory / "job.h5").sum() > trials.sum())
        run.send_signal(signal.SIGUSR1)
        assert run.wait(30) == 75
        assert_resume_matches_new_run(haarvest, job)
        assert (open_file["bit_errors"][()] == errors)[trials > 0].all()


def test_rejects_second_run_on_same_output(haarvest):
    job = haarvest.write_job(**UNBOUNDED_JOB)
    first = start_until_checkpoint(haarvest, job)
    assert "in use" in haarvest("run", job, ranks=2, expected_status=2).stderr
    assert first.poll() is None


def test_failed_save_preserves_last_checkpoint_and_exits(haarvest):
    job = haarvest.write_job(**UNBOUNDED_JOB)
    run = start_until_checkpoint(haarvest, job, ranks=2)
    resource.prlimit(wait_for_rank_pids(run, 2)[0], resource.RLIMIT_FSIZE, (1000, 1000))
    assert "cannot save job.h5" in run.communicate(timeout=30)[1]
    assert run.returncode == 1
    assert_resume_matches_new_run(haarvest, job)


@pytest.mark.root
def test_full_disk_preserves_last_checkpoint(haarvest):
    job = haarvest.write_job(**UNBOUNDED_JOB)
    script = """
        mkdir disk && mount -t tmpfs -o size=4m small disk
        "$@" -o disk/job.h5 --time-limit 1s
        cp disk/job.h5 before.h5
        cat /dev/zero > disk/filler
        truncate --size=-20K disk/filler
        "$@" -o disk/job.h5 --checkpoint 0.1s
        echo $?
        cp disk/job.h5 after.h5
    """
    command = ["unshare", "--mount", "sh", "-c", script, "sh", *haarvest.make_command("run", job, ranks=2)]
    run = subprocess.run(
        command, cwd=haarvest.directory, env=haarvest.environment, capture_output=True, text=True, timeout=60
    )
    assert run.stdout == "1\n"
    assert "cannot save disk/job.h5: No space left on device" in run.stderr
    assert (haarvest.directory / "after.h5").read_bytes() == (haarvest.directory / "before.h5").read_bytes()


def test_worker_exception_reports_point_and_saves(haarvest):
    job = haarvest.write_job(**UNBOUNDED_JOB | {"inputs": 2**18, "ebn0_db": [4, 5, 6], "iterations": 4})
    # With one malloc arena, freed memory returns to the kernel, so later allocations hit the limit.
    run = haarvest.start(
        "run", job, ranks=2, env={"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "65536"}
    )
    assert "trials/s" in run.stderr.readline()
    worker = wait_for_rank_pids(run, 2)[1]
    resource.prlimit(worker, resource.RLIMIT_AS, (1, resource.RLIM_INFINITY))
    log = run.communicate(timeout=30)[1]
    assert run.returncode == 1
    assert "haarvest: point matrix=" in log
    assert "trial " in log
    assert "out of memory" in log
    assert read_trial_counts(haarvest.directory / "job.h5").any()


@pytest.mark.slow
def test_stopped_worker_blocks_neither_results_nor_exit(haarvest):
    job = haarvest.write_job(**UNBOUNDED_JOB)
    haarvest("run", job, "--time-limit", "1s", "-o", "calibration.h5", expected_status=75)
    trials = f"trials={2 * read_trial_counts(haarvest.directory / 'calibration.h5').max()}"
    run = haarvest.start("run", job, trials, "--checkpoint", "0.01s", ranks=2)
    worker = wait_for_rank_pids(run, 2)[1]
    wait_until((haarvest.directory / "job.h5").exists)
    os.kill(worker, signal.SIGSTOP)
    try:
        log = run.communicate(timeout=90)[1]
    finally:
        signal_if_running(worker, signal.SIGCONT)
    assert "Complete" in log
    assert "did not acknowledge shutdown" in log
    assert run.returncode == 0
    assert_matches_new_run(haarvest, job, trials)
