"""Shared by the cluster tests: jobs, lookup of rank processes, and comparison of results."""

import contextlib
import os
import time
from pathlib import Path

import h5py
import numpy as np

# Far more trials than any test waits for, so that no test depends on the speed of the machine.
UNBOUNDED_JOB = {
    "matrix": ["wbes", "gaussian"],
    "prior": "bpsk",
    "inputs": 96,
    "beta": 1.1,
    "ebn0_db": [2, 6],
    "trials": 10**10,
}

# One trial takes minutes.
LONG_TRIAL_JOB = {
    "matrix": "dft",
    "prior": "qpsk",
    "inputs": 4096,
    "ratio": 0.5,
    "snr_db": 0,
    "iterations": 10**6,
    "tolerance": 0,
    "trials": 2,
}


def wait_until(condition, timeout_seconds=60, poll_interval=0.01):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition is still false after {timeout_seconds} s"
        time.sleep(poll_interval)
    return result


def read_trial_counts(path):
    if not Path(path).exists():
        return np.zeros(1, int)
    with h5py.File(path) as file:
        return file["trials"][()]


def iterate_descendants(pid):
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, children.read_text().split()):
                yield child
                yield from iterate_descendants(child)


def wait_for_rank_pids(launcher, rank_count):
    """The process ids of the ranks that `launcher` started, in order."""

    def find_pids():
        pids = {}
        for pid in iterate_descendants(launcher.pid):
            for entry in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                if entry.startswith(b"OMPI_COMM_WORLD_RANK="):
                    pids[int(entry.partition(b"=")[2])] = pid
        return len(pids) == rank_count and [pids[rank] for rank in range(rank_count)]

    return wait_until(find_pids)


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def signal_if_running(pid, signal):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal)


def assert_same_results(actual, expected):
    """Counts are equal, and means agree to 1e-12."""
    assert set(actual.data_vars) == set(expected.data_vars)
    for name in set(expected.data_vars) - {"seconds"}:
        if expected[name].dtype.kind == "f":
            np.testing.assert_allclose(actual[name], expected[name], rtol=1e-12, atol=0, err_msg=name)
        else:
            np.testing.assert_array_equal(actual[name], expected[name], err_msg=name)


def assert_matches_new_run(haarvest, job, *overrides, output="job.h5"):
    haarvest("run", job, *overrides, "-o", "fresh.h5", "--overwrite")
    assert_same_results(haarvest.load_results(output), haarvest.load_results("fresh.h5"))


def assert_resume_matches_new_run(haarvest, job, ranks=None):
    """Resumes an unbounded job for 100 trials beyond its largest count, and compares with a new run."""
    trials = f"trials={read_trial_counts(haarvest.directory / 'job.h5').max() + 100}"
    haarvest("run", job, trials, ranks=ranks)
    assert_matches_new_run(haarvest, job, trials)
