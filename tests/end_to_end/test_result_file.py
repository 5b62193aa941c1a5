"""The result file as read by xarray, h5py, h5dump and `show`."""

import io
import shutil
import subprocess

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

MODEL = {"matrix": "wbes", "prior": "bpsk", "inputs": 64, "beta": 1.1, "ebn0_db": 4, "trials": 20}
GRID = MODEL | {"matrix": ["wbes", "gaussian"], "ebn0_db": [2, 4, 6], "seed": [1, 2]}
ENGINES = ["netcdf4", "h5netcdf"]


@pytest.fixture(scope="module")
def grid_program(make_program):
    program = make_program()
    program("run", program.write_job(**GRID, thresholds="ebn0_db"))
    return program


def read_csv(program):
    return pd.read_csv(io.StringIO(program("show", "job.h5", "--csv").stdout), float_precision="round_trip")


@pytest.mark.parametrize("engine", ENGINES)
def test_xarray_reads_labeled_arrays(grid_program, engine):
    points = grid_program.load_results(engine=engine)
    point = points.sel(matrix="wbes", ebn0_db=2, seed=2)

    assert points.ber.dims == ("matrix", "ebn0_db", "seed")
    assert points.threshold_optimal.dims == ("matrix", "seed")
    assert point.ber == point.bit_errors / 20 / 64 == point.ber_trace.sel(iteration=200)
    assert point.status == "trials"
    assert point.outputs_used == 58
    assert all(points[name].dtype == np.int64 for name in ("trials", "diverged", "unconverged", "bit_errors"))
    assert all({"long_name", "units"} <= set(variable.attrs) for variable in points.variables.values())
    assert [points.attrs[name] for name in ("inputs", "decoder", "format_version")] == [64, "turbo", 2]
    assert points.attrs["job"] == (grid_program.directory / "job.toml").read_text()


@pytest.mark.parametrize("engine", ENGINES)
def test_curves_group_has_separate_coordinates(grid_program, engine):
    points, curves = (
        grid_program.load_results(engine=engine),
        grid_program.load_results(engine=engine, group="curves"),
    )

    assert curves.theory_ber.dims == ("matrix", "fine", "seed")
    curves = curves.swap_dims(fine=curves.attrs["axis"]).drop_vars("fine")
    assert curves.ebn0_db.size > 50
    xr.testing.assert_allclose(curves.theory_ber.sel(ebn0_db=points.ebn0_db), points.theory_ber, rtol=0.05)


@pytest.mark.skipif(not hasattr(xr, "open_datatree"), reason="needs xarray 2024.10")
@pytest.mark.filterwarnings("ignore:The 'phony_dims'")
@pytest.mark.parametrize("engine", ENGINES)
def test_xarray_opens_datatree(grid_program, engine):
    with xr.open_datatree(grid_program.directory / "job.h5", engine=engine) as tree:
        assert tree["curves"].ebn0_db.size > tree.ebn0_db.size == 3
        assert (tree["pooled"].trials == 40).all()


def test_groups_agree_with_root_dimensions(grid_program):
    """Required by `open_datatree`. Readers treat any dataset with a dimension's name as that dimension."""

    def is_scale(member):
        return isinstance(member, h5py.Dataset) and h5py.h5ds.is_scale(member.id)

    with h5py.File(grid_program.directory / "job.h5") as file:
        dimensions = {name for name in file if is_scale(file[name])}
        paths = []
        file.visit(paths.append)
        assert "ebn0_db" in dimensions
        for path in paths:
            name = path.rpartition("/")[2]
            if name in dimensions and (is_scale(file[path]) or path.startswith("state")):
                assert np.array_equal(file[path], file[name]), path


def test_h5py_and_h5dump_read_plain_arrays(grid_program):
    path = grid_program.directory / "job.h5"
    ber = grid_program.load_results().ber.sel(matrix="gaussian", ebn0_db=2, seed=1).item()

    with h5py.File(path) as file:
        assert file["ber"][1, 0, 0] == ber
        assert list(file["matrix"].asstr()) == GRID["matrix"]
    if shutil.which("h5dump") is None:
        pytest.skip("needs h5dump")
    assert f"{ber:.6g}" in subprocess.check_output(["h5dump", "-d", "ber", path], text=True)
    subprocess.check_output(["h5dump", path])


@pytest.mark.parametrize("engine", ENGINES)
def test_job_without_axes_has_scalars(haarvest, engine):
    haarvest("run", haarvest.write_job(**MODEL))
    point = haarvest.load_results(engine=engine)

    assert (point.trials.item(), point.status.item()) == (20, "trials")
    assert point.mse_trace.dims == ("iteration",)
    assert len(read_csv(haarvest)) == 1


def test_inapplicable_variables_are_nan(haarvest):
    keys = MODEL | {"prior": ["bpsk", "gaussian"], "ebn0_db": None, "snr_db": 3, "trials": 2}
    haarvest("run", haarvest.write_job(**keys))
    points = haarvest.load_results()

    for name in ("ber", "ber_high", "fer", "bit_errors", "ber_trace", "theory_ber"):
        assert points[name].sel(prior="gaussian").isnull().all(), name
        assert points[name].sel(prior="bpsk").notnull().all(), name
    assert points.worst_trials.count("worst").values.tolist() == [2, 2]
    assert read_csv(haarvest).bit_errors.isna().tolist() == [False, True]


def test_csv_has_full_precision(grid_program):
    rows = read_csv(grid_program).set_index(["matrix", "ebn0_db", "seed"])
    points = grid_program.load_results()
    expected = points.drop_dims(["iteration", "worst", "quantile"]).to_dataframe(rows.index.names)

    for name in expected.columns.drop("theory_note"):
        np.testing.assert_array_equal(rows[name].values, expected[name].values, err_msg=name)
    np.testing.assert_array_equal(
        rows["mse_quantile_0.9"], points.mse_quantiles.sel(quantile=0.9).values.ravel()
    )
    np.testing.assert_array_equal(rows.worst_trial_2, points.worst_trials.sel(worst=2).values.ravel())


def test_csv_escapes_spreadsheet_formulas(haarvest):
    names = ['=HYPERLINK("a", "b")', "-1+2", "größe.txt"]
    for index, name in enumerate(names):
        (haarvest.directory / name).write_text(f"1 {index + 2}")
    haarvest("run", haarvest.write_job(**MODEL | {"matrix": "haar", "singular_values": names, "trials": 1}))

    assert read_csv(haarvest).singular_values.tolist() == ["'" + names[0], "'" + names[1], names[2]]
    assert haarvest.load_results().singular_values.values.tolist() == names


def test_show_prints_row_per_point_and_threshold(grid_program):
    points, thresholds, *_ = grid_program("show", "job.h5").stdout.split("\n\n")
    header, first, *other_rows = points.splitlines()
    point = grid_program.load_results().isel(matrix=0, ebn0_db=0, seed=0)

    assert header.split()[:5] == ["matrix", "ebn0_db", "seed", "trials", "ber"]
    assert first.split()[:5] == ["wbes", "2", "1", "20", f"{point.ber.item():.3e}"]
    assert f"[{point.ber_low.item():.2e}, {point.ber_high.item():.2e}]" in first
    assert first.split()[-2:] == [str(point.worst_trials[0].item()), "trials"]
    assert len(other_rows) == 11
    assert len(thresholds.splitlines()) == 2 + 4


def test_rejects_damaged_file_without_modifying_it(haarvest):
    job, path = haarvest.write_job(**MODEL), haarvest.directory / "job.h5"
    haarvest("run", job)
    with h5py.File(path, "r+") as file:
        file["state/tallies/trials.data"][0] = 10
    before = path.read_bytes()

    assert "damaged" in haarvest("run", job, expected_status=2).stderr
    assert "damaged" in haarvest("show", path, expected_status=2).stderr
    assert path.read_bytes() == before


def test_merge_rebuilds_variables_from_intact_state(haarvest):
    job = haarvest.write_job(**MODEL)
    haarvest("run", job)
    ber = haarvest.load_results().ber
    with h5py.File(haarvest.directory / "job.h5", "r+") as file:
        file["ber"][()] = 0

    haarvest("merge", "job.h5", "-o", "new.h5")

    assert haarvest.load_results("new.h5").ber == ber > 0
    haarvest("run", job, "trials=21", "-o", "new.h5")


def test_reader_and_run_are_isolated(haarvest):
    job = haarvest.write_job(**MODEL)
    haarvest("run", job)

    # Writable, because that takes HDF5's strictest lock.
    with h5py.File(haarvest.directory / "job.h5", "r+") as open_file:
        haarvest("show", "job.h5")
        haarvest("run", job, "trials=20000", "--checkpoint", "0.05s", ranks=2)
        assert open_file["trials"][()] == 20
        assert open_file["mse_trace"][-1] == open_file["mse"][()]

    assert haarvest.load_results().trials == 20000
