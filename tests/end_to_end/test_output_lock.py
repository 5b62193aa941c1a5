"""Two runs on one output, as real processes."""

import os
import signal
import time

UNBOUNDED_JOB = {"matrix": "wbes", "prior": "bpsk", "inputs": 64, "beta": 1.1, "ebn0_db": 4, "trials": 10**9}


def start_unbounded_run(haarvest):
    job = haarvest.write_job(**UNBOUNDED_JOB)
    process = haarvest.start("run", job, "--checkpoint", "0.05s")
    while not (haarvest.directory / "job.h5").exists():
        assert process.poll() is None
        time.sleep(0.02)
    return job, process


def test_lock_blocks_second_run_until_owner_is_killed(haarvest):
    job, first = start_unbounded_run(haarvest)

    assert f"in use by process {first.pid}" in haarvest("run", job, "--overwrite", expected_status=2).stderr
    assert "unfinished" in haarvest("show", "job.h5").stdout
    first.kill()
    haarvest("run", job, "--time-limit", "0.3s", expected_status=75)

    assert sorted(path.name for path in haarvest.directory.iterdir()) == ["job.h5", "job.toml"]


def test_suspended_remote_run_cannot_overwrite_successor(haarvest):
    job, first = start_unbounded_run(haarvest)
    first.send_signal(signal.SIGSTOP)
    os.waitpid(first.pid, os.WUNTRACED)
    (heartbeat,) = haarvest.directory.glob(".job.h5.haarvest-lock/*/heartbeat")
    heartbeat.write_text(f"1 1 {first.pid} another-node\n")

    try:
        haarvest("run", job, "trials=7", "--overwrite")
    finally:
        first.send_signal(signal.SIGCONT)

    assert "taken over" in first.communicate(timeout=60)[1]
    assert first.returncode == 1
    assert haarvest.load_results().trials == 7
