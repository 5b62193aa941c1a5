"""Process-level behavior of `haarvest plot`: interpreter, module path, file locks and exit status."""

import fcntl
import shutil
import subprocess
import sys

import pytest

from haarvest import figures


def test_write_locked_file_is_not_reported_as_damaged(haarvest, sweep_file):
    copy = shutil.copy(sweep_file, haarvest.directory)
    with open(copy, "rb") as file:
        # The lock that HDF5 takes when it opens a file for writing.
        fcntl.flock(file, fcntl.LOCK_EX)
        assert haarvest("plot", copy).stdout == "job.pdf\n"
        with pytest.raises(ValueError, match="open for writing"):
            figures.draw(copy)


def test_working_directory_does_not_shadow_modules(haarvest, sweep_file):
    (haarvest.directory / "xarray.py").write_text("raise SystemExit('the user\\'s own script')")

    assert haarvest("plot", sweep_file).stdout == "job.pdf\n"
    assert (haarvest.directory / "job.pdf").read_bytes().startswith(b"%PDF")


def test_copy_of_figures_package_runs_standalone(repository_root, sweep_file, tmp_path):
    shutil.copytree(repository_root / "runner/python/haarvest/figures", tmp_path / "mine")

    subprocess.run([sys.executable, "-m", "mine", sweep_file, "-o", "figure.png"], cwd=tmp_path, check=True)

    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_usage_error_exits_with_status_2(haarvest, sweep_file):
    assert "haarvest plot ber.h5" in haarvest("plot", "--help").stdout
    assert ".pdf, .png, .svg" in haarvest("plot", sweep_file, "-o", "figure.doc", expected_status=2).stderr
    assert (
        "directory absent does not exist"
        in haarvest("plot", sweep_file, "-o", "absent/figure.pdf", expected_status=2).stderr
    )
    assert "not a result file" in haarvest("plot", haarvest.write_job(trials=1), expected_status=2).stderr


def test_error_names_unusable_interpreter(haarvest, sweep_file):
    message = haarvest(
        "plot", sweep_file, env={"HAARVEST_PYTHON": "/absent/python"}, expected_status=1
    ).stderr

    assert "xarray" in message and "/absent/python" in message
