"""Measures the CPU time of adaptive damping, learning, matrix datasets and expensive theory.

python3 tests/bench/features.py build [damping] [learning] [stacks] [theory]
"""

import subprocess
import sys
from statistics import median

import numpy as np
from timing import run_benchmarks

BINARY = dict(prior="bpsk", beta=1.1, ebn0_db=6)
SPARSE = dict(prior="bernoulli_gaussian", sparsity=0.1, ratio=0.5, snr_db=30)
CURVE = dict(matrix="gaussian", trials=0, snr_db="0:1:49")
PHASE_RETRIEVAL = dict(prior="gaussian", channel="magnitude", ratio=3)
CURVES = {
    "matched": SPARSE,
    "lasso at a given penalty": SPARSE | dict(decoder="lasso", penalty=0.1),
    "lasso at its best penalty": SPARSE | dict(decoder="lasso"),
    "lasso with unequal powers": SPARSE | dict(decoder="lasso", power_spread_db=10),
    "mismatched sparsity": SPARSE | dict(assumed_sparsity=0.2),
    "mismatched SNR, qam16": dict(prior="qam16", ratio=1.2, assumed_snr_db=15),
    "mismatched SNR, psk8": dict(prior="psk8", ratio=1.2, assumed_snr_db=10),
    "psk8 with unequal powers too": dict(prior="psk8", ratio=1.2, assumed_snr_db=10, power_spread_db=10),
    "phase retrieval, real": PHASE_RETRIEVAL,
    "phase retrieval, complex": PHASE_RETRIEVAL | dict(field="complex"),
}


def measure_time_ratio(runner, job, reference_job, repeats=5):
    return median(
        runner.measure_trial_seconds(job, 0.25) / runner.measure_trial_seconds(reference_job, 0.25)
        for _ in range(repeats)
    )


def benchmark_damping(runner):
    for matrix, inputs, keys in [("gaussian", 3001, BINARY), ("wbes", 2048, BINARY), ("dft", 8192, SPARSE)]:
        job = keys | dict(matrix=matrix, inputs=inputs)
        overhead = measure_time_ratio(runner, job, job | dict(damping=0)) - 1
        print(f"adaptive damping, {matrix} {inputs}: {overhead:+.1%}")


def benchmark_learning(runner):
    for matrix, inputs in [("gaussian", 301), ("gaussian", 10007), ("dft", 8192)]:
        job = SPARSE | dict(matrix=matrix, inputs=inputs, iterations=20, tolerance=0)
        factors = [
            f"{target} {measure_time_ratio(runner, job | dict(learn=target), job, 3):.2f}"
            for target in ["noise", "both"]
        ]
        print(f"learn, {matrix} {inputs}: {', '.join(factors)}")


def benchmark_matrix_datasets(runner):
    for size in [16, 200]:
        for count in [1, 12]:
            np.save(
                runner.directory / f"{count}.npy",
                np.random.default_rng(1).standard_normal((count, size, size)),
            )
        job = dict(matrix="file", prior="bpsk", snr_db=10, iterations=10, tolerance=0)
        factor = measure_time_ratio(
            runner, job | dict(matrix_file="12.npy"), job | dict(matrix_file="1.npy"), 3
        )
        print(f"a dataset of 12 matrices of {size} x {size}, relative to one: {factor:.2f}")


def measure_python_theory_seconds(runner, job):
    """Times `haarvest.theory` in a new process, with empty caches. A warm-up call loads the modules."""
    program = f"""
import time, haarvest
haarvest.theory(matrix="wbes", prior="gaussian", ratio=1, snr_db=0)
start = time.process_time()
haarvest.theory(**{job})
print(time.process_time() - start)"""
    return float(
        subprocess.check_output([sys.executable, "-c", program], cwd=runner.build_directory / "python")
    )


def benchmark_theory(runner):
    print(f"{'50 points and their fine curve':30}{'haarvest.theory':>19}{'haarvest run':>19}")
    for name, keys in CURVES.items():
        job = keys | CURVE
        python_seconds = min(measure_python_theory_seconds(runner, job) for _ in range(3))
        program_seconds = min(runner.run(job).cpu_seconds for _ in range(3))
        print(f"{name:30}{1e3 * python_seconds:16.1f} ms{1e3 * program_seconds:16.0f} ms")
    rng = np.random.default_rng(1)
    for gaussian_count in [0, 8, 128]:
        table = {
            "priors.table.weights": rng.uniform(0.5, 1, 256).tolist(),
            "priors.table.means": rng.standard_normal((256, 2)).tolist(),
            "priors.table.variances": [*rng.uniform(0.1, 1, gaussian_count), *[0.0] * (256 - gaussian_count)],
        }
        cpu_seconds = runner.run(CURVE | dict(prior="table", ratio=1, snr_db=60) | table).cpu_seconds
        print(
            f"a complex table of {256 - gaussian_count} points and {gaussian_count} wide Gaussians "
            f"at 60 dB: {cpu_seconds:.1f} s"
        )


if __name__ == "__main__":
    run_benchmarks(
        __doc__,
        {
            "damping": benchmark_damping,
            "learning": benchmark_learning,
            "stacks": benchmark_matrix_datasets,
            "theory": benchmark_theory,
        },
    )
