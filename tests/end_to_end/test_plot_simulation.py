"""Tests `haarvest plot` on simulated values: markers, error bars, upper bounds and heat maps."""

import shutil

import h5py
import numpy as np
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from plot_support import (
    BINARY,
    SPARSE,
    find_artists,
    get_data_coordinates,
    get_legend_labels,
    plot_file,
    run_job,
)


def test_markers_error_bars_and_lines_match_file(sweep_file):
    (axes,) = plot_file(sweep_file).axes
    points = xr.load_dataset(sweep_file).sortby("ebn0_db").isel(ebn0_db=slice(3))
    curves = xr.load_dataset(sweep_file, group="curves")

    assert axes.get_yscale() == "log"
    for matrix in range(2):
        expected = points.isel(matrix=matrix)
        assert_array_equal(find_artists(axes, "ber")[matrix].get_xydata()[:3], np.c_[[0, 2, 4], expected.ber])
        bars = np.array(find_artists(axes, "interval")[matrix].get_segments())[:3, :, 1]
        assert_array_equal(bars, np.c_[expected.ber_low, expected.ber_high])
        line = find_artists(axes, "theory_ber")[matrix].get_xydata()
        assert_array_equal(line, np.c_[curves.ebn0_db, curves.theory_ber.isel(matrix=matrix)])
    assert len(find_artists(axes, "scalar_ber")) == 1


def test_series_differ_in_marker_and_linestyle(sweep_file):
    figure = plot_file(sweep_file)

    assert get_legend_labels(figure)[:2] == ["WBES matrix", "Gaussian matrix"]
    assert len({line.get_marker() for line in find_artists(figure.axes[0], "ber")}) == 2
    assert len({line.get_linestyle() for line in find_artists(figure.axes[0], "theory_ber")}) == 2


def test_zero_errors_are_drawn_on_lower_edge_with_interval(sweep_file):
    (axes,) = plot_file(sweep_file, "--select", "matrix=wbes").axes
    point = xr.load_dataset(sweep_file).sel(matrix="wbes", ebn0_db=20)

    assert point.bit_errors == 0
    assert np.isnan(find_artists(axes, "ber")[0].get_ydata()[-1])
    assert_allclose(
        get_data_coordinates(find_artists(axes, "upper_bound")[0]), [[20, axes.get_ylim()[0]]], rtol=1e-12
    )
    assert_array_equal(find_artists(axes, "interval")[0].get_segments()[-1], [[20, 0], [20, point.ber_high]])
    assert axes.get_ylim()[0] < point.ber_high < axes.get_ylim()[1]


def test_markers_are_connected_only_when_far_from_theory(haarvest):
    file = run_job(
        haarvest, **BINARY | {"inputs": [8, 1024], "ebn0_db": [2, 4, 6], "trials": 200}, decoder="turbo"
    )
    figure = plot_file(file)

    assert [line.get_linestyle() for line in find_artists(figure.axes[0], "ber")] == ["-", "None"]


def test_unconverged_points_are_marked(haarvest):
    keys = {
        "matrix": "haar",
        "condition": [1, 2, 1000],
        "inputs": 256,
        "snr_db": 30,
        "decoder": "amp",
        "trials": 8,
    }
    figure = plot_file(run_job(haarvest, **SPARSE | keys))

    results = haarvest.load_results()
    failed = results.condition[(results.diverged + results.unconverged) / results.trials > 0.1]
    assert 1000 in failed and failed.size < 3
    assert_array_equal(find_artists(figure.axes[0], "convergence_failures")[0].get_xdata(), failed)
    assert "over 10% unconverged" in get_legend_labels(figure)


def test_zero_trace_values_are_drawn_below_nonzero_values(haarvest):
    file = run_job(haarvest, **BINARY | {"inputs": 512, "ebn0_db": 14})
    (axes,) = plot_file(file, "--x", "iteration").axes

    errors, zeros = (
        get_data_coordinates(find_artists(axes, name)[0])[:, 1] for name in ("ber", "upper_bound")
    )
    assert np.nanmax(zeros) < np.nanmin(errors)


def test_error_free_heat_map_reports_upper_bound(haarvest):
    file = run_job(haarvest, **BINARY | {"ebn0_db": [30, 35, 40], "beta": [0.5, 0.75]})
    figure = plot_file(file, "--map", "beta")
    max_upper_bound = haarvest.load_results().ber_high.max().item()

    assert find_artists(figure.axes[0], "ber")[0].get_array().mask.all()
    assert f"no errors observed: below {max_upper_bound:.2g} (95%)" in get_legend_labels(figure)
    assert figure.axes[1].get_ylim()[0] > 1e-4


def test_two_long_axes_give_heat_map_with_thresholds(haarvest):
    job_axes = {"sparsity": "0.1:0.05:0.5", "ratio": "1:-0.1:0.1"}
    file = run_job(haarvest, **SPARSE | job_axes, snr_db=60, trials=2, iterations=10, thresholds="ratio")
    points = haarvest.load_results().sortby("ratio")

    axes = plot_file(file).axes[0]

    assert_array_equal(find_artists(axes, "mse")[0].get_array().ravel(), points.mse.T.values.ravel())
    for name in "threshold_algorithmic", "threshold_l1":
        assert_array_equal(find_artists(axes, name)[0].get_xydata(), np.c_[points.sparsity, points[name]])
    line = find_artists(plot_file(file, "--y", "thresholds").axes[0], "threshold_optimal")[0].get_xydata()
    assert_array_equal(line, np.c_[points.sparsity, points.threshold_optimal])
    assert len(find_artists(plot_file(file, "--lines").axes[0], "mse")) == 8


def test_points_without_trials_are_omitted(sweep_file, tmp_path):
    copy = shutil.copy(sweep_file, tmp_path)
    with h5py.File(copy, "r+") as file:
        file["trials"][0, 1] = 0
        for name in "ber", "ber_low", "ber_high", "mse":
            file[name][0, 1] = np.nan
        del file["curves"]
        file.create_group("curves")

    (axes,) = plot_file(copy).axes

    assert_array_equal(np.isnan(find_artists(axes, "ber")[0].get_ydata()), [True, False, False, True])
    assert_array_equal(find_artists(axes, "upper_bound")[0].get_xdata(), [20])
    assert_array_equal(find_artists(axes, "theory_ber")[0].get_xdata(), [0, 2, 4, 20])


def test_learned_values_are_drawn(haarvest):
    file = run_job(haarvest, **SPARSE, snr_db=[10, 20, 30], learn="both", trials=3)
    (axes,) = plot_file(file, "--y", "learned_snr_db").axes

    assert (axes.get_ylabel(), axes.get_yscale()) == ("learned SNR (dB)", "linear")
    assert_array_equal(
        find_artists(axes, "learned_snr_db")[0].get_ydata(), haarvest.load_results().learned_snr_db
    )
