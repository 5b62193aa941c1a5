"""Time limits and signals save the completed trials and exit with status 75."""

import os
import signal

import pytest
from cluster_support import (
    LONG_TRIAL_JOB,
    UNBOUNDED_JOB,
    assert_resume_matches_new_run,
    read_trial_counts,
    wait_for_rank_pids,
    wait_until,
)


def test_time_limit_stops_all_points_with_partial_results(haarvest):
    job = haarvest.write_job(**UNBOUNDED_JOB)
    run = haarvest("run", job, "--time-limit", "2s", ranks=2, expected_status=75)
    assert "time limit" in run.stderr
    assert haarvest.load_results().trials.min() > 0
    assert_resume_matches_new_run(haarvest, job, ranks=3)


@pytest.mark.parametrize("name", ["SIGUSR1", "SIGTERM", "SIGINT", "SIGHUP"])
def test_signal_saves_serial_run(haarvest, name):
    run = haarvest.start(
        "run",
        haarvest.write_job(**UNBOUNDED_JOB),
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    wait_until(lambda: len(os.listdir(f"/proc/{run.pid}/task")) > 2)
    run.send_signal(getattr(signal, name))
    run.send_signal(getattr(signal, name))
    assert name in run.communicate(timeout=30)[1]
    assert run.returncode == 75
    assert sorted(os.listdir(haarvest.directory)) == ["job.h5", "job.toml"]


@pytest.mark.parametrize(
    ("name", "target_ranks"), [("SIGUSR1", [2]), ("SIGTERM", [1, 1, 2]), ("SIGINT", [0])]
)
def test_signal_to_some_ranks_stops_all(haarvest, name, target_ranks):
    job = haarvest.write_job(**UNBOUNDED_JOB)
    run = haarvest.start("run", job, "--checkpoint", "0.1s", ranks=3)
    wait_until(lambda: read_trial_counts(haarvest.directory / "job.h5").any())
    ranks = wait_for_rank_pids(run, 3)
    for rank in target_ranks:
        os.kill(ranks[rank], getattr(signal, name))
    log = run.communicate(timeout=30)[1]
    assert run.returncode == 75
    assert f"Stopped by {name} after {read_trial_counts(haarvest.directory / 'job.h5').sum()} trials" in log
    assert_resume_matches_new_run(haarvest, job, ranks=2)


def test_sigint_to_mpirun_saves(haarvest):
    run = haarvest.start("run", haarvest.write_job(**UNBOUNDED_JOB), ranks=2)
    assert "trials/s" in run.stderr.readline()
    run.send_signal(signal.SIGINT)
    run.wait(30)
    assert read_trial_counts(haarvest.directory / "job.h5").any()


def test_long_trial_does_not_delay_stop(haarvest):
    job = haarvest.write_job(**LONG_TRIAL_JOB | {"inputs": 8192, "iterations": 400_000})
    run = haarvest.start("run", job, ranks=2)
    assert "time left not yet known" in run.stderr.readline()
    os.kill(wait_for_rank_pids(run, 2)[1], signal.SIGUSR1)
    assert run.wait(15) == 75
    assert not read_trial_counts(haarvest.directory / "job.h5").any()


def test_fft_planning_does_not_delay_stop(haarvest):
    job = haarvest.write_job(**LONG_TRIAL_JOB | {"inputs": 3 * 2**21})
    haarvest("run", job, "--time-limit", "0.5s", expected_status=75, timeout=15)
