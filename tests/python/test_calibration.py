"""Calibration of the `llr` of haarvest.decode: predicted and observed bit errors in each bin of |llr|.

With HAARVEST_FULL_CALIBRATION=1 and pytest's -s, all the models run and print the table of docs/python.md.
"""

import os

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import poisson

import haarvest as hv

IS_FULL_RUN = "HAARVEST_FULL_CALIBRATION" in os.environ
LLR_BIN_EDGES = [1, 2, 4, 8]  # between the bins of |llr|


def make_case(size, prior, snr_db, trials, quick=False, decode=None, **keys):
    """A quick case also runs without HAARVEST_FULL_CALIBRATION, on a fifth of the trials."""
    name = "-".join(map(str, [size, prior, snr_db, *keys.values(), *(decode or {}).values()]))
    keys |= dict(size=size, prior=prior, snr_db=snr_db, trials=trials if IS_FULL_RUN else trials // 5)
    model = {"matrix": "gaussian", "sampling": "dense"} | keys
    return pytest.param(model, decode or {}, id=name) if IS_FULL_RUN or quick else None


def make_correlation_keys(rho):
    return dict(matrix="kronecker", input_correlation=rho, output_correlation=rho)


UNKNOWN_NOISE = {"noise_variance": None}
CASES = [
    make_case("2x2", "qam256", 32, 10000, quick=True),
    make_case("3x3", "psk8", 16, 20000),
    make_case("6x6", "psk8", 15, 10000, quick=True),
    make_case("6x6", "qam64", 26, 10000),
    make_case("12x12", "qam16", 17, 4000, quick=True),
    make_case("12x12", "qam256", 32, 1000),
    make_case("16x16", "psk8", 14, 4000),
    make_case("16x16", "pam4", 19, 10000),
    make_case("6x10", "qpsk", 14, 5000),
    make_case("5x8", "bpsk", 6, 10000, quick=True, field="complex"),
    make_case("40x10", "qam64", 15, 2000),
    make_case("10x10", "qam16", 25, 4000, quick=True, **make_correlation_keys(0.8)),
    make_case("16x12", "qpsk", 18, 4000, **make_correlation_keys(0.95)),
    make_case("16x16", "qam16", 20, 2000, power_spread_db=20),
    make_case("8x8", "qam16", 30, 4000, csi_error=0.02),
    make_case("24x24", "qam16", 16, 1000),
    make_case("48x48", "qpsk", 8, 500),
    make_case("40x40", "qpsk", 13, 400, **make_correlation_keys(0.7)),
    make_case("160x200", "bpsk", 10, 200, matrix="wbes"),
    make_case("400x300", "bpsk", 2, 50),
    # In the waterfall region the search often misses the true x. Detecting excess errors needs many trials.
    make_case("48x48", "qam16", 16.5, 1500),
    make_case("96x96", "qam16", 16.5, 500),
    make_case("300x300", "bpsk", 10, 150, quick=True, **make_correlation_keys(0.6)),
    make_case("300x480", "bpsk", 11, 80),
    make_case("32x32", "qam64", 23, 500),
    make_case("64x64", "psk8", 13, 200),
    make_case("40x64", "qpsk", 11, 500),
    make_case("100x100", "pam4", 16, 400, power_spread_db=6),
    make_case("60x120", "bpsk", 14, 500),
    make_case("48x48", "qam16", 22, 1000, quick=True, **make_correlation_keys(0.6)),
    make_case("24x6", "qpsk", 8, 5000, quick=True, channel="sign"),
    make_case("96x12", "psk8", 6, 1000, channel="sign"),
    make_case("12x10", "qam16", 22, 2000, channel="quantizer", bits=3),
    make_case("6x6", "qam16", 17, 5000, quick=True, decode=UNKNOWN_NOISE),
    make_case("3x3", "qpsk", 10, 20000, decode=UNKNOWN_NOISE),
    make_case("12x12", "psk8", 20, 3000, decode=UNKNOWN_NOISE, **make_correlation_keys(0.7)),
    make_case("200x150", "bpsk", 5, 100, decode=UNKNOWN_NOISE),
    make_case("6x6", "qam16", 22, 10000, quick=True, decode={"decoder": "zf"}),
    make_case("6x6", "psk8", 18, 10000, quick=True, decode={"decoder": "lmmse"}),
    make_case("16x12", "qam16", 25, 5000, decode={"decoder": "lmmse"}, **make_correlation_keys(0.8)),
    make_case("200x150", "qpsk", 8, 100, decode={"decoder": "lmmse"}),
    make_case("400x300", "bpsk", 4, 50, decode={"decoder": "mean_field"}),
]


@pytest.mark.parametrize(("model", "decode_keys"), [case for case in CASES if case])
def test_llr_predicts_bit_error_rate(model, decode_keys):
    t = hv.draw(**model)
    model_keys = {key: model[key] for key in ("prior", "channel", "bits") if key in model}
    llr = hv.decode(t.H, t.y, **{"noise_variance": t.noise_variance} | model_keys | decode_keys).llr
    transmitted_bits = hv.decode([[1]], t.x.reshape(-1, 1), 1e-4, prior=model["prior"], decoder="zf").llr < 0
    is_bit_error, error_probability = (llr < 0) != transmitted_bits.reshape(llr.shape), expit(-abs(llr))
    bins = [np.digitize(abs(llr), LLR_BIN_EDGES) == k for k in range(len(LLR_BIN_EDGES) + 1)]

    counts = []
    for mask in [np.True_, *bins]:
        # Bit errors within a problem are correlated, so the standard error is estimated across problems.
        observed, predicted = (is_bit_error * mask).sum((1, 2)), (error_probability * mask).sum((1, 2))
        standard_error = np.sqrt(max(((observed - predicted) ** 2).sum(), predicted.sum(), 1))
        counts.append((observed.sum(), predicted.sum(), standard_error))
    print(f"\nBER {is_bit_error.mean():.1e}", *(f"{o}/{p:.1f} ± {e:.0f}" for o, p, e in counts), sep=" | ")
    assert counts[0][0] > 30
    for observed, predicted, standard_error in counts:
        assert abs(observed - predicted) < 4 * standard_error

    # P(a problem has a wrong bit in the top |llr| bin) is at most its predicted number of such bits. Unlike
    # the standard error above, this bound does not grow with the observed errors, so it needs far fewer
    # trials.
    confident_error_count = (is_bit_error * bins[-1]).any((1, 2)).sum()
    assert poisson.sf(confident_error_count - 1, counts[-1][1]) > 1e-4


@pytest.mark.parametrize("keys", [dict(snr_db=20), dict(snr_db=30) | make_correlation_keys(0.9)])
def test_llr_matches_exact_posterior_despite_overconfident_decoder(keys):
    """Overconfident errors are rare, so many problems are each compared with the exact posterior."""
    t = hv.draw(**dict(size="4x4", prior="qam16", matrix="gaussian", sampling="dense", trials=2500) | keys)

    sampled, exact = (
        hv.decode(t.H, t.y, t.noise_variance, prior="qam16", **decoder_keys).llr
        for decoder_keys in ({}, {"decoder": "exact"})
    )

    assert abs(expit(sampled) - expit(exact)).max() < 0.1
