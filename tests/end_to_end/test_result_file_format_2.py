"""Result files of release 0.2 open without loss, and those of published algorithms continue.

The files are stored compressed, beside their job files. Their jobs use `arithmetic = "double"` and few
iterations, so that counts are the same on every instruction set, and sums differ only by rounding.
"""

import io
import lzma
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

# For each file of published algorithms, the overrides that add trials to every point.
CONTINUATION_OVERRIDES = {
    "format_2_damped": ["trials=45"],
    "format_2_detectors": ["trials=70", "stop_at_errors=15"],
    "format_2_sparse": ["trials=23"],
    "format_2_thresholds": ["trials=23"],
}
# format_2_adaptive has turbo, tap and ep without `damping`.
FILE_STEMS = [*CONTINUATION_OVERRIDES, "format_2_adaptive"]

# These describe the program that last wrote the file.
WRITER_ATTRIBUTES = {"version", "commit", "compiler", "instruction_set", "libraries", "modified"}
# These hold object references, which are addresses in the file.
REFERENCE_ATTRIBUTES = {"DIMENSION_LIST", "REFERENCE_LIST"}
# A later release may add keys to the first, and FFTW adds the plans for this CPU to the second.
GROWING_DATASETS = {"state/job/fixed.data", "state/run/wisdom.data"}
# These are read from a histogram whose bins have a relative width of 0.4%.
QUANTILE_VARIABLES = {"mse_median", "mse_quantiles"}


@pytest.fixture
def stem(request, haarvest, repository_root):
    """Unpacks a result file and its job file into the test's directory. stored.h5 is a reference copy."""
    source = repository_root / "tests/end_to_end/data" / request.param
    shutil.copy(source.with_suffix(".toml"), haarvest.directory)
    contents = lzma.decompress(source.with_suffix(".h5.xz").read_bytes())
    for name in [f"{request.param}.h5", "stored.h5"]:
        (haarvest.directory / name).write_bytes(contents)
    return request.param


def assert_values_match(actual, expected, name, rtol):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, name
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=0, err_msg=name)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=name)


def assert_preserves_stored_file(haarvest, file_name):
    """Every group, dataset and attribute of stored.h5 is in `file_name`, which may hold further ones."""
    with (
        h5py.File(haarvest.directory / "stored.h5") as stored,
        h5py.File(haarvest.directory / file_name) as actual,
    ):
        assert stored.attrs["format_version"] == 2 and stored.attrs["commit"].startswith("894eda4")
        paths = ["/"]
        stored.visit(paths.append)
        for path in paths:
            assert path in actual
            if path in GROWING_DATASETS:
                continue
            for name in set(stored[path].attrs) - WRITER_ATTRIBUTES - REFERENCE_ATTRIBUTES:
                assert name in actual[path].attrs, f"{path}: {name}"
                assert_values_match(actual[path].attrs[name], stored[path].attrs[name], f"{path}: {name}", 0)
            if isinstance(stored[path], h5py.Dataset):
                # The state is copied bit for bit. The variables are derived from it again on each save.
                rtol = 0 if path.startswith("state/") else 1e-9
                assert_values_match(actual[path][()], stored[path][()], path, rtol)
                dimensions = [[scale.name for scale in axis.values()] for axis in stored[path].dims]
                assert [[scale.name for scale in axis.values()] for axis in actual[path].dims] == dimensions


@pytest.mark.parametrize("stem", FILE_STEMS, indirect=True)
def test_show_prints_stored_variables(haarvest, stem):
    stored = haarvest.load_results("stored.h5")

    haarvest("show", f"{stem}.h5")
    rows = pd.read_csv(io.StringIO(haarvest("show", f"{stem}.h5", "--csv").stdout))

    for name, variable in stored.data_vars.items():
        if variable.dims == stored.trials.dims and variable.dtype.kind in "if":
            np.testing.assert_allclose(rows[name], variable.values.ravel(), rtol=1e-9, err_msg=name)
    assert rows.status.tolist() == stored.status.values.ravel().tolist()
    assert_preserves_stored_file(haarvest, f"{stem}.h5")


@pytest.mark.parametrize("stem", FILE_STEMS, indirect=True)
def test_merge_preserves_contents(haarvest, stem):
    haarvest("merge", f"{stem}.h5", "stored.h5", "-o", "merged.h5")

    assert_preserves_stored_file(haarvest, "merged.h5")


@pytest.mark.parametrize("stem", FILE_STEMS, indirect=True)
def test_rerun_preserves_contents(haarvest, stem):
    haarvest("run", f"{stem}.toml")

    assert_preserves_stored_file(haarvest, f"{stem}.h5")


@pytest.mark.parametrize("stem", FILE_STEMS, indirect=True)
def test_plot_writes_figure(haarvest, stem):
    haarvest("plot", f"{stem}.h5", "-o", "figure.png")

    assert (haarvest.directory / "figure.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("stem", CONTINUATION_OVERRIDES, indirect=True)
def test_continued_file_matches_fresh_run(haarvest, stem):
    haarvest("run", f"{stem}.toml", *CONTINUATION_OVERRIDES[stem])
    haarvest("run", f"{stem}.toml", *CONTINUATION_OVERRIDES[stem], "-o", "fresh.h5")

    stored, continued, fresh = map(haarvest.load_results, ["stored.h5", f"{stem}.h5", "fresh.h5"])
    assert (continued.trials > stored.trials).all()
    xr.testing.assert_equal(continued.revisions, stored.revisions)
    # A stored note keeps its wording.
    xr.testing.assert_equal(continued.theory_note == "", fresh.theory_note == "")
    # Rounding orders the worst trials of `ml`, whose MSE has ties. Counts are far below 1 / rtol, so they are
    # compared exactly, also those that xarray reads as floating point.
    for name in set(stored.data_vars) - {"seconds", "worst_trials", "theory_note"}:
        rtol = 1e-2 if name in QUANTILE_VARIABLES else 1e-5
        assert_values_match(continued[name], fresh[name], name, rtol)


@pytest.mark.parametrize("stem", ["format_2_adaptive"], indirect=True)
def test_rejects_adding_trials_to_older_adaptive_variant(haarvest, stem):
    failure = haarvest("run", f"{stem}.toml", "trials=30", expected_status=2)

    assert "adaptive variant" in failure.stderr and "--overwrite" in failure.stderr
    assert "A new run may give other numbers" in " ".join(haarvest("show", f"{stem}.h5").stdout.split())
    assert_preserves_stored_file(haarvest, f"{stem}.h5")
