"""Times the whole `haarvest run` process: on more ranks, with frequent checkpoints, and on larger grids.

    python3 tests/bench/scaling.py build [ranks] [snapshots] [grid]

Run it on an idle machine with a core for each rank.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from timing import Runner

WBES = dict(matrix="wbes", prior="bpsk", beta=1.1, ebn0_db="0:2:10")
WORKLOADS = {
    "lmmse-8x8": dict(matrix="gaussian", size="8x8", prior="qam16", snr_db="10:5:25", decoder="lmmse"),
    "small": WBES | dict(inputs=16),
    "wbes-2k": WBES | dict(inputs=2048),
    "dft-32k": dict(
        matrix="dft", prior="bernoulli_gaussian", sparsity=0.4, inputs=32768, ratio=0.7, snr_db=50
    ),
}
GRID = dict(matrix="wbes", prior="bpsk", inputs=16, beta=1, snr_db="0:1:9")


def calibrate_trial_count(runner, job, seconds):
    """Returns `job` with the trial count that takes about `seconds` on one rank."""
    trials = 1
    runner.run(job, trials=1)
    while (elapsed := runner.run(job, trials=trials).seconds) < 1:
        trials *= 4
    return job | dict(trials=round(trials * seconds / elapsed))


def compare_ranks(runner, options):
    for name in options.workloads:
        job = calibrate_trial_count(runner, WORKLOADS[name], options.seconds)
        speedups = [
            runner.run(job).seconds / runner.run(job, ranks=options.ranks).seconds
            for _ in range(options.repeats)
        ]
        print(f"{name}: {options.ranks} ranks are {statistics.median(speedups):.2f} times as fast as one")


def compare_checkpoint_intervals(runner, options):
    job = calibrate_trial_count(runner, WORKLOADS["wbes-2k"], options.seconds)
    ratios = [
        runner.run(job, "--checkpoint", "0.01s", ranks=options.ranks).seconds
        / runner.run(job, "--checkpoint", "1h", ranks=options.ranks).seconds
        for _ in range(options.repeats)
    ]
    print(f"--checkpoint 0.01s changes the time by {statistics.median(ratios) - 1:+.1%}")


def compare_grids(runner, _):
    for seeds in (1000, 10000):
        for step, trials in [("run", 10), ("extend", 20)]:
            usage = runner.run(GRID, seed=f"1:1:{seeds}", trials=trials, resume=step == "extend")
            print(f"{10 * seeds} points, {step}: {usage.seconds:.2f} s, {usage.megabytes:.0f} MB")


def main():
    benchmarks = {"ranks": compare_ranks, "snapshots": compare_checkpoint_intervals, "grid": compare_grids}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("parts", nargs="*", default=list(benchmarks))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=30, help="of each run on one rank")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for name in options.parts:
            benchmarks[name](Runner(options.build.resolve(), Path(directory)), options)


if __name__ == "__main__":
    main()
