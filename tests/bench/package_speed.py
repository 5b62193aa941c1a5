"""Compares the CPU time of the Python package with that of the executable, on one core.

PYTHONPATH=build/python python3 tests/bench/package_speed.py build
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import haarvest

SMALL = dict(matrix="gaussian", size="8x8", prior="qam16", snr_db=20)
LARGE = dict(matrix="wbes", prior="bpsk", inputs=2048, beta=1.1, ebn0_db=6)


def measure_in_process(action, repeats=3):
    def measure_once():
        start = time.process_time()
        action()
        return time.process_time() - start

    return min(measure_once() for _ in range(repeats))


def measure_subprocess(*command, repeats=3):
    def measure_once():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return min(measure_once() for _ in range(repeats))


def compare_run(program, name, keys):
    with tempfile.TemporaryDirectory() as directory:
        overrides = [f"{key}={value}" for key, value in keys.items()]
        Path(directory, "job.toml").touch()
        program_seconds = measure_subprocess(
            program, "run", f"{directory}/job.toml", *overrides, "-o", f"{directory}/a.h5", "--overwrite"
        )
    overhead = measure_in_process(lambda: haarvest.run(**keys)) / program_seconds - 1
    print(f"run, {name}: {overhead:+.1%} relative to the executable's {program_seconds:.2f} s")


def main():
    python = [sys.executable, "-c"]
    seconds = measure_subprocess(*python, "import haarvest") - measure_subprocess(*python, "pass")
    print(f"import: {1e3 * seconds:.0f} ms")
    point = LARGE | {"inputs": None}
    seconds = measure_in_process(lambda: haarvest.theory(**point), repeats=20)
    print(f"theory for one point: {1e3 * seconds:.2f} ms")
    program = Path(sys.argv[1], "haarvest")
    compare_run(program, "lmmse 8x8", SMALL | dict(decoder="lmmse", trials=4_000_000))
    compare_run(program, "turbo 2048", LARGE | dict(trials=10_000))

    t = haarvest.draw(**SMALL, trials=100_000)
    for decoder in ["lmmse", "ep", "ml"]:
        run_seconds = measure_in_process(
            lambda name=decoder: haarvest.run(**SMALL, decoder=name, trials=len(t.y))
        )
        decode_seconds = measure_in_process(
            lambda name=decoder: haarvest.decode(t.H, t.y, t.noise_variance, prior="qam16", decoder=name)
        )
        print(f"decode, {decoder} 8x8: {decode_seconds / run_seconds:.2f} times a run of {run_seconds:.3f} s")

    haarvest.decoder("zeros")(lambda H, y, noise_variance: np.zeros_like(H[:, 0]))
    trials = 400_000
    seconds = measure_in_process(lambda: haarvest.run(**SMALL, decoder="zeros", trials=trials))
    print(f"a Python decoder that returns zeros, 8x8: {1e6 * seconds / trials:.2f} µs a trial")


if __name__ == "__main__":
    main()
