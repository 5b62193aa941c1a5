"""Times every component and option through `haarvest run`, each as a variant of one base job.

    python3 tests/bench/width.py build [--against OTHER_BUILD] [--only NAME ...]

The base job, `plain`, is 20 iterations of `turbo` on `bpsk`. Its row has microseconds per trial; the other
rows are relative to it. With --against, the ratio of the other build's time to this one's follows in
parentheses.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from timing import Runner

BASE_JOB = dict(prior="bpsk", ratio=0.8, snr_db=15, iterations=20, tolerance=0)
# The matrix and the inputs of each column. All sizes are odd, and none was tuned for.
COLUMNS = [("gaussian", 17), ("gaussian", 301), ("gaussian", 10007), ("dct", 3003)]
SPARSE = dict(prior="bernoulli_gaussian", sparsity=0.1)
TABLE = {
    "prior": "mixture",
    "priors.mixture.weights": [0.5, 0.3, 0.2],
    "priors.mixture.means": [0, 1, -1.5],
    "priors.mixture.variances": [0, 0.1, 0.5],
}
VARIANTS = {
    "plain": {},
    "complex": dict(field="complex"),
    "double": dict(arithmetic="double"),
    **{name: dict(matrix=name) for name in ["wbes", "dct", "dft", "hadamard", "binary"]},
    "haar": dict(matrix="haar", condition=3),
    "kronecker": dict(matrix="kronecker", input_correlation=0.3, output_correlation=0.3),
    "kronecker, outputs": dict(matrix="kronecker", output_correlation=0.3),
    "file": dict(matrix="file", matrix_file="matrices.npy"),
    **{name: dict(prior=name) for name in ["pam4", "gaussian", "qpsk", "psk8", "qam16", "qam64", "qam256"]},
    "bernoulli_gaussian": SPARSE,
    "support": SPARSE | dict(support="fixed"),
    "table": TABLE,
    "sign": dict(channel="sign"),
    "quantizer": dict(channel="quantizer", bits=3),
    "magnitude": dict(channel="magnitude"),
    "magnitude, complex": dict(channel="magnitude", prior="qpsk"),
    "power_spread_db": dict(power_spread_db=10),
    "csi_error": dict(csi_error=0.01),
    "assumed": dict(assumed_snr_db=12),
    "learn noise": dict(learn="noise"),
    "learn both": SPARSE | dict(learn="both"),
    **{name: dict(decoder=name) for name in ["amp", "tap", "mean_field", "standard_turbo", "lmmse"]},
    **{name: dict(decoder=name) for name in ["mmse_sic", "ep", "k_best", "ml", "exact"]},
    "zf": dict(decoder="zf", ratio=1),
    "ep, psk8": dict(decoder="ep", prior="psk8"),
    "ep, sign": dict(decoder="ep", channel="sign"),
    "ep, learn": SPARSE | dict(decoder="ep", learn="both"),
    **{name: SPARSE | dict(decoder=name) for name in ["lasso", "omp", "oracle"]},
    "lasso, tiny penalty": SPARSE | dict(decoder="lasso", penalty=1e-4),
}
# Above these input counts a variant is rejected, or costs as much as a dense matrix.
MAX_INPUTS = dict.fromkeys(["ml", "exact", "k_best"], 17) | dict.fromkeys(
    ["binary", "kronecker", "file", "zf", "mmse_sic", "ep", "ep, psk8", "ep, sign", "ep, learn", "omp"], 301
)


def measure_seconds(runner, name, matrix, inputs):
    if inputs > MAX_INPUTS.get(name, inputs) or (matrix != "gaussian" and "matrix" in VARIANTS[name]):
        return None
    job = BASE_JOB | dict(matrix=matrix, inputs=inputs) | VARIANTS[name]
    if name == "hadamard":
        job["inputs"] = 2 ** round(np.log2(inputs))
    if name == "file":
        shape = (3, round(job["ratio"] * inputs), inputs)
        np.save(runner.directory / job["matrix_file"], np.random.default_rng(1).standard_normal(shape))
    return runner.measure_trial_seconds(job) * inputs / job["inputs"]


def find_untimed_components(build):
    listing = subprocess.run([build / "haarvest", "list"], check=True, capture_output=True, text=True).stdout
    sections = re.findall(r"^(?:matrix|prior|channel|decoder)\n(.*?)\n\n", listing, re.DOTALL | re.MULTILINE)
    names = set(re.findall(r"^  ([a-z]\w*)", "\n".join(sections), re.MULTILINE))
    return sorted(names - set(VARIANTS) - {"bpsk", "awgn", "turbo"})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("--against", type=Path, help="another build, such as one for AVX2")
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=list(VARIANTS)[1:], metavar="NAME")
    options = parser.parse_args()
    if missing := find_untimed_components(options.build):
        raise SystemExit(f"add these components to VARIANTS: {', '.join(missing)}")
    print(" " * 20 + "".join(f"{f'{matrix} {inputs}':>16}" for matrix, inputs in COLUMNS))
    with tempfile.TemporaryDirectory() as directory:
        runner = Runner(options.build.resolve(), Path(directory))
        other_runner = Runner(options.against.resolve(), Path(directory)) if options.against else None
        reference_times = [1e-6] * len(COLUMNS)
        for name in ["plain", *options.only]:
            times = [measure_seconds(runner, name, *column) for column in COLUMNS]
            line = f"{name:20}"
            for column, time, reference_time in zip(COLUMNS, times, reference_times, strict=True):
                ratio = (
                    f" ({measure_seconds(other_runner, name, *column) / time:.1f})"
                    if other_runner and time
                    else ""
                )
                line += f"{f'{time / reference_time:.1f}{ratio}' if time else '':>16}"
            print(line, flush=True)
            reference_times = times if name == "plain" else reference_times


if __name__ == "__main__":
    main()
