"""Runs the built program in a temporary directory, and measures the process."""

import argparse
import json
import math
import os
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


def get_children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass
class ResourceUsage:
    seconds: float
    megabytes: float
    cpu_seconds: float


@dataclass
class Runner:
    build_directory: Path
    directory: Path

    @property
    def result_path(self):
        return self.directory / "job.h5"

    def run_command(self, *arguments, ranks=1):
        launcher = ["mpirun", "-np", str(ranks)] if ranks > 1 else []
        command = [*launcher, str(self.build_directory / "haarvest"), *map(str, arguments)]
        environment = os.environ | {"XDG_CACHE_HOME": str(self.directory)}
        with (self.directory / "log").open("w+") as log:
            start, cpu_start = time.perf_counter(), get_children_cpu_seconds()
            status = subprocess.call(
                ["time", "-f", "%M", *command],
                cwd=self.directory,
                env=environment,
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
            seconds, cpu_seconds = time.perf_counter() - start, get_children_cpu_seconds() - cpu_start
            log.seek(0)
            messages = log.read()
        if status != 0:
            raise SystemExit(f"{' '.join(command)}\n{messages}")
        return ResourceUsage(seconds, int(messages.split()[-1]) / 1000, cpu_seconds)

    def run(self, job, *arguments, ranks=1, resume=False, **keys):
        """Runs `job` with `keys` as overrides. A dotted key addresses a TOML table."""
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in (job | keys).items()]
        (self.directory / "job.toml").write_text("".join(lines))
        return self.run_command(
            "run", "job.toml", *arguments, *([] if resume else ["--overwrite"]), ranks=ranks
        )

    def measure_trial_seconds(self, job, budget_seconds=0.1):
        """Returns the marginal CPU time of one trial, measured over about `budget_seconds`."""
        batch_size = 16
        self.run(job, trials=1)  # plans any FFTs
        start = self.run(job, trials=batch_size).cpu_seconds
        trials, added_seconds = 0, 0
        while added_seconds < budget_seconds / 2:
            trials = batch_size * max(
                1, math.ceil(trials / batch_size * budget_seconds / max(added_seconds, budget_seconds / 20))
            )
            added_seconds = self.run(job, trials=batch_size + trials).cpu_seconds - start
        return added_seconds / trials

    def load_results(self):
        import xarray

        return xarray.load_dataset(self.result_path)


def run_benchmarks(description, benchmarks):
    """Command-line entry point. `benchmarks` maps names to functions that take a Runner."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("parts", nargs="*", default=list(benchmarks))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for name in options.parts:
            benchmarks[name](Runner(options.build.resolve(), Path(directory)))
