"""Tests `haarvest plot` on its inputs: pooled seeds, older file formats and Dataset subsets."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from plot_support import BINARY, find_artists, get_figure_texts, plot_file, run_job

from haarvest import figures


def test_seed_pooling_matches_merge(haarvest):
    # The stop rule gives each seed its own number of trials.
    file = run_job(
        haarvest, **BINARY | {"ebn0_db": [2, 4, 6], "seed": [1, 2, 3], "trials": 999}, stop_at_errors=30
    )
    haarvest("merge", file, "--pool", "-o", "pooled.h5")
    pooled = haarvest.load_results("pooled.h5")

    ber, mse = plot_file(file, "--y", "ber,mse").axes

    assert_allclose(find_artists(ber, "ber")[0].get_ydata(), pooled.ber, rtol=1e-12)
    for axes, name in (ber, "ber"), (mse, "mse"):
        bars = np.array(find_artists(axes, "interval")[0].get_segments())[:, :, 1]
        assert_allclose(bars, np.c_[pooled[f"{name}_low"], pooled[f"{name}_high"]], rtol=1e-9)
    assert find_artists(ber, "theory_ber")[0].get_xdata().size > 100
    assert len(find_artists(plot_file(file, "--series", "seed").axes[0], "ber")) == 3

    seed_subset = haarvest.load_results().sel(seed=[1, 3])
    expected = seed_subset.bit_errors.sum("seed") / (64 * seed_subset.trials.sum("seed"))
    for figure in plot_file(file, "--select", "seed=1,3"), figures.draw(seed_subset):
        assert_allclose(find_artists(figure.axes[0], "ber")[0].get_ydata(), expected, rtol=1e-12)


def test_seed_axis_preserves_title(haarvest):
    figure = plot_file(run_job(haarvest, **BINARY | {"ebn0_db": [0, 2, 4]}, seed=[1, 2]))

    assert "WBES matrix" in "".join(get_figure_texts(figure))


@pytest.mark.parametrize("name", ["format_1", "format_1_amp"])
def test_format_1_file_is_drawn_with_intervals(repository_root, name):
    file = repository_root / f"tests/end_to_end/data/{name}.h5"
    stored = xr.load_dataset(file)
    pooled = stored.mse.weighted(stored.trials).mean("seed") if "seed" in stored.dims else stored.mse

    figure = plot_file(file, "--y", "mse", "--x", pooled.dims[-1])

    plotted = np.concatenate([line.get_ydata() for axes in figure.axes for line in find_artists(axes, "mse")])
    assert np.isfinite(plotted).any() and find_artists(figure.axes[0], "interval")
    assert all(np.isclose(pooled, value, rtol=1e-9, atol=0).any() for value in plotted[np.isfinite(plotted)])


def test_dataset_subset_is_drawn_with_fine_grid_theory(sweep_file, tmp_path):
    results = xr.load_dataset(sweep_file).sel(matrix="gaussian", ebn0_db=[0, 2, 4])
    before = results.copy(deep=True)

    figure = figures.draw(results, tmp_path / "figure.pdf", y="mse", select={"ebn0_db": range(0, 5, 2)})

    assert_array_equal(find_artists(figure.axes[0], "mse")[0].get_ydata(), results.mse)
    x, y = find_artists(figure.axes[0], "theory_mse")[0].get_xydata().T
    assert x.size > 20 and (x[0], x[-1]) == (0, 4)
    assert y[-1] == xr.load_dataset(sweep_file, group="curves").swap_dims(fine="ebn0_db").theory_mse.sel(
        matrix="gaussian", ebn0_db=4
    )
    assert b"Type3" not in (tmp_path / "figure.pdf").read_bytes()
    figures.draw(results, x="iteration")
    assert results.identical(before)
    results.encoding = {}
    assert_array_equal(find_artists(figures.draw(results).axes[0], "theory_ber")[0].get_xdata(), [0, 2, 4])
    with pytest.raises(ValueError, match="no option colour"):
        figures.draw(results, colour="red")
