"""Stored files of format version 1 open, merge and resume, or are rejected with a reason.

Every decoder's revision has since changed, but the trials of format_1_mean_field.h5 are still reproducible.
"""

import io
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

FORMAT_2_VARIABLES = ("ser", "ser_high", "nmse", "aligned_nmse", "success_rate")


@pytest.fixture(autouse=True)
def copied_data_files(haarvest, repository_root):
    for path in (repository_root / "tests/end_to_end/data").glob("format_1*"):
        shutil.copyfile(path, haarvest.directory / path.name)


@pytest.fixture
def unchanged_mean_field(haarvest, copied_data_files):
    """Converts format_1_mean_field.h5, and marks its components as unchanged."""
    name = "format_1_mean_field.h5"
    haarvest("merge", name, name, "-o", "converted.h5")
    haarvest("run", "format_1_mean_field.toml", "trials=1", "-o", "present.h5")
    converted = (haarvest.directory / "converted.h5").replace(haarvest.directory / name)
    with h5py.File(haarvest.directory / "present.h5") as present, h5py.File(converted, "r+") as stored:
        del stored["state/revisions"]
        stored.copy(present["state/revisions"], stored["state"])


def assert_same_trial_results(actual, stored):
    for name in ("trials", "bit_errors", "seconds", "worst_trials", "status"):
        xr.testing.assert_equal(actual[name], stored[name])
    for name in ("mse", "mse_stderr", "mse_median", "mse_trace", "ber_trace"):
        xr.testing.assert_allclose(actual[name], stored[name], rtol=1e-12, atol=0)


@pytest.mark.parametrize("name", ["format_1.h5", "format_1_amp.h5", "format_1_mean_field.h5"])
def test_show_prints_stored_values_and_nan_for_format_2_variables(haarvest, name):
    stored = haarvest.load_results(name)
    rows = pd.read_csv(io.StringIO(haarvest("show", name, "--csv").stdout))

    assert stored.attrs["format_version"] == 1
    for variable in ("trials", "mse", "ber", "replica_mse"):
        np.testing.assert_allclose(rows[variable], stored[variable].values.ravel(), rtol=1e-12)
    assert rows.status.tolist() == stored.status.values.ravel().tolist()
    assert rows[list(FORMAT_2_VARIABLES)].isna().all(axis=None)
    assert ((rows.mse_low < rows.mse) & (rows.mse < rows.mse_high)).all()


def test_run_recomputes_theory_and_preserves_old_trials(haarvest):
    stored = haarvest.load_results("format_1.h5")
    assert "theory is of an older revision" in haarvest("show", "format_1.h5").stdout

    table = haarvest("run", "format_1.toml", "damping=0").stdout

    haarvest("run", "format_1.toml", "damping=0", "trials=0", "-o", "theory.h5")
    updated, theory = haarvest.load_results("format_1.h5"), haarvest.load_results("theory.h5")
    assert_same_trial_results(updated, stored)
    for name in ("theory_mse", "theory_ser", "replica_mse", "threshold_optimal"):
        xr.testing.assert_equal(updated[name], theory[name])
    assert updated.attrs["theory_revision"] > 1
    assert updated.revisions[0, 1, 0] == "matrix=dct@1 prior=table@1 channel=awgn@1 decoder=turbo@1"
    assert '"turbo" has changed from revision 1' in " ".join(table.split())
    assert "Nothing to do" in haarvest("run", "format_1.toml", "damping=0").stderr


@pytest.mark.parametrize(
    "overrides", [["trials=13", "stop_at_errors=99"], ["snr_db=[4,6,8]"], ["seed=[1,2]"]]
)
def test_rejects_adding_trials_to_old_decoder_revision(haarvest, overrides):
    before = (haarvest.directory / "format_1.h5").read_bytes()

    error_message = haarvest("run", "format_1.toml", "damping=0", *overrides, expected_status=2).stderr

    assert '"turbo"' in error_message and "--overwrite" in error_message
    assert (haarvest.directory / "format_1.h5").read_bytes() == before


def test_old_revision_rejects_replay_and_merges_only_with_same_revision(haarvest):
    point = ["matrix=dct", "prior=bpsk", "snr_db=4", "--trial", 0, "-o", "trial.h5"]
    haarvest("run", "format_1.toml", "seed=2", "damping=0", "-o", "new.h5")

    assert '"turbo"' in haarvest("replay", "format_1.h5", *point, expected_status=2).stderr
    for pool in ([], ["--pool"]):
        assert (
            "revision 1 in format_1.h5"
            in haarvest("merge", "format_1.h5", "new.h5", "-o", "all.h5", *pool, expected_status=2).stderr
        )
    haarvest("merge", "format_1.h5", "format_1.h5", "-o", "all.h5")
    assert_same_trial_results(haarvest.load_results("all.h5"), haarvest.load_results("format_1.h5"))


def test_merge_preserves_precision_status(haarvest):
    expected_statuses = ["precision", "precision", "trials", "trials"]

    haarvest("merge", "format_1_amp.h5", "format_1_amp.h5", "-o", "all.h5")

    rows = pd.read_csv(io.StringIO(haarvest("show", "all.h5", "--csv").stdout))
    assert haarvest.load_results("all.h5").status.values.ravel().tolist() == expected_statuses
    assert rows.status.tolist() == expected_statuses


@pytest.mark.parametrize("decoder", ["amp", "mean_field"])
def test_rejects_adding_trials_to_old_divergence_criterion(haarvest, decoder):
    overrides = ["stop_at_precision=none", "trials=300"]
    error_message = haarvest("run", f"format_1_{decoder}.toml", *overrides, expected_status=2).stderr

    assert f'"{decoder}" has changed from revision 1 to' in error_message


@pytest.mark.usefixtures("unchanged_mean_field")
def test_added_trials_continue_stream_and_leave_format_2_variables_nan(haarvest):
    overrides = ["stop_at_precision=none", "trials=300", "snr_db=[4,6,8]"]
    haarvest("run", "format_1_mean_field.toml", *overrides)
    haarvest("run", "format_1_mean_field.toml", *overrides, "-o", "fresh.h5")

    extended, reference = haarvest.load_results("format_1_mean_field.h5"), haarvest.load_results("fresh.h5")
    # The stored trials were computed on another machine, with different rounding.
    xr.testing.assert_allclose(extended.mse, reference.mse, rtol=1e-3)
    for name in FORMAT_2_VARIABLES:
        assert extended[name].sel(snr_db=[4, 8]).isnull().all(), name
        xr.testing.assert_allclose(extended[name].sel(snr_db=6), reference[name].sel(snr_db=6), rtol=1e-12)
    assert haarvest.load_results("format_1_mean_field.h5", group="pooled").ser.isnull().values.tolist() == [
        True,
        False,
        True,
    ]


@pytest.mark.usefixtures("unchanged_mean_field")
def test_added_key_becomes_axis_by_merge(haarvest):
    stored = haarvest.load_results("format_1_mean_field.h5")
    assert (
        "`csi_error`"
        in haarvest("run", "format_1_mean_field.toml", "csi_error=0.1", expected_status=2).stderr
    )
    haarvest("run", "format_1_mean_field.toml", "csi_error=0.1", "-o", "new.h5")

    haarvest("merge", "format_1_mean_field.h5", "new.h5", "-o", "all.h5")

    merged = haarvest.load_results("all.h5")
    assert_same_trial_results(merged.sel(csi_error=0, drop=True), stored)
    assert merged.replica_mse.sel(csi_error=0).isnull().all(), "theory revisions must not be mixed"


@pytest.mark.usefixtures("unchanged_mean_field")
def test_unchanged_trial_replays(haarvest):
    point = haarvest.load_results("format_1_mean_field.h5").sel(snr_db=4, seed=2)
    worst = point.worst_trials.values[0]

    haarvest("replay", "format_1_mean_field.h5", "snr_db=4", "seed=2", "--trial", worst, "-o", "trial.h5")

    with (
        h5py.File(haarvest.directory / "format_1_mean_field.h5") as old,
        h5py.File(haarvest.directory / "trial.h5") as trial,
    ):
        assert trial["mse_trace"][-1] == pytest.approx(old["state/tallies/worst_mse.data"][5], rel=1e-3)
