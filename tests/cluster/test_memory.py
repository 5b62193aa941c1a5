"""A job is rejected only if it cannot fit in memory; one that runs out of memory saves before it exits."""

import re
import resource

from cluster_support import UNBOUNDED_JOB

WBES_JOB = UNBOUNDED_JOB | {"matrix": "wbes"}


def make_memory_limit(megabytes, limit_type=resource.RLIMIT_DATA):
    return {"preexec_fn": lambda: resource.setrlimit(limit_type, (megabytes * 10**6,) * 2)}


def test_rejects_trial_exceeding_memory(haarvest):
    job = haarvest.write_job(**WBES_JOB | {"inputs": 20000, "sampling": "dense"})
    assert (
        "of memory on each rank"
        in haarvest("run", job, expected_status=2, **make_memory_limit(1000, resource.RLIMIT_AS)).stderr
    )


def test_accepts_lazy_matrix_that_converges_within_memory(haarvest):
    job = haarvest.write_job(**WBES_JOB | {"inputs": 2**19, "ebn0_db": 10, "trials": 1})
    assert "Memory may run out" in haarvest("run", job, **make_memory_limit(400)).stderr
    assert haarvest.load_results().trials == 1


def test_dry_run_reports_min_and_max_memory(haarvest):
    job = haarvest.write_job(**WBES_JOB | {"inputs": 2**22})
    report = haarvest("run", job, "--dry-run", expected_status=2, **make_memory_limit(150)).stdout
    assert re.search(r"memory per rank: +\S+ MB, and up to \S+ GB if trials use all 200 `iterations`", report)


def test_rejects_results_exceeding_memory(haarvest):
    job = haarvest.write_job(
        **WBES_JOB | {"inputs": 16, "ebn0_db": "0:0.002:7.998", "iterations": 20000, "tolerance": 0}
    )
    assert (
        "those of 4000 points need at least 2."
        in haarvest("run", job, expected_status=2, **make_memory_limit(1300)).stderr
    )


def test_saves_when_results_exhaust_memory(haarvest):
    # Under damping this strong no trial converges, so every point keeps a trace of full length.
    keys = {"inputs": 8, "ebn0_db": 0, "seed": "1:1:2000", "iterations": 5000, "damping": 0.9999}
    run = haarvest("run", haarvest.write_job(**WBES_JOB | keys), expected_status=1, **make_memory_limit(130))
    assert "out of memory" in run.stderr
    assert "The work done so far is saved" in run.stderr
    assert 0 < (haarvest.load_results().trials > 0).sum() < 2000


def test_saves_other_points_when_trial_exhausts_memory(haarvest):
    slow = {"matrix": "haar", "condition": 2, "ebn0_db": 0, "damping": 0.99}
    job = haarvest.write_job(**UNBOUNDED_JOB | slow | {"inputs": [64], "trials": 5})
    haarvest("run", job)
    run = haarvest("run", job, f"inputs=[64,{2**19}]", expected_status=1, **make_memory_limit(300))
    assert "out of memory" in run.stderr
    assert list(haarvest.load_results().trials) == [5, 0]
