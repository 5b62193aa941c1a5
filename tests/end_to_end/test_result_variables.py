"""The statistics of a point against its individual trials, and their summary by `show`."""

import io

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

MIMO = {"matrix": "gaussian", "prior": "qam16", "inputs": 4, "outputs": 4, "decoder": "lmmse", "snr_db": 15}
SPARSE = {"matrix": "gaussian", "prior": "bernoulli_gaussian", "sparsity": 0.2, "inputs": 64, "snr_db": 50}


def test_statistics_match_replayed_trials(haarvest):
    haarvest("run", haarvest.write_job(**MIMO | {"decoder": "ml"}, trials=8, keep_trials=True))
    point = haarvest.load_results()
    x, estimate = np.zeros((2, 8, 4), complex)
    for trial in range(8):
        haarvest("replay", "job.h5", "--trial", trial, "-o", f"{trial}.h5")
        with h5py.File(haarvest.directory / f"{trial}.h5") as file:
            x[trial], estimate[trial] = file["x"], file["estimate"]
    error, power = (np.sum(abs(vectors) ** 2, axis=1) for vectors in (estimate - x, x))
    overlap = abs(np.sum(estimate.conj() * x, axis=1)) ** 2 / np.sum(abs(estimate) ** 2, axis=1)

    np.testing.assert_allclose(point.trial_mse, error / 4, atol=1e-6)
    assert point.ser == np.mean(abs(estimate - x) > 0.1) > 0
    assert point.nmse == pytest.approx(np.mean(error / power), rel=1e-5)
    assert point.aligned_nmse == pytest.approx(np.mean(1 - overlap / power), rel=1e-4)


def test_statistics_match_retained_trials(haarvest):
    haarvest("run", haarvest.write_job(**SPARSE, ratio=0.4, trials=300, success_mse=1e-3, keep_trials=True))
    point = haarvest.load_results()

    assert 0.1 < point.success_rate == (point.trial_mse <= 1e-3).mean() < 0.9
    assert point.iterations_mean == pytest.approx(point.trial_iterations.mean())
    assert point.trial_mse.argmax("trial") == point.worst_trials[0]
    np.testing.assert_allclose(
        point.mse_quantiles, np.quantile(point.trial_mse, point["quantile"]), rtol=0.004
    )
    assert point.trial_bit_errors.isnull().all() and point.ser.isnull()


def test_retained_trials_are_independent_of_ranks_and_interruptions(haarvest):
    job = haarvest.write_job(
        **MIMO | {"snr_db": [15, 30]}, keep_trials=True, stop_at_errors=3000, trials=50000
    )
    haarvest("run", job, ranks=2)
    haarvest("run", job, "trials=1000", "-o", "halves.h5")
    haarvest("run", job, "-o", "halves.h5")

    uninterrupted = haarvest.load_results()
    xr.testing.assert_equal(uninterrupted.trial_mse, haarvest.load_results("halves.h5").trial_mse)
    xr.testing.assert_equal(uninterrupted.trial_bit_errors.count("trial"), uninterrupted.trials)
    assert (uninterrupted.trial_bit_errors.sum("trial") == uninterrupted.bit_errors).all()
    assert uninterrupted.trials[0] < uninterrupted.trials[1]


def test_retained_trials_survive_setting_change_and_merge(haarvest):
    job = haarvest.write_job(**MIMO, trials=10, keep_trials=True)
    haarvest("run", job)
    haarvest("run", job, "keep_trials=false", "trials=30", "-o", "plain.h5")
    retained_mse = haarvest.load_results().trial_mse

    haarvest("merge", "plain.h5", "job.h5", "-o", "all.h5")
    haarvest("run", job, "keep_trials=false", "trials=30")

    for name in ("all.h5", "job.h5"):
        assert haarvest.load_results(name).trials == 30
        xr.testing.assert_equal(haarvest.load_results(name).trial_mse, retained_mse)
    assert "`keep_trials`" in haarvest("run", job, "trials=40", expected_status=2).stderr
    error_message = haarvest(
        "run", job, "trials=1e6", "seed=1:21", "-o", "large.h5", expected_status=2
    ).stderr
    assert "`keep_trials`" in error_message and "952380" in error_message


def test_stop_below_stops_only_points_below_threshold(haarvest):
    job = haarvest.write_job(**MIMO | {"snr_db": [15, 45, 90]}, stop_below=1e-3, stop_at_errors=500)
    haarvest("run", job)
    haarvest("run", job, "-o", "ranks.h5", ranks=3)
    haarvest("run", job, "stop_below=0.01", "-o", "tightened.h5")
    haarvest("run", job, "-o", "tightened.h5")

    points = haarvest.load_results()
    assert points.status.values.tolist() == ["errors", "below", "below"]
    # The stop rule's margin stops an error-free point at 0.8 * stop_below, and its checks are 6% apart.
    assert (points.ber_high[1:] < 1e-3).all() and points.ber_high[2] > 0.74e-3
    for name in ("ranks.h5", "tightened.h5"):
        xr.testing.assert_equal(haarvest.load_results(name).trials, points.trials)
    assert "`stop_below`" in haarvest("run", job, "stop_below=0.01", expected_status=2).stderr


def test_pooled_group_matches_merge_pool(haarvest):
    haarvest(
        "run",
        haarvest.write_job(seed=[1, 2, 3], **MIMO | {"snr_db": [10, 20]}, trials=50, thresholds="snr_db"),
    )
    haarvest("merge", "job.h5", "--pool", "-o", "pooled.h5")

    group = haarvest.load_results(group="pooled")
    assert group.trials.values.tolist() == [150, 150]
    xr.testing.assert_equal(group, haarvest.load_results("pooled.h5").drop_dims("worst"))


def test_show_at_matches_closed_form_crossing(haarvest):
    # BPSK without interference has a BER of 1e-2 at an Eb/N0 of 4.3232 dB.
    keys = {"matrix": "wbes", "prior": "bpsk", "inputs": 1000, "beta": [1, 0.5], "ebn0_db": [6, 3, 4, 5]}
    haarvest("run", haarvest.write_job(**keys, seed=[1, 2], trials=200))

    rows = pd.read_csv(io.StringIO(haarvest("show", "job.h5", "--at", "ber=1e-2", "--csv").stdout))
    table = haarvest("show", "job.h5", "--at", "BER=1e-2").stdout.splitlines()

    assert rows.beta.tolist() == [1, 0.5]
    np.testing.assert_allclose(rows.ebn0_db_at_theory_ber, 4.3232, atol=1e-3)
    np.testing.assert_allclose(rows.ebn0_db_at_ber, 4.3232, atol=0.08)
    assert (
        (rows.ebn0_db_at_ber_low < rows.ebn0_db_at_ber) & (rows.ebn0_db_at_ber < rows.ebn0_db_at_ber_high)
    ).all()
    assert table[2].split()[:2] == ["1", f"{rows.ebn0_db_at_ber[0]:.3f}"]
    assert "does not cross" in haarvest("show", "job.h5", "--at", "ber=1e-2", "--along", "beta").stdout
    for argument, expected_message in (
        ("ber", "such as"),
        ("bre=0.1", "none of"),
        ("ber=0", "above 0"),
        ("status=1", "none of"),
    ):
        assert expected_message in haarvest("show", "job.h5", "--at", argument, expected_status=2).stderr


def test_show_at_interpolates_success_rate_linearly(haarvest):
    haarvest("run", haarvest.write_job(**SPARSE, ratio=[0.25, 0.625], trials=40))
    rates = haarvest.load_results().success_rate

    result = haarvest("show", "job.h5", "--at", "success_rate=0.5", "--csv").stdout.splitlines()[1]

    assert float(result) == pytest.approx(np.interp(0.5, rates, rates.ratio))


def test_show_includes_median_and_ser_only_where_informative(haarvest):
    def get_column_names(**keys):
        haarvest("run", haarvest.write_job(**keys, trials=100), "--overwrite")
        return haarvest("show", "job.h5").stdout.splitlines()[0].split()

    assert "ser" in get_column_names(**MIMO)
    assert "ser" not in get_column_names(**MIMO | {"prior": "bpsk"})
    assert "mse_median" in get_column_names(**SPARSE, ratio=0.47)
    assert "mse_median" not in get_column_names(**SPARSE | {"prior": "gaussian", "sparsity": None}, ratio=0.5)


@pytest.mark.parametrize("width", [80, 120])
def test_show_fits_terminal_width_and_reports_omissions(haarvest, width):
    keys = MIMO | {"prior": ["qam16", "gaussian"], "snr_db": [5, 15], "decoder": ["lmmse", "mean_field"]}
    haarvest("run", haarvest.write_job(**keys | {"field": "complex", "inputs": 64, "outputs": 128}, trials=2))

    table = haarvest("show", "job.h5", env={"COLUMNS": str(width)}).stdout

    assert max(map(len, table.splitlines())) <= width
    assert {"ber", "mse"} <= set(table.splitlines()[0].split())
    assert "Columns omitted" in table
    notes = set(haarvest.load_results().theory_note.values.ravel()) - {""}
    assert notes and all(note in " ".join(table.split()) for note in notes)
