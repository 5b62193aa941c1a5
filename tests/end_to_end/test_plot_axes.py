"""Tests `haarvest plot` on the choice and scale of axes and series."""

import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from plot_support import BINARY, SPARSE, find_artists, get_figure_texts, get_legend_labels, plot_file, run_job


def test_single_point_is_drawn_against_iteration(haarvest):
    file = run_job(haarvest, **SPARSE, snr_db=30, trials=5)
    (axes,) = plot_file(file).axes

    theory = find_artists(axes, "theory_mse")[0].get_ydata()
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("iteration", "mean squared error")
    assert_array_equal(theory, haarvest.load_results().theory_mse_trace[: theory.size])
    assert_allclose(theory[-1], haarvest.load_results().theory_mse, rtol=0.01)


def test_non_iterative_decoders_use_categorical_axis(haarvest):
    (axes,) = plot_file(run_job(haarvest, **BINARY | {"inputs": 8, "decoder": ["lmmse", "exact"]})).axes

    assert [label.get_text() for label in axes.get_xticklabels()] == ["LMMSE", "exact"]
    assert_array_equal(find_artists(axes, "ber")[0].get_ydata(), haarvest.load_results().ber)


def test_file_without_axes_or_iterations_gives_one_marker(haarvest):
    (axes,) = plot_file(run_job(haarvest, **BINARY, decoder="lmmse")).axes

    assert_array_equal(find_artists(axes, "ber")[0].get_ydata(), [haarvest.load_results().ber])


@pytest.fixture(scope="module")
def detectors_file(make_program):
    keys = {"matrix": "gaussian", "prior": "qam16", "size": ["4x4", "8x4", "16x4"], "snr_db": [5, 10, 15, 20]}
    return run_job(make_program(), **keys, decoder=["lmmse", "k_best"], trials=500)


@pytest.mark.parametrize("name", ["ser", "nmse", "aligned_nmse", "success_rate"])
def test_other_metrics_are_drawn_against_size(detectors_file, name):
    (axes,) = plot_file(detectors_file, "--y", name, "--select", "snr_db=5").axes

    assert [label.get_text() for label in axes.get_xticklabels()] == ["4 × 4", "8 × 4", "16 × 4"]
    assert_array_equal(
        find_artists(axes, name)[0].get_ydata(),
        xr.load_dataset(detectors_file)[name].sel(snr_db=5, decoder="lmmse"),
    )


def test_ignored_key_does_not_duplicate_curve(haarvest):
    keys = {"decoder": ["amp", "lmmse"], "damping": [0.1, 0.3], "ebn0_db": [0, 2, 4], "assumed_snr_db": 3}
    figure = plot_file(run_job(haarvest, **BINARY | keys))

    assert get_legend_labels(figure)[:3] == ["AMP, damping 0.1", "AMP, damping 0.3", "LMMSE"]
    assert "assumed SNR 3 dB" in get_figure_texts(figure)[0]


def test_assumed_key_can_be_x_axis(haarvest):
    (axes,) = plot_file(run_job(haarvest, **BINARY, assumed_snr_db=[0, 5, 10])).axes

    assert axes.get_xlabel() == "assumed SNR (dB)"
    assert_array_equal(find_artists(axes, "ber")[0].get_ydata(), haarvest.load_results().ber)


def test_sizes_use_log_axis_and_infinite_snr_follows_last_tick(haarvest):
    file = run_job(
        haarvest, **BINARY | {"inputs": [16, 64, 256], "ebn0_db": [0, 4, float("inf")], "trials": 4}
    )

    assert plot_file(file, "--x", "inputs").axes[0].get_xscale() == "log"
    (axes,) = plot_file(file).axes
    assert axes.get_xticklabels()[-1].get_text() == "∞"
    assert find_artists(axes, "upper_bound")[0].get_xdata()[-1] == axes.get_xticks()[-1] > 4
    (axes,) = plot_file(file, "--select", "ebn0_db=inf", "--x", "ebn0_db").axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["∞"]
