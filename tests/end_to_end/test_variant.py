"""Tables and legends name the adaptive variant of a decoder."""

import pytest
from plot_support import get_legend_labels, plot_file

JOB = dict(matrix="gaussian", prior="qpsk", size="8x8", snr_db=[4, 6, 8], trials=32)


def run_variant_job(haarvest, **keys):
    table = haarvest("run", haarvest.write_job("job.toml", **JOB, **keys)).stdout
    return " ".join(table.split()), plot_file(haarvest.directory / "job.h5")


@pytest.mark.parametrize("keys", [{}, {"variant": "adaptive", "damping": 0.5}])
def test_adaptive_variant_is_named(haarvest, keys):
    table, figure = run_variant_job(haarvest, decoder=["lmmse", "turbo", "ep"], **keys)

    assert "Adaptive variant: turbo, ep." in table
    assert get_legend_labels(figure)[:3] == ["LMMSE", "adaptive turbo", "adaptive EP"]


@pytest.mark.parametrize("keys", [{"variant": "published"}, {"damping": 0.5}])
def test_published_variant_has_plain_name(haarvest, keys):
    table, figure = run_variant_job(haarvest, decoder=["turbo", "ep"], **keys)

    assert "Adaptive" not in table
    assert get_legend_labels(figure)[:2] == ["turbo", "EP"]


def test_variant_is_an_axis(haarvest):
    table, figure = run_variant_job(haarvest, decoder=["lmmse", "ep"], variant=["published", "adaptive"])

    assert "published" in table and "adaptive" in table
    assert get_legend_labels(figure)[:3] == ["LMMSE", "EP, published", "EP, adaptive"]
    revisions = haarvest.load_results("job.h5").revisions.sel(decoder="ep", snr_db=4)
    assert ["adaptive variant=ep@" in text for text in revisions.values] == [False, True]
