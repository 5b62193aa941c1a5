"""Results are independent of the rank count, and every rank exits with the same status."""

import os
import pty
import re
import subprocess

import h5py
import pytest
from cluster_support import LONG_TRIAL_JOB, UNBOUNDED_JOB, assert_matches_new_run, assert_same_results

SPARSE = {"matrix": "dft", "prior": "bernoulli_gaussian", "sparsity": 0.2, "inputs": [250, 512], "ratio": 0.6}
JOBS = {
    "trials": UNBOUNDED_JOB | {"trials": 700, "seed": [1, 2]},
    "errors": UNBOUNDED_JOB | {"ebn0_db": [2, 8], "stop_at_errors": 60},
    "precision": UNBOUNDED_JOB | {"stop_at_precision": 0.1},
    "fft": SPARSE | {"snr_db": [20, 90], "stop_at_precision": 0.03, "trials": 500},
}


@pytest.mark.parametrize("keys", JOBS.values(), ids=JOBS)
def test_results_are_independent_of_rank_count(haarvest, keys):
    job = haarvest.write_job(**keys)
    table = haarvest("run", job).stdout
    for ranks in (2, 5):
        assert haarvest("run", job, "-o", f"{ranks}.h5", ranks=ranks).stdout.count("\n") == table.count("\n")
        assert_same_results(haarvest.load_results(f"{ranks}.h5"), haarvest.load_results())
        assert_same_results(
            haarvest.load_results(f"{ranks}.h5", group="curves"), haarvest.load_results(group="curves")
        )


def test_stop_at_errors_stops_at_exact_trial(haarvest):
    job = haarvest.write_job(**UNBOUNDED_JOB | {"matrix": "wbes", "ebn0_db": [8], "trials": None})
    haarvest("run", job, "stop_at_errors=25", ranks=3)
    trials = haarvest.load_results().trials.item()
    haarvest("run", job, f"trials={trials - 1}", "-o", "before.h5")
    assert haarvest.load_results().fer.item() * trials == pytest.approx(25)
    assert haarvest.load_results("before.h5").fer.item() * (trials - 1) == pytest.approx(24)


@pytest.mark.parametrize(
    ("name", "override"),
    [
        ("errors", "stop_at_errors=150"),
        ("precision", "stop_at_precision=0.06"),
        ("fft", "inputs=[250,360,512]"),
    ],
)
def test_extended_job_matches_new_run(haarvest, name, override):
    job = haarvest.write_job(**JOBS[name])
    haarvest("run", job, ranks=2)
    before = haarvest.load_results().trials.sum()
    log = haarvest("run", job, override, ranks=3).stderr
    assert f"Complete: {int(haarvest.load_results().trials.sum() - before)} trials" in log
    assert_matches_new_run(haarvest, job, override)


def test_fft_plans_survive_cache_loss(haarvest):
    job = haarvest.write_job(**SPARSE, snr_db=20)
    haarvest("run", job, "trials=20")
    haarvest("run", job, "trials=40", ranks=2, env={"XDG_CACHE_HOME": "/dev/null/none"})
    assert_matches_new_run(haarvest, job, "trials=40")


def test_concurrent_runs_share_fft_plans(haarvest):
    job = haarvest.write_job(**SPARSE, snr_db=20, trials=20)
    for run in [haarvest.start("run", job, "-o", name) for name in ("a.h5", "b.h5")]:
        assert run.wait(60) == 0
    assert_matches_new_run(haarvest, job, output="a.h5")
    assert_matches_new_run(haarvest, job, output="b.h5")


def test_complete_job_is_not_rewritten(haarvest):
    job = haarvest.write_job(**UNBOUNDED_JOB | {"trials": 5})
    haarvest("run", job)
    before = (haarvest.directory / "job.h5").stat()
    assert "already complete" in haarvest("run", job, ranks=2).stderr
    assert (haarvest.directory / "job.h5").stat().st_mtime_ns == before.st_mtime_ns


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["imputs=3"], "imputs"),
        (["-o", "no/such/directory.h5"], "cannot write"),
        (["-o", "foreign.h5"], "foreign.h5"),
        (["-o", "job.toml", "--overwrite"], "also an input"),
        (["inputs=4000000", "sampling=dense"], "memory"),
    ],
)
def test_invalid_input_gives_one_message_and_status_2_on_all_ranks(haarvest, arguments, expected_message):
    job = haarvest.write_job(**UNBOUNDED_JOB)
    h5py.File(haarvest.directory / "foreign.h5", "w").close()
    before = {path: path.read_bytes() for path in haarvest.directory.iterdir()}
    *launcher, program = haarvest.make_command(ranks=3)
    command = [*launcher, "sh", "-c", '"$@"; echo $?', "sh", program, "run", job, *arguments]
    run = subprocess.run(
        command, cwd=haarvest.directory, env=haarvest.environment, capture_output=True, text=True, timeout=60
    )
    assert run.stdout.split() == ["2"] * 3
    assert run.stderr.count("haarvest: ") == 1
    assert expected_message in run.stderr
    assert {path: path.read_bytes() for path in haarvest.directory.iterdir()} == before


@pytest.mark.parametrize("name", ["m.h5", "a:b.h5"])
@pytest.mark.parametrize("dataset", ["/H", "H"])
def test_overwrite_never_replaces_matrix_file(haarvest, name, dataset):
    with h5py.File(haarvest.directory / name, "w") as file:
        file["H"] = [[1.0, 2.0], [3.0, 4.0]]
    before = (haarvest.directory / name).read_bytes()
    job = haarvest.write_job(
        matrix="file", matrix_file=f"{name}:{dataset}", prior="bpsk", inputs=2, outputs=2, snr_db=6
    )
    assert "also an input" in haarvest("run", job, "-o", name, "--overwrite", expected_status=2).stderr
    assert (haarvest.directory / name).read_bytes() == before


def test_dry_run_estimates_cost_and_writes_nothing(haarvest):
    job = haarvest.write_job(**SPARSE, snr_db=[20, 30, 40], trials=10**9)
    report = haarvest("run", job, "--dry-run", ranks=2).stdout
    assert re.search(r"^points: +6\b", report, re.MULTILINE)
    assert re.search(r"memory per rank: +[\d.]+ MB", report)
    assert float(re.search(r"core-hours: +(\S+)", report)[1]) > 1
    assert os.listdir(haarvest.directory) == ["job.toml"]
    assert os.listdir(haarvest.environment["XDG_CACHE_HOME"]) == []


def test_dry_run_accepts_size_key(haarvest):
    job = haarvest.write_job(matrix="gaussian", size=["8x4", "6x6"], prior="qpsk", snr_db=5, trials=10)
    assert "from 20 timed trials" in haarvest("run", job, "--dry-run").stdout


def test_dry_run_estimates_theory_cost_from_grid_sample(haarvest):
    def estimate_core_hours(point_count):
        job = haarvest.write_job(
            matrix="wbes", prior="bpsk", beta=1.1, inputs=8, snr_db=f"0:{10 / point_count}:10", trials=0
        )
        return float(re.search(r"theory: +(\S+) core-hours", haarvest("run", job, "--dry-run").stdout)[1])

    assert estimate_core_hours(100_000) > 10 * estimate_core_hours(10) > 0


@pytest.mark.slow
def test_dry_run_does_not_wait_for_long_trial(haarvest):
    job = haarvest.write_job(**LONG_TRIAL_JOB | {"inputs": 2**17})
    assert "no trial ended" in haarvest("run", job, "--dry-run", timeout=60).stdout


def test_progress_is_bar_on_terminal_and_plain_lines_in_log(haarvest):
    job = haarvest.write_job(**UNBOUNDED_JOB)
    pty_master, pty_slave = pty.openpty()
    terminal_run = haarvest.start("run", job, "-o", "other.h5", stderr=pty_slave)
    piped_run = haarvest.start("run", job)
    assert re.fullmatch(r" +0%  0/4 points, \d+ trials/s, .* left\n", piped_run.stderr.readline())
    assert re.match(rb"\r\x1b\[K\[ {20}\] +0%", os.read(pty_master, 1000))
    assert terminal_run.poll() is None


def test_dry_run_warns_when_error_rate_is_unknown(haarvest):
    job = haarvest.write_job(matrix="gaussian", prior="bpsk", size="16x2", decoder="zf", stop_at_errors=100)
    report = haarvest("run", job, "snr_db=[-5,60]", "trials=1e12", "--dry-run").stdout
    assert "perhaps far more, as 1 of the points had no error" in report
    assert "perhaps" not in haarvest("run", job, "snr_db=-5", "trials=1e12", "--dry-run").stdout
