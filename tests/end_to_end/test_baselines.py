"""`lasso` and `omp` on replayed trials, against scikit-learn and SciPy."""

import h5py
import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.linear_model import LassoLars, orthogonal_mp

SPARSE = {"prior": "bernoulli_gaussian", "sparsity": 0.1, "inputs": 200, "outputs": 100, "snr_db": 30}
MATRICES = [
    {"matrix": "gaussian"},
    {"matrix": "haar", "condition": 1000},
    {"matrix": "dct", "power_spread_db": 20},
]


def run_and_replay(haarvest, **keys):
    haarvest("run", haarvest.write_job(**SPARSE | keys, trials=1))
    haarvest("replay", "job.h5", "--trial", 0, "-o", "trial.h5")
    with h5py.File(haarvest.directory / "trial.h5") as file:
        return tuple(file[name][...] for name in ("H", "x", "y", "estimate"))


@pytest.mark.parametrize("matrix", MATRICES)
def test_lasso_matches_scikit_learn(haarvest, matrix):
    H, x, y, estimate = run_and_replay(haarvest, decoder="lasso", **matrix)
    penalty = float(haarvest.load_results().penalty_used)

    # Least angle regression is exact.
    expected = LassoLars(penalty / len(y), fit_intercept=False, max_iter=10000).fit(H, y).coef_

    assert np.linalg.norm(estimate - expected) < 1e-3 * np.linalg.norm(expected - x)


@pytest.mark.parametrize("sparsity", [0.1, 0.4])
def test_basis_pursuit_matches_linear_program(haarvest, sparsity):
    H, _, y, estimate = run_and_replay(
        haarvest, decoder="lasso", matrix="wbes", snr_db=np.inf, sparsity=sparsity
    )

    min_l1_norm = linprog(np.ones(2 * H.shape[1]), A_eq=np.hstack([H, -H]), b_eq=y).fun

    assert np.abs(estimate).sum() == pytest.approx(min_l1_norm, rel=1e-4)
    assert np.linalg.norm(y - H @ estimate) < 1e-3 * np.linalg.norm(y)


@pytest.mark.parametrize("matrix", MATRICES)
def test_omp_matches_scikit_learn(haarvest, matrix):
    H, x, y, estimate = run_and_replay(haarvest, decoder="omp", **matrix)
    norms = np.linalg.norm(H, axis=0)

    expected = orthogonal_mp(H / norms, y, n_nonzero_coefs=np.count_nonzero(x)) / norms

    np.testing.assert_allclose(estimate, expected, atol=1e-4 * np.abs(expected).max())
