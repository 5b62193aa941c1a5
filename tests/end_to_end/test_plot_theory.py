"""Tests `haarvest plot` on theory lines: their labels, notes and thresholds."""

import numpy as np
from numpy.testing import assert_allclose
from plot_support import BINARY, find_artists, get_figure_texts, get_legend_labels, plot_file, run_job


def test_missing_theory_note_gives_reason(haarvest):
    file = run_job(haarvest, **BINARY | {"ebn0_db": [0, 2, 4]}, decoder=["turbo", "amp"])

    assert "No theory for AMP: the theory of amp needs independent entries" in get_figure_texts(
        plot_file(file)
    )
    assert len(get_figure_texts(plot_file(file, "--no-theory"))) == 1


def test_theory_is_labeled_as_large_system_limit(sweep_file):
    assert "large-system limit" in get_legend_labels(plot_file(sweep_file))


def test_zf_theory_is_labeled_as_finite_size(haarvest):
    keys = {"matrix": "gaussian", "prior": "qpsk", "inputs": 4, "outputs": 6, "snr_db": [0, 5, 10]}
    file = run_job(haarvest, **keys, decoder=["zf", "lmmse"], trials=0)
    zf_only, both = plot_file(file, "--select", "decoder=zf"), plot_file(file)

    assert "theory at this size" in get_legend_labels(zf_only) and "4 inputs" in get_figure_texts(zf_only)[0]
    assert "theory" in get_legend_labels(both)
    assert "Theory is at this size for ZF. The rest is the large-system limit" in get_figure_texts(both)

    haarvest("run", "job.toml", "inputs=none", "ratio=1.5", "-o", "unsized.h5")
    assert "large-system limit" in get_legend_labels(plot_file(haarvest.directory / "unsized.h5"))


def test_small_matrix_file_has_finite_size_mse_and_note_only_for_ber(haarvest):
    np.save(haarvest.directory / "H.npy", np.random.default_rng(1).standard_normal((6, 4)))
    file = run_job(haarvest, matrix_file="H.npy", prior="bpsk", decoder="lmmse", snr_db=[0, 3, 6])
    ber, mse = (plot_file(file, "--y", name) for name in ("ber", "mse"))

    assert "theory at this size" in get_legend_labels(mse)
    assert [len(get_figure_texts(ber)), len(get_figure_texts(mse))] == [2, 1]


def test_both_branches_and_thresholds_are_drawn_at_discontinuity(haarvest):
    keys = {"matrix": "gaussian", "prior": "bpsk", "inputs": 1000, "snr_db": 15, "trials": 0}
    (axes,) = plot_file(run_job(haarvest, **keys, ratio=[0.25, 0.45, 0.65], thresholds="ratio")).axes

    x, y = find_artists(axes, "replica_ber")[0].get_xydata().T
    assert_allclose([x[np.isfinite(y)].min(), x[np.isfinite(y)].max()], [0.4284, 0.5302], atol=1e-3)
    assert_allclose(find_artists(axes, "threshold_algorithmic")[0].get_xdata(), 0.5302, atol=1e-4)
    assert not find_artists(axes, "ber")
