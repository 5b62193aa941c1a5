"""The keys and axes of a job file round-trip to its result file."""

import random
import resource
from decimal import Decimal

import h5py
import pytest


def make_random_axes(generator):
    """Returns {key: (TOML value, expected axis values)}."""
    start, step = Decimal(generator.randint(-50, 50)) / 10, Decimal(generator.randint(1, 99)) / 100
    step *= generator.choice([-1, 1])
    snr_values = [start + i * step for i in range(generator.randint(2, 4))]
    seeds = generator.sample(range(-(2**61), 2**61), generator.randint(1, 2))
    axes = {
        "snr_db": (f"{start}:{step}:{snr_values[-1]}", [float(level) for level in snr_values]),
        "seed": (seeds, seeds),
        "inputs": ({"from": 8, "to": 16, "factor": 2}, [8, 16]),
        "ratio": ([1, 0.75], [1.0, 0.75]),
        "matrix": (["WBES", "Gaussian"], ["wbes", "gaussian"]),
        "decoder": (["VAMP"], ["vamp"]),
    }
    return dict(generator.sample(list(axes.items()), generator.randint(1, 4)))


@pytest.mark.parametrize("seed", range(6))
def test_axes_round_trip_to_result_file(haarvest, seed):
    axes = make_random_axes(random.Random(seed))
    fixed = {"matrix": "wbes", "prior": "bpsk", "inputs": 12, "ratio": 0.5, "snr_db": 4, "trials": 2}
    fixed = {key: value for key, value in fixed.items() if key not in axes}
    job = haarvest.write_job(**fixed, **{key: toml_value for key, (toml_value, _) in axes.items()})
    haarvest("run", job)
    results = haarvest.load_results()

    assert results.mse.dims == tuple(axes)
    assert {key: results[key].values.tolist() for key in axes} == {key: axes[key][1] for key in axes}
    assert {key: results.attrs[key] for key in fixed} == fixed

    # The same grid, written out as overrides, gives the same numbers.
    overrides = [f"{key}=[{','.join(map(str, values))}]" for key, (_, values) in axes.items()]
    haarvest("run", haarvest.write_job("bare.toml", **fixed), *overrides)
    assert haarvest.load_results("bare.h5").mse.identical(results.mse)


@pytest.mark.parametrize(
    "override", ["seed=1:1e12", "snr_db=0:1e-9:1", "inputs=1e15", "matrix_file=huge.h5:/H"]
)
def test_rejects_oversized_job_within_memory_limit(haarvest, override):
    with h5py.File(haarvest.directory / "huge.h5", "w") as file:
        file.create_dataset("H", (10**6, 10**6), "f8", chunks=(8, 8))
    matrix = "file" if override.startswith("matrix_file") else "wbes"
    job = haarvest.write_job(matrix=matrix, prior="bpsk", inputs=8, beta=1, snr_db=3)

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))

    message = haarvest("run", job, override, expected_status=2, preexec_fn=limit_memory).stderr
    assert override.split("=")[0] in message
    assert "limit" in message or "at most" in message
