"""Compares the `haarvest run` process on one core with other tools, the NumPy baseline and FFTW alone.

    python3 tests/bench/speed.py build [peers] [baseline] [lazy] [growth] [long] [start]

Every result is a ratio of CPU times measured consecutively. Run it on an idle machine with 8 GB of memory.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from peers import WORKLOADS
from timing import Runner

SCRIPT_DIRECTORY = Path(__file__).parent


def run_json_command(*command, **options):
    return json.loads(subprocess.run(command, check=True, capture_output=True, **options).stdout)


def measure_fftw_seconds(runner, job):
    """The seconds of two FFTs for each iteration of one trial."""
    report = run_json_command(
        runner.build_directory / "tests/bench/bench_kernels",
        f"--benchmark_filter=bare_fftw/{job['inputs']}$",
        "--benchmark_format=json",
    )
    return report["benchmarks"][0]["cpu_time"] * 1e-9 * job["iterations"]


def compare_with_baseline(runner, options):
    print("workload      haarvest   baseline   times the baseline   over bare FFTs")
    for name in ["dft-8k", "dft-32k", "wbes-2k", "gaussian-2k"]:
        haarvest_times, reference_times, fft_ratios = [], [], []
        for _ in range(options.repeats):
            baseline = run_json_command(options.python, SCRIPT_DIRECTORY / "baseline.py", name)
            job, trials = baseline["job"], round(30 / baseline["seconds"])
            runner.run(job, trials=1)  # plans the FFTs, once for this cache
            haarvest_times.append(runner.run(job, trials=trials).cpu_seconds / trials)
            reference_times.append(baseline["seconds"])
            if job["matrix"] == "dft":
                fft_ratios.append(haarvest_times[-1] / measure_fftw_seconds(runner, job))
        speedup = median(
            reference / measured for reference, measured in zip(reference_times, haarvest_times, strict=True)
        )
        fft_column = f"{median(fft_ratios):.2f}" if fft_ratios else ""
        print(
            f"{name:12} {median(haarvest_times) * 1e3:6.2f} ms "
            f"{median(reference_times) * 1e3:7.2f} ms {speedup:20.1f} {fft_column:>16}"
        )


def benchmark_lazy_sizes(runner, options):
    sizes = [300, 10**4, 10**5, 10**6]
    print("times the baseline" + "".join(f"{inputs:9}" for inputs in sizes))
    for name in ["wbes-2k", "gaussian-2k"]:
        speedups = {inputs: [] for inputs in sizes}
        for inputs in sizes * options.repeats:
            baseline = run_json_command(options.python, SCRIPT_DIRECTORY / "baseline.py", f"{name}:{inputs}")
            trials = max(5, round(20 / baseline["seconds"]))
            speedups[inputs].append(
                baseline["seconds"] * trials / runner.run(baseline["job"], trials=trials).cpu_seconds
            )
        print(
            f"{baseline['job']['matrix']:18}"
            + "".join(f"{median(speedup):9.1f}" for speedup in speedups.values())
        )


def compare_with_peers(runner, options):
    print("workload       haarvest        peer   times as fast   error: ours, theirs")
    for name in options.workloads:
        haarvest_times, reference_times = [], []
        for _ in range(options.repeats):
            peer = run_json_command(options.python, SCRIPT_DIRECTORY / "peers.py", name)
            trials = round(40 / peer["seconds"])
            haarvest_times.append(runner.run(peer["job"], trials=trials).cpu_seconds / trials)
            reference_times.append(peer["seconds"])
        speedup = median(
            reference / measured for reference, measured in zip(reference_times, haarvest_times, strict=True)
        )
        metric = "ser" if "ser" in peer else "mse"
        print(
            f"{name:12} {median(haarvest_times) * 1e6:7.2f} µs "
            f"{median(reference_times) * 1e6:8.1f} µs {speedup:15.1f}"
            f"   {metric} {float(runner.load_results()[metric]):.2e}, {peer[metric]:.2e}",
            flush=True,
        )


def benchmark_size_scaling(runner, _):
    for matrix in ["dft", "wbes", "gaussian"]:
        job = dict(matrix=matrix, prior="qpsk", beta=1.1, ebn0_db=4, iterations=10, tolerance=0)
        previous = None
        for inputs in [10**3, 10**4, 10**5, 10**6, 10**7]:
            trials = max(3, 3 * 10**6 // inputs)
            runner.run(job, inputs=inputs, trials=1)
            usage = runner.run(job, inputs=inputs, trials=trials)
            seconds = float(runner.load_results().seconds) / trials
            factors = (
                f": {seconds / previous[0]:.1f} and {usage.megabytes / previous[1]:.1f} times the last"
                if previous
                else ""
            )
            print(f"{matrix} {inputs:8} inputs: {seconds * 1e3:8.2f} ms, {usage.megabytes:4.0f} MB{factors}")
            previous = seconds, usage.megabytes


def benchmark_long_trials(runner, _):
    """Worst case for lazy sampling: a damped decoder adds a basis vector in nearly every product."""
    for matrix, decoder in [("wbes", "turbo"), ("gaussian", "turbo"), ("gaussian", "amp")]:
        for inputs, trials in [(40, 1000), (300, 20), (1500, 1)]:
            job = dict(matrix=matrix, decoder=decoder, prior="bpsk", inputs=inputs, beta=1.5, ebn0_db=6)
            job |= dict(damping=0.97, iterations=500, tolerance=0, trials=trials)
            seconds = []
            for sampling in ["lazy", "dense"]:
                runner.run(job, sampling=sampling)
                seconds.append(float(runner.load_results().seconds))
            print(f"{matrix} {decoder} {inputs:5} inputs: lazy takes {seconds[0] / seconds[1]:.2f} of dense")


def benchmark_startup(runner, _):
    job = dict(matrix="wbes", prior="bpsk", inputs=64, beta=1.1, ebn0_db=[2, 4, 6], trials=10)
    print(f"a tiny job: {runner.run(job).seconds:.3f} s")
    print(f"show: {runner.run_command('show', runner.result_path).seconds:.3f} s")
    print(f"list: {runner.run_command('list').seconds:.3f} s")


def main():
    benchmarks = {
        "peers": compare_with_peers,
        "baseline": compare_with_baseline,
        "lazy": benchmark_lazy_sizes,
        "growth": benchmark_size_scaling,
        "long": benchmark_long_trials,
        "start": benchmark_startup,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("parts", nargs="*", default=[name for name in benchmarks if name != "peers"])
    parser.add_argument("--workloads", nargs="+", default=list(WORKLOADS), help="for the benchmark `peers`")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--python", default=sys.executable, help="runs the baseline and the peers; needs an optimised BLAS"
    )
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as directory:
        for name in options.parts:
            benchmarks[name](Runner(options.build.resolve(), Path(directory)), options)


if __name__ == "__main__":
    main()
