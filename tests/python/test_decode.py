"""haarvest.decode, against dense algebra, brute force and scikit-learn."""

import itertools
import pickle

import numpy as np
import pytest
from scipy.fft import dctn
from scipy.special import logsumexp, ndtr
from sklearn.datasets import load_sample_image
from sklearn.linear_model import lasso_path

import haarvest as hv


def test_decode_preserves_units_for_single_and_batched_problems():
    rng = np.random.default_rng(1)
    H = 1e-4 * rng.normal(size=(12, 5))
    y = 1e-4 * rng.normal(size=(2, 3, 12))
    covariance = np.linalg.inv(H.T @ H / 3e-9 + np.eye(5))
    keys = dict(noise_variance=3e-9, prior="gaussian", decoder="lmmse", arithmetic="double")

    batch = hv.decode(H, y, **keys)
    np.testing.assert_allclose(batch.estimate, y @ H @ covariance / 3e-9, rtol=1e-9)
    np.testing.assert_allclose(batch.variance[1, 2], np.diag(covariance), rtol=1e-9)
    assert batch.converged.shape == (2, 3) and batch.llr is None

    single = hv.decode(np.asfortranarray(H), y[1, 2].tolist(), **keys)
    np.testing.assert_allclose(single.estimate, batch.estimate[1, 2], rtol=1e-9)
    assert single.converged is np.True_ and single.iterations == 1

    complex_y = hv.decode(H, y[0, 0] + 1j * y[0, 1], **keys)
    np.testing.assert_allclose(
        complex_y.estimate, batch.estimate[0, 0] + 1j * batch.estimate[0, 1], rtol=1e-9
    )


def test_decode_matches_bit_errors_of_run():
    keys = dict(matrix="gaussian", size="8x8", prior="qpsk", snr_db=10, trials=2000, decoder="ml")
    t = hv.draw(**keys)
    result = hv.decode(t.H, t.y, t.noise_variance, prior="qpsk", decoder="ml")
    assert (np.sign(result.estimate.view(float)) != np.sign(t.x.view(float))).sum() == hv.run(
        **keys
    ).bit_errors


def test_result_is_picklable():
    result = hv.decode(np.eye(2), [0.5, -2], 0.5, prior="bpsk", decoder="exact")
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result))))
    np.testing.assert_allclose(copy.llr[:, 0], [-2, 8], rtol=1e-5)
    np.testing.assert_array_equal(copy.variance, result.variance)


@pytest.mark.parametrize("decoder", ["exact", "ep", "ml", "k_best", "mmse_sic", "turbo", "mean_field"])
def test_llr_matches_brute_force(decoder):
    t = hv.draw(matrix="gaussian", size="5x4", prior="pam4", snr_db=8, trials=20)
    labels = np.array(list(itertools.product(range(4), repeat=4)))
    candidates = np.array([-3, -1, 3, 1])[labels] / np.sqrt(5)  # the levels of the Gray labels 0 to 3
    log_likelihoods = -((t.y[:, :, None] - t.H @ candidates.T) ** 2).sum(1) / (2 * t.noise_variance)
    result = hv.decode(t.H, t.y, t.noise_variance, prior="pam4", decoder=decoder, arithmetic="double")
    for entry, bit in itertools.product(range(4), range(2)):
        ones = (labels[:, entry] >> (1 - bit)) % 2 == 1
        expected = logsumexp(log_likelihoods[:, ~ones], 1) - logsumexp(log_likelihoods[:, ones], 1)
        np.testing.assert_allclose(result.llr[:, entry, bit], expected, rtol=1e-8, atol=1e-8)


def test_llr_is_independent_of_batch_and_later_array_mutation():
    t = hv.draw(matrix="gaussian", size="8x8", prior="qam16", snr_db=15, trials=20)
    single_llr = hv.decode(t.H[7], t.y[7], t.noise_variance, prior="qam16").llr
    result = hv.decode(t.H, t.y, t.noise_variance, prior="qam16")
    t.H[:], t.y[:] = 1, 0
    np.testing.assert_allclose(result.llr[7], single_llr, atol=0.01)


def test_matrix_broadcasts_over_blocks_of_y():
    rng = np.random.default_rng(1)
    H, y = rng.normal(size=(3, 1, 6, 2)), rng.normal(size=(3, 5, 6))
    result = hv.decode(H, y, 0.1, prior="bpsk", decoder="zf")
    np.testing.assert_allclose(result.estimate, (np.linalg.pinv(H) @ y[..., None])[..., 0], rtol=1e-9)


def test_initial_noise_variance_does_not_affect_llr():
    t = hv.draw(matrix="gaussian", size="8x4", prior="qpsk", snr_db=5, trials=40)
    initialized = hv.decode(t.H, t.y, 10 * t.noise_variance, prior="qpsk", learn="noise")
    np.testing.assert_array_equal(initialized.llr, hv.decode(t.H, t.y, prior="qpsk").llr)


@pytest.mark.parametrize(("bits", "width"), [(2, 3.0), (3, 0.7), (10, 0.01)])
def test_quantizer_cell_width_is_inferred_from_y(bits, width):
    rng = np.random.default_rng(1)
    h, level_count_per_sign = 2 * rng.normal(size=12), 2 ** (bits - 1)
    cells = np.clip(
        np.floor((h + 2 * rng.normal(size=12)) / width), -level_count_per_sign, level_count_per_sign - 1
    )
    low = np.where(cells == -level_count_per_sign, -np.inf, cells * width)
    high = np.where(cells == level_count_per_sign - 1, np.inf, (cells + 1) * width)
    log_likelihood_plus, log_likelihood_minus = (
        np.log(ndtr((high - z) / 2) - ndtr((low - z) / 2)).sum() for z in (h, -h)
    )

    y = np.float32((cells + 0.5) * width)
    result = hv.decode(h[:, None], y, 4, prior="bpsk", channel="quantizer", bits=bits)
    assert result.llr.item() == pytest.approx(log_likelihood_minus - log_likelihood_plus, rel=1e-4)


def test_sigint_cancels_long_call_and_its_threads(run_script):
    run_script("""
import os, signal, threading, time
import numpy as np
import haarvest as hv

def interrupt(call):
    threads = len(os.listdir("/proc/self/task"))
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        call()
    except KeyboardInterrupt:
        while len(os.listdir("/proc/self/task")) > threads:
            time.sleep(0.001)
    else:
        raise AssertionError("the call completed without KeyboardInterrupt")

# The first three would take minutes or hours.
random = np.random.default_rng(1)
H, y = random.normal(size=(40, 40)), 5 * random.normal(size=(20_000, 40))
endless = dict(noise_variance=1, prior="pam4", iterations=10_000, tolerance=0)
interrupt(lambda: hv.decode(H, y, decoder="ep", **endless))
interrupt(lambda: hv.decode(H, y, decoder="turbo", **endless))
found = hv.decode(H, y, 1, prior="pam4", decoder="mmse_sic")
interrupt(lambda: found.llr)
interrupt(lambda: hv.draw(matrix="haar", size="300x300", prior="bpsk", snr_db=0, trials=200))
interrupt(lambda: hv.theory(matrix="gaussian", prior="qam16", beta=1, snr_db=np.linspace(0, 30, 20_000)))
assert hv.decode(H, y[0], 1, prior="bpsk").llr.shape == (40, 1)
""")


@pytest.mark.slow
def test_default_decoder_outperforms_best_lasso_on_image():
    x = dctn(load_sample_image("china.jpg")[150:174, 200:224].mean(2), norm="ortho").ravel()
    rng = np.random.default_rng(1)
    H = rng.normal(size=(round(0.4 * x.size), x.size))
    y = H @ x
    y += np.sqrt(np.mean(y**2) / 1000) * rng.normal(size=y.size)

    result = hv.decode(H, y)
    lasso_estimates = lasso_path(
        H, y, alphas=np.geomspace(1, 1e-4, 30) * abs(y @ H).max() / len(y), max_iter=5000
    )[1]
    assert result.converged
    assert ((result.estimate - x) ** 2).sum() < ((lasso_estimates - x[:, None]) ** 2).sum(0).min()


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"H": np.ones(4)}, "`H` must be"),
        ({"y": np.ones((4, 1))}, r"needs \(4,\) or \(problems, 4\)"),
        ({"H": np.ones((3, 4, 2)), "y": np.ones((2, 4))}, r"needs \(3, 4\)"),
        ({"y": [1, np.nan, 0, 0]}, "`y`"),
        ({"noise_variance": [1, 2]}, "one real number"),
        ({"noise_variance": -1}, "noise_variance"),
        ({"piror": "bpsk"}, "did you mean `prior`"),
        ({"prior": ["bpsk", "pam4"]}, "one value"),
        ({"prior": "bpks"}, "bpks"),
        ({"trials": 5}, "`trials`"),
        ({"snr_db": 5}, "give `noise_variance`"),
        ({"y": [1, 3, 5, -1], "channel": "quantizer", "bits": 2}, r"odd multiple \(up to 3\)"),
    ],
)
def test_rejects_invalid_input(overrides, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        hv.decode(**{"H": np.eye(4)[:, :2], "y": np.ones(4), "noise_variance": 0.1} | overrides)
