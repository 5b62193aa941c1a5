"""The speed baseline: four workloads in optimized NumPy, on one thread.

    baseline.py [WORKLOAD[:INPUTS] ...]     prints a JSON line each: CPU seconds per trial, and the mean error

Every trial draws a matrix, a signal and noise, runs a fixed number of iterations and scores each.
`job` holds the keys that give haarvest the same work. Needs NumPy and SciPy.
"""

import json
import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from scipy import fft, special

rng = np.random.default_rng(1)


def run_turbo_dft(inputs, outputs, iterations, sparsity, snr_db, **_):
    def sample_complex_normal(size, variance):
        return np.sqrt(variance / 2) * rng.standard_normal(2 * size).view(complex)

    noise_variance, slab_variance, beta = 10 ** (-snr_db / 10), 1 / sparsity, inputs / outputs
    x = sample_complex_normal(inputs, slab_variance) * (rng.random(inputs) < sparsity)
    rows = np.sort(rng.permutation(inputs)[:outputs])
    y = fft.fft(x, norm="ortho")[rows] + sample_complex_normal(outputs, noise_variance)
    mean, variance = np.zeros(inputs, complex), 1.0
    for _ in range(iterations):
        z = fft.fft(mean, norm="ortho")
        z[rows] += beta * (y - z[rows])
        extrinsic_mean, tau = (
            fft.ifft(z, norm="ortho", overwrite_x=True),
            beta * (variance + noise_variance) - variance,
        )
        power, gain = extrinsic_mean.real**2 + extrinsic_mean.imag**2, slab_variance / (slab_variance + tau)
        active = special.expit(np.log(sparsity / (1 - sparsity) * (1 - gain)) + power * (gain / tau))
        estimate = extrinsic_mean * (gain * active)
        posterior_variance = gain * tau * active.mean() + gain**2 * (power * active) @ (1 - active) / inputs
        variance = 1 / (1 / posterior_variance - 1 / tau)
        mean = estimate * (variance / posterior_variance) - extrinsic_mean * (variance / tau)
        error = estimate - x
        mse = np.vdot(error, error).real / inputs
    return mse


def orthogonalize(basis, x):
    """Returns x's coefficients in the orthonormal rows of `basis`, and the residual's norm and direction
    (None if the residual is negligible).
    """
    coefficients = basis @ x
    residual = x - coefficients @ basis
    correction = basis @ residual
    residual -= correction @ basis
    length = np.linalg.norm(residual)
    return (
        coefficients + correction,
        length,
        residual / length if length > 1e-12 * np.linalg.norm(x) else None,
    )


class LazyHaar:
    """A Haar orthogonal matrix drawn only along the directions it is applied to. Side 1 is its transpose."""

    def __init__(self, size, max_product_count):
        self.bases, self.count = np.empty((2, max_product_count, size)), 0

    def apply(self, x, side):
        t, source, target = self.count, self.bases[side], self.bases[1 - side]
        coefficients, length, direction = orthogonalize(source[:t], x)
        if direction is None:
            return coefficients @ target[:t]
        source[t] = direction
        sample = rng.standard_normal(x.size)
        sample -= (target[:t] @ sample) @ target[:t]
        target[t] = sample / np.linalg.norm(sample)
        self.count += 1
        return np.append(coefficients, length) @ target[: t + 1]


class LazyGaussian:
    """The counterpart of LazyHaar for i.i.d. N(0, 1 / inputs) entries."""

    def __init__(self, outputs, inputs, max_product_count):
        self.input_basis = [np.empty((max_product_count, inputs)), np.empty((max_product_count, outputs))]
        self.images = [np.empty((max_product_count, outputs)), np.empty((max_product_count, inputs))]
        self.count, self.scale = [0, 0], inputs**-0.5

    def apply(self, x, side):
        t, u = self.count[side], self.count[1 - side]
        input_basis, images, opposite_basis = (
            self.input_basis[side],
            self.images[side],
            self.input_basis[1 - side][:u],
        )
        coefficients, length, direction = orthogonalize(input_basis[:t], x)
        if direction is None:
            return coefficients @ images[:t]
        input_basis[t] = direction
        sample = self.scale * rng.standard_normal(images.shape[1])
        images[t] = (
            sample + (self.images[1 - side][:u] @ input_basis[t] - opposite_basis @ sample) @ opposite_basis
        )
        self.count[side] += 1
        return np.append(coefficients, length) @ images[: t + 1]


def sample_binary_problem(inputs, outputs, ebn0_db):
    noise_variance = 10 ** (-ebn0_db / 10) * outputs / (2 * inputs)
    return (
        rng.choice([-1.0, 1.0], inputs),
        np.sqrt(noise_variance) * rng.standard_normal(outputs),
        noise_variance,
    )


def run_turbo_wbes(inputs, outputs, iterations, ebn0_db, **_):
    x, w, noise_variance = sample_binary_problem(inputs, outputs, ebn0_db)
    q, beta = LazyHaar(inputs, 2 * iterations), inputs / outputs
    y = q.apply(x, 0)[:outputs] + w
    mean, variance = np.zeros(inputs), 1.0
    for t in range(iterations):
        z = q.apply(mean, 0) if t else np.zeros(inputs)
        z[:outputs] += beta * (y - z[:outputs])
        extrinsic_mean, tau = q.apply(z, 1), beta * (variance + noise_variance) - variance
        estimate = np.tanh(extrinsic_mean / tau)
        posterior_variance = max(1 - estimate @ estimate / inputs, 1e-12)
        variance = 1 / (1 / posterior_variance - 1 / tau)
        mean = variance * (estimate / posterior_variance - extrinsic_mean / tau)
        ber = np.count_nonzero(estimate * x < 0) / inputs
    return ber


def run_amp_gaussian(inputs, outputs, iterations, ebn0_db, **_):
    x, w, noise_variance = sample_binary_problem(inputs, outputs, ebn0_db)
    h = LazyGaussian(outputs, inputs, iterations)
    y = h.apply(x, 0) + w
    estimate, variance, score = np.zeros(inputs), 1.0, np.zeros(outputs)
    for t in range(iterations):
        score = (y - (h.apply(estimate, 0) if t else 0) + variance * score) / (variance + noise_variance)
        estimate = np.tanh(outputs / inputs / (variance + noise_variance) * estimate + h.apply(score, 1))
        variance = 1 - estimate @ estimate / inputs
        ber = np.count_nonzero(estimate * x < 0) / inputs
    return ber


SPARSE = dict(matrix="dft", prior="bernoulli_gaussian", sparsity=0.4, snr_db=50, decoder="turbo", tolerance=0)
BINARY = dict(prior="bpsk", inputs=2048, outputs=1862, ebn0_db=6, iterations=30, tolerance=0)
WORKLOADS = {
    "dft-8k": (run_turbo_dft, "mse", SPARSE | dict(inputs=8192, outputs=5734, iterations=50)),
    "dft-32k": (run_turbo_dft, "mse", SPARSE | dict(inputs=32768, outputs=18022, iterations=70)),
    "wbes-2k": (run_turbo_wbes, "ber", BINARY | dict(matrix="wbes", decoder="turbo")),
    "gaussian-2k": (run_amp_gaussian, "ber", BINARY | dict(matrix="gaussian", decoder="amp")),
}


def measure_workload(name, budget_seconds=2.0):
    workload, _, inputs = name.partition(":")
    run_trial, metric, job = WORKLOADS[workload]
    run_trial(**job)
    if inputs:
        job = job | dict(inputs=int(inputs), outputs=round(int(inputs) * job["outputs"] / job["inputs"]))
    times, errors = [], []
    while sum(times) < budget_seconds:
        start = time.process_time()
        errors.append(run_trial(**job))
        times.append(time.process_time() - start)
    return {"workload": name, "seconds": np.median(times), metric: np.mean(errors), "job": job}


if __name__ == "__main__":
    for workload in sys.argv[1:] or WORKLOADS:
        print(json.dumps(measure_workload(workload)), flush=True)
