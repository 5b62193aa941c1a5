import numpy as np
import pytest


@pytest.mark.slow
def test_grid_of_100000_points_runs_resumes_and_opens(haarvest):
    job = haarvest.write_job(
        matrix="wbes",
        prior="bpsk",
        inputs=8,
        beta=1,
        snr_db="0:1:9",
        seed="1:1:10000",
        iterations=4,
        trials=2,
    )
    haarvest("run", job, ranks=2)
    assert "Complete: 100000 trials" in haarvest("run", job, "trials=3", ranks=2).stderr
    haarvest("run", job, "trials=3", "seed=[7777]", "-o", "alone.h5")

    grid = haarvest.load_results()
    assert grid.trials.shape == (10, 10000)
    assert (grid.trials == 3).all()
    np.testing.assert_allclose(grid.mse.sel(seed=[7777]), haarvest.load_results("alone.h5").mse, rtol=1e-12)
