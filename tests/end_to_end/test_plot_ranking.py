"""Tests that `haarvest plot` preserves the ranking of decoders, and marks only real convergence failures."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from plot_support import (
    BINARY,
    SPARSE,
    find_artists,
    get_data_coordinates,
    get_figure_texts,
    get_legend_labels,
    get_marker_heights,
    plot_file,
    run_job,
)

from haarvest import figures
from haarvest.figures.quantities import DEFAULT_ITERATIONS

MIMO = {"matrix": "gaussian", "prior": "qam16", "size": "8x8"}
FIXED_ITERATION_EP = MIMO | {"snr_db": [12, 14, 16], "decoder": "ep", "iterations": 10, "trials": 100}


@pytest.fixture(scope="module")
def detectors_file(make_program):
    keys = {"snr_db": "12:4:36", "decoder": ["lmmse", "mmse_sic", "k_best"], "trials": 20000}
    return run_job(make_program(), **MIMO | keys, stop_at_errors=100)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("ber", ""),
        ("ser", ""),
        ("fer", ""),
        ("mse", "--db"),
        ("mse", "--db --ylim -20 0"),
        ("ber", "--ylim 1e-3 1"),
        ("ber", "--ylim 1e-9 1"),
        ("ber", "--yscale linear"),
        ("ber", "--yscale linear --ylim 0.01 0.3"),
    ],
)
def test_marker_is_at_its_value_or_on_lower_edge(detectors_file, name, arguments):
    (axes,) = plot_file(detectors_file, "--y", name, *arguments.split()).axes
    values = xr.load_dataset(detectors_file)[name].transpose("decoder", "snr_db").values

    for line, expected in zip(find_artists(axes, name), values, strict=True):
        assert_allclose(get_marker_heights(axes, line), np.maximum(expected, axes.get_ylim()[0]), rtol=1e-12)


def test_error_free_detector_is_drawn_below_detector_with_errors(detectors_file):
    (axes,) = plot_file(detectors_file).axes
    point = xr.load_dataset(detectors_file).isel(snr_db=-1)
    better, worse = point.sel(decoder="k_best"), point.sel(decoder="mmse_sic")
    _, worse_line, better_line = find_artists(axes, "ber")

    assert 0 == better.ber < worse.ber < better.ber_high
    assert get_marker_heights(axes, better_line)[-1] < get_marker_heights(axes, worse_line)[-1]


def test_error_free_markers_stay_on_lower_edge_after_set_ylim(detectors_file):
    (axes,) = plot_file(detectors_file).axes

    axes.set_ylim(1e-9, 1)

    assert_allclose(get_marker_heights(axes, find_artists(axes, "ber")[-1])[-1], 1e-9)


def test_curve_below_ylim_leaves_axes_with_its_own_slope(detectors_file):
    figure = plot_file(detectors_file, "--ylim", "1e-3", "1")

    expected = xr.load_dataset(detectors_file).ber.sel(decoder="mmse_sic")
    assert expected.min() < 1e-3
    assert_array_equal(find_artists(figure.axes[0], "ber")[1].get_ydata(), expected)
    assert "zero, or below the scale" in get_legend_labels(figure)


@pytest.mark.parametrize(
    ("ylim", "expected"), [((1e-3, 1), "min"), ((1e-9, 0.01), "max"), ((1e-3, 0.01), "both")]
)
def test_colorbar_shows_values_beyond_ylim(detectors_file, ylim, expected):
    figure = figures.draw(detectors_file, map="decoder", ylim=ylim)

    assert figure.axes[1]._colorbar.extend == expected


@pytest.mark.parametrize(
    "keys", [{"damping": 0.9}, {"damping": 0.9, "tolerance": 0}, {}, {"decoder": "turbo", "seed": [1, 2]}]
)
def test_fixed_iteration_count_is_not_marked_as_unconverged(haarvest, keys):
    file = run_job(haarvest, **FIXED_ITERATION_EP | keys)
    results = haarvest.load_results()
    figure = plot_file(file)

    assert (results.unconverged > results.trials / 2).all()
    assert not find_artists(figure.axes[0], "convergence_failures")
    assert "10 iterations" in get_figure_texts(figure)[0]
    trace_figure = plot_file(file, "--x", "iteration")
    assert not find_artists(trace_figure.axes[0], "convergence_failures")


@pytest.mark.parametrize("iterations", [None, 300])
def test_default_or_raised_iteration_limit_is_marked_when_reached(haarvest, iterations):
    file = run_job(haarvest, **FIXED_ITERATION_EP | {"iterations": iterations}, damping=0.99)
    figure = plot_file(file)

    assert haarvest.load_results().attrs["iterations"] == (iterations or DEFAULT_ITERATIONS)
    assert_array_equal(find_artists(figure.axes[0], "convergence_failures")[0].get_xdata(), [12, 14, 16])
    assert "iterations" not in get_figure_texts(figure)[0]
    (axes,) = plot_file(file, "--ylim", "0.5", "1").axes
    assert_allclose(get_data_coordinates(find_artists(axes, "convergence_failures")[0])[:, 1], [0.5] * 3)


def test_divergence_is_marked_at_fixed_iteration_count(haarvest):
    keys = {"matrix": "haar", "condition": [300, 1000, 3000], "inputs": 256, "decoder": "amp", "trials": 8}
    figure = plot_file(run_job(haarvest, **SPARSE | keys, snr_db=30, iterations=30))

    assert (haarvest.load_results().diverged > 0).all()
    assert find_artists(figure.axes[0], "convergence_failures")[0].get_xdata().size == 3


@pytest.mark.parametrize("keys", [{"iterations": 10}, {"tolerance": 0}])
@pytest.mark.parametrize("decoder", ["ml", ["ep", "ml"]])
def test_node_limit_of_ml_is_marked_at_fixed_iteration_count(haarvest, decoder, keys):
    run_job(haarvest, **BINARY | {"inputs": 8, "ebn0_db": [0, 1, 2]} | keys, decoder=decoder)
    results = haarvest.load_results()
    results["unconverged"] = results.trials

    assert len(find_artists(figures.draw(results).axes[0], "convergence_failures")) == 1
