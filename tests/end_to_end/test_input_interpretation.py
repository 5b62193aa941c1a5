"""Files whose stored cells differ from the matrix that they represent: each is read exactly, or rejected."""

import errno
import os
import signal
import time

import h5py
import netCDF4
import numpy as np
import pandas
import pytest
import xarray

KEYS = {"prior": "gaussian", "decoder": "lmmse", "snr_db": 10, "trials": 2, "arithmetic": "double"}
# Multiples of 1/8, which every format below stores exactly.
REAL, IMAGINARY = np.random.default_rng(3).integers(-40, 40, (2, 6, 4)) / 8
COMPLEX = REAL + 1j * IMAGINARY


def assert_reads_as(haarvest, expected, *names):
    """Random streams are seeded from the values read, so any read error would change the MSE."""
    np.save(haarvest.directory / "expected.npy", expected)
    haarvest("run", haarvest.write_job(matrix_file=["expected.npy", *names], **KEYS), "--overwrite")
    mse = haarvest.load_results().mse.values
    assert mse == pytest.approx(mse[0], rel=1e-9)


def get_rejection_message(haarvest, name):
    return haarvest("run", haarvest.write_job(matrix_file=name, **KEYS), expected_status=2).stderr


def test_reads_complex_formats_of_savetxt(haarvest):
    formats = {"full": " %.4e %+.4ej" * 4, "list": ["%.3e + %.3ej", "(%.15e%+.15ej)"] * 2, "single": "%.4e"}
    for name, cell_format in formats.items():
        np.savetxt(haarvest.directory / name, COMPLEX, fmt=cell_format)
    assert_reads_as(haarvest, COMPLEX, *formats)


def test_drops_index_without_header_cell(haarvest):
    frames = {"named": pandas.DataFrame(REAL, columns=list("abcd")), "numbered": pandas.DataFrame(REAL)}
    for name, frame in frames.items():
        frame.to_csv(haarvest.directory / f"{name}.csv", index_label=False)
        (haarvest.directory / f"{name}.txt").write_text(frame.to_string())
    assert_reads_as(haarvest, REAL, "named.csv", "named.txt", "numbered.csv", "numbered.txt")


def save_netcdf(path, array, **encoding):
    xarray.Dataset({"H": (("row", "column"), array)}).to_netcdf(path, encoding={"H": encoding})


def test_unpacks_netcdf(haarvest):
    packing = {"dtype": "int16", "scale_factor": 0.125, "add_offset": 5, "_FillValue": -32768}
    save_netcdf(haarvest.directory / "packed.nc", REAL, **packing)
    save_netcdf(haarvest.directory / "plain.nc", REAL)
    with h5py.File(haarvest.directory / "unsigned.nc", "w") as file:
        file["H"] = (8 * REAL + 128).astype("u1").view("i1")
        file["H"].attrs.update(_Unsigned="true", scale_factor=0.125, add_offset=-16)
    assert_reads_as(haarvest, REAL, "packed.nc:H", "packed.nc", "plain.nc", "unsigned.nc")


@pytest.mark.parametrize(
    "encoding",
    [
        {"_FillValue": -999.0},
        {"dtype": "float32", "_FillValue": None, "missing_value": 1e20},
        {"dtype": "int16", "scale_factor": 0.125, "_FillValue": -32768},
    ],
)
def test_rejects_netcdf_with_missing_entry(haarvest, encoding):
    array = REAL.copy()
    array[4, 1] = np.nan
    save_netcdf(haarvest.directory / "H.nc", array, **encoding)
    assert "entry [4, 1] is missing" in get_rejection_message(haarvest, "H.nc:H")


@pytest.mark.parametrize(
    ("file_format", "expected_message"),
    [("NETCDF4", "entry [5, 0] is missing"), ("NETCDF3_CLASSIC", "netCDF-3")],
)
def test_rejects_partly_written_netcdf(haarvest, file_format, expected_message):
    with netCDF4.Dataset(haarvest.directory / "H.nc", "w", format=file_format) as file:
        dimensions = (file.createDimension("row", 6), file.createDimension("column", 4))
        file.createVariable("H", "f4", dimensions)[:5] = REAL[:5]
    assert expected_message in get_rejection_message(haarvest, "H.nc:H")


def test_virtual_dataset_requires_its_sources(haarvest):
    directory = haarvest.directory / "data"
    directory.mkdir()
    with h5py.File(directory / "part.h5", "w") as file:
        file["rows"] = REAL[3:]
    layout = h5py.VirtualLayout(REAL.shape, "f8")
    layout[:3] = h5py.VirtualSource(".", "first_rows", (3, 4))
    layout[3:] = h5py.VirtualSource("part.h5", "rows", (3, 4))
    outer_layout = h5py.VirtualLayout(REAL.shape, "f8")
    outer_layout[:] = h5py.VirtualSource("virtual.h5", "H", REAL.shape)
    with h5py.File(directory / "virtual.h5", "w") as file:
        file["first_rows"] = REAL[:3]
        file.create_virtual_dataset("H", layout)
    with h5py.File(directory / "nested.h5", "w") as file:
        file.create_virtual_dataset("H", outer_layout)
    assert_reads_as(haarvest, REAL, "data/virtual.h5:H", "data/nested.h5")

    h5py.File(directory / "part.h5", "w").close()
    assert 'source "part.h5:rows" is missing' in get_rejection_message(haarvest, "data/virtual.h5:H")
    (directory / "part.h5").unlink()
    for name in ("data/virtual.h5:H", "data/nested.h5"):
        assert 'source "part.h5:rows" is missing' in get_rejection_message(haarvest, name)


def test_names_unavailable_filter(haarvest):
    with h5py.File(haarvest.directory / "H.h5", "w") as file:
        file.create_dataset("H", data=np.eye(40), compression="lzf")
    message = get_rejection_message(haarvest, "H.h5")
    assert 'filter "lzf"' in message and "gzip" in message


def test_file_and_array_names_may_contain_colons(haarvest):
    for name in ("all.npz", "12:30.npz"):
        np.savez(haarvest.directory / name, **{"G:6x4": REAL, "other": REAL.T})
    assert_reads_as(haarvest, REAL, "all.npz:G:6x4", "12:30.npz:G:6x4")
    assert "absent.npz: No such file" in get_rejection_message(haarvest, "absent.npz:G:6x4")


def open_fifo_for_writing(path, timeout=60):
    """Returns a descriptor once the program has opened `path` for reading."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO or time.monotonic() > deadline:
                raise
        time.sleep(0.02)


def test_reads_text_from_fifo(haarvest):
    os.mkfifo(haarvest.directory / "pipe")
    process = haarvest.start("run", haarvest.write_job(matrix_file="pipe", **KEYS))
    with open(open_fifo_for_writing(haarvest.directory / "pipe"), "w") as pipe:
        for row in REAL:
            print(*row, file=pipe, flush=True)
            time.sleep(0.06)
    assert "6 outputs x 4 inputs" in process.communicate(timeout=60)[1]
    assert process.returncode == 0


def test_signal_stops_wait_for_fifo(haarvest):
    os.mkfifo(haarvest.directory / "pipe")
    process = haarvest.start("run", haarvest.write_job(matrix_file="pipe", **KEYS))
    with open(open_fifo_for_writing(haarvest.directory / "pipe"), "w"):
        process.send_signal(signal.SIGTERM)
        assert "Stopped by SIGTERM while waiting for data" in process.communicate(timeout=20)[1]
    assert process.returncode == 75


def test_reports_resolved_shape_and_field(haarvest):
    np.save(haarvest.directory / "H.npy", np.stack([REAL, IMAGINARY]))
    job = haarvest.write_job(matrix_file="H.npy", **KEYS | {"prior": "qpsk"})
    expected = "H.npy: 2 real matrices of 6 outputs x 4 inputs; field = complex\n"
    assert expected in haarvest("run", job, "--dry-run").stdout
    assert haarvest("run", job, ranks=2).stderr.count(expected) == 1
