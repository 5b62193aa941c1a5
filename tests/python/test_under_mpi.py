"""Scripts under mpirun, and the processes that `ranks` starts."""

import signal

import pytest
import xarray

import haarvest as hv

PREAMBLE = """
    import os, sys, time, numpy as np, haarvest
    JOB = dict(matrix="gaussian", size="8x4", prior="qpsk", snr_db=[3, 6], trials=3000)
    RANK = os.environ.get("OMPI_COMM_WORLD_RANK")

    @haarvest.decoder("mine")
    def mine(H, y, noise_variance, fails_on="", sleep=0.0):
        if fails_on == RANK:
            raise KeyError("here")
        if sleep:
            print("decoding", flush=True)
            for _ in range(100):
                time.sleep(sleep / 100)
        return np.linalg.pinv(H) @ y[..., None]
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [("", ""), ("from mpi4py import MPI", "MPI.COMM_WORLD.barrier()"), ("", "from mpi4py import MPI")],
)
def test_every_rank_receives_results_of_consecutive_runs(run_script, before, after):
    code = f"""
    {before}
    first = haarvest.run(**JOB, decoder="mine", output="job.h5")
    try:
        haarvest.run(**JOB, imputs=3)
    except ValueError:
        second = haarvest.run(**JOB, decoder="zf")
    {after}
    os.write(1, b"%d,%d,%d " % (first.ranks, first.bit_errors.sum(), second.bit_errors.sum()))
    """
    output, log = run_script(PREAMBLE + code, ranks=2)
    serial = hv.run(matrix="gaussian", size="8x4", prior="qpsk", snr_db=[3, 6], trials=3000, decoder="zf")
    errors = serial.bit_errors.sum().item()
    assert output.split() == [f"2,{errors},{errors}"] * 2
    assert log.count("Complete") == 1


def test_worker_exception_saves_and_terminates_all_ranks(run_script, haarvest):
    code = '    haarvest.run(**JOB | {"trials": 1e12}, decoder="mine", fails_on="1", output="job.h5")'
    _, log = run_script(PREAMBLE + code, ranks=2, expected_status=1)
    assert "KeyError: 'here'" in log and "in mine" in log and "snr_db=" in log
    assert (haarvest.directory / "job.h5").exists()


@pytest.mark.slow
def test_rank_failure_between_runs_terminates_other_ranks(run_script):
    code = """
    haarvest.run(**JOB)
    assert RANK == "0"
    haarvest.run(**JOB)
    """
    assert "AssertionError" in run_script(PREAMBLE + code, ranks=2, expected_status=1)[1]


@pytest.mark.parametrize("ranks", [1, 2])
def test_sigint_interrupts_slow_decoder_and_allows_next_run(haarvest, ranks):
    code = f"""
    try:
        haarvest.run(**JOB, decoder="mine", sleep=100, output="job.h5", ranks={ranks})
    except KeyboardInterrupt:
        haarvest.run(**JOB, decoder="mine", output="next.h5")
    """
    process = haarvest.start_python(
        PREAMBLE + code, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    assert "decoding" in process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert "Stopped by SIGINT" in process.communicate(timeout=30)[1]
    assert process.returncode == 0
    assert (xarray.load_dataset("job.h5").trials == 0).all()
    assert (xarray.load_dataset("next.h5").trials == 3000).all()


@pytest.mark.parametrize("signal_number", [signal.SIGUSR1, signal.SIGTERM, signal.SIGHUP], ids=str)
def test_stop_signal_with_ranks_saves_and_exits_with_status_75(haarvest, signal_number):
    code = '    haarvest.run(**JOB, decoder="mine", sleep=100, output="job.h5", ranks=2)'
    process = haarvest.start_python(
        PREAMBLE + code, preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL)
    )
    assert "decoding" in process.stdout.readline()
    process.send_signal(signal_number)
    assert f"Stopped by {signal_number.name} after" in process.communicate(timeout=30)[1]
    assert process.returncode == 75
    assert (hv.open("job.h5").status == "unfinished").all()


def test_ranks_start_after_import_of_mpi4py(run_script):
    code = """
    from mpi4py import MPI
    print(haarvest.run(**JOB, decoder="mine", ranks=2).ranks, haarvest.run(**JOB, decoder="mine").ranks)
    """
    assert run_script(PREAMBLE + code)[0] == "2 1\n"


def test_interpreter_exits_during_long_trial(run_script):
    code = """
    slow = dict(matrix="dft", prior="qpsk", inputs=4096, ratio=0.5, snr_db=0, iterations=10**6, tolerance=0)
    haarvest.run(**slow, output="job.h5", time_limit="1s")
    """
    assert "Stopped by the time limit" in run_script(PREAMBLE + code, expected_status=75)[1]
