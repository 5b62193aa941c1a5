"""Tests `haarvest plot` on its options and their validation."""

import matplotlib.image
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from plot_support import SPARSE, find_artists, get_legend_labels, plot_file, run_job

from haarvest import figures


def test_options_select_axes_panels_and_limits(sweep_file):
    arguments = "--x iteration --y mse --select ebn0_db=0,4 --panels matrix --ylim 1e-3 2"
    figure = plot_file(sweep_file, *arguments.split())

    assert [axes.get_title() for axes in figure.axes] == ["WBES matrix", "Gaussian matrix"]
    assert figure.axes[1].get_ylim() == (1e-3, 2)
    plotted = find_artists(figure.axes[1], "mse")[0].get_ydata()
    assert_array_equal(
        plotted, xr.load_dataset(sweep_file).mse_trace.sel(matrix="gaussian", ebn0_db=4)[: plotted.size]
    )


def test_no_theory_rename_and_db_options(sweep_file):
    arguments = "--no-theory --db --ylim -20 0 --rename wbes=ours --rename matrix:gaussian=i.i.d."
    figure = plot_file(sweep_file, *arguments.split())
    (axes,) = figure.axes

    assert not any(find_artists(axes, name) for name in ("theory_mse", "replica_mse"))
    assert get_legend_labels(figure)[:2] == ["ours", "i.i.d."]
    assert axes.get_ylabel() == "mean squared error (dB)"
    assert_allclose(axes.get_ylim(), (0.01, 1))
    assert axes.yaxis.get_major_formatter()(0.1, 0) == "−10"


def test_page_has_exactly_requested_size(sweep_file, tmp_path):
    figure = figures.draw(sweep_file, tmp_path / "a.png", size=(3.5, 3), dpi=100)

    assert matplotlib.image.imread(tmp_path / "a.png").shape[:2] == (300, 350)
    bounding_box = figure.get_tightbbox(figure.canvas.get_renderer())
    assert bounding_box.x0 >= 0 and bounding_box.y0 >= 0 and bounding_box.x1 <= 3.5 and bounding_box.y1 <= 3
    assert (
        figure.legends[0].get_window_extent().y1
        <= figure.axes[0].get_tightbbox(figure.canvas.get_renderer()).y0
    )
    assert tuple(figures.draw(sweep_file, panels="matrix", size=(3.5, 2), columns=1).get_size_inches()) == (
        3.5,
        4,
    )


def test_user_text_is_not_parsed_as_markup(haarvest):
    table = {"weights": [0.5, 0.5], "means": [-1, 1], "variances": [0.1, 0.1]}
    keys = SPARSE | {"prior": ["_mine", "gaussian"], "sparsity": None, "priors": {"_mine": table}}
    file = run_job(haarvest, **keys, snr_db=[0, 5, 10], trials=2)

    haarvest("plot", file, "-o", "figure.svg", "--title", r"$5 or $\6")

    svg = (haarvest.directory / "figure.svg").read_text()
    assert ">_mine prior<" in svg
    assert r">$5 or $\6<" in svg


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("--x snr_db", "matrix, ebn0_db, iteration"),
        ("--y bler", "cannot draw 'bler'"),
        ("--y thresholds", "the key `thresholds`"),
        ("--y fer --x iteration", "'iteration' is not an axis"),
        ("--select ebn0_db=3", "no value '3'"),
        ("--select ebn0_db=many", "no value 'many'"),
        ("--series matrix --panels matrix", "already assigned"),
        ("--xscale log", "not positive"),
        ("--y ber --db", "for squared errors"),
        ("--rename wbse=ours", "choices are wbes; gaussian"),
        ("--size 1.5 1.5", "increase H"),
        ("--ylim 0 1", "must be positive"),
    ],
)
def test_rejects_invalid_option(sweep_file, arguments, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        plot_file(sweep_file, *arguments.split())
