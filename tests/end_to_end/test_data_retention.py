"""Stored results and user metadata survive --overwrite, merging and loss of the output directory."""

import os
import shutil
import signal
import time

import h5py
import numpy as np
import pytest

MODEL = {"matrix": "wbes", "prior": "bpsk", "inputs": 64, "beta": 1.1, "ebn0_db": 4, "trials": 20}


def test_overwrite_backs_up_every_replaced_file(haarvest):
    job = haarvest.write_job(**MODEL)
    haarvest("run", job, "trials=100")

    report = haarvest("run", job, "trials=1", "--overwrite").stderr
    haarvest("run", job, "trials=2", "--overwrite")
    haarvest("run", job, "trials=3", "-o", "other.h5")
    haarvest("merge", "other.h5", "-o", "job.h5", "--overwrite")

    assert "job.h5.replaced/1.h5" in report
    assert [haarvest.load_results(f"job.h5.replaced/{number}.h5").trials for number in (1, 2, 3)] == [
        100,
        1,
        2,
    ]
    assert haarvest.load_results().trials == 3


@pytest.mark.parametrize("renamed", [True, False], ids=["renamed", "deleted"])
def test_checkpoint_survives_output_directory_removal(haarvest, renamed):
    directory = haarvest.directory / "before"
    directory.mkdir()
    process = haarvest.start("run", haarvest.write_job(**MODEL | {"trials": 10**9}), "-o", "before/job.h5")
    while not list(directory.glob(".*/*/heartbeat")):
        assert process.poll() is None
        time.sleep(0.02)
    time.sleep(0.3)

    if renamed:
        directory.rename(haarvest.directory / "after")
    else:
        shutil.rmtree(directory)
    process.send_signal(signal.SIGTERM)

    expected_directory = "after" if renamed else "before"
    assert f"{expected_directory}/job.h5" in process.communicate(timeout=60)[1]
    assert process.returncode == 75
    assert haarvest.load_results(f"{expected_directory}/job.h5").status == "unfinished"
    assert os.listdir(haarvest.directory / expected_directory) == ["job.h5"]


def test_user_metadata_survives_resume_and_merge(haarvest):
    job = haarvest.write_job(**MODEL)
    haarvest("run", job, "tolerance=1e-7")
    with h5py.File(haarvest.directory / "job.h5", "r+") as file:
        file.attrs.update(note="für Abb. 3", colours=["red", "blue"], weights=np.eye(2, dtype=np.float32))
        file["ber"].attrs["checked"] = True
        file.create_dataset("mine/fit", data=[1.5, 2.5]).attrs["by"] = "me"

    haarvest("run", job, "trials=30", "ebn0_db=[4,5]")
    haarvest("merge", "job.h5", "-o", "merged.h5")

    for name in ("job.h5", "merged.h5"):
        with h5py.File(haarvest.directory / name) as file:
            assert file.attrs["note"] == "für Abb. 3" and list(file.attrs["colours"]) == ["red", "blue"]
            np.testing.assert_array_equal(file.attrs["weights"], np.eye(2))
            assert file["ber"].attrs["checked"] and file["mine/fit"].attrs["by"] == "me"
            assert list(file["mine/fit"]) == [1.5, 2.5] and list(file["trials"]) == [30, 30]
            assert "ebn0_db" not in file.attrs, "it is an axis now"
    haarvest("run", job, "--overwrite")
    assert "note" not in haarvest.load_results().attrs


def test_merge_holds_one_copy_of_shared_matrices(haarvest):
    matrices = np.random.default_rng(1).normal(size=(2**15, 8, 8))
    with h5py.File(haarvest.directory / "H.h5", "w") as file:
        file["H"] = matrices
    keys = MODEL | {"matrix": "file", "matrix_file": "H.h5:/H", "inputs": 8, "beta": 1, "trials": 0}
    haarvest("run", haarvest.write_job(**keys))

    def measure_peak_bytes(file_count):
        arguments = ["merge", *["job.h5"] * file_count, "-o", f"{file_count}.h5"]
        process = haarvest.start(*arguments)
        return os.wait4(process.pid, 0)[2].ru_maxrss * 1024

    assert measure_peak_bytes(20) < measure_peak_bytes(2) + 4 * matrices.nbytes
