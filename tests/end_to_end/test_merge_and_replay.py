"""`merge` against single runs, and `replay` against a reference NumPy decoder."""

import h5py
import numpy as np
import pytest
import xarray as xr

GRID = {"matrix": "wbes", "prior": "bpsk", "inputs": 64, "beta": 1.1, "ebn0_db": [2, 4], "trials": 20}


def assert_same_results(haarvest, first_name, second_name):
    first, second = (haarvest.load_results(name).drop_vars("seconds") for name in (first_name, second_name))
    string_variables = ["status", "revisions", "theory_note"]
    xr.testing.assert_equal(first[string_variables], second[string_variables])
    xr.testing.assert_allclose(
        first.drop_vars(string_variables), second.drop_vars(string_variables), rtol=1e-12, atol=0
    )
    xr.testing.assert_equal(
        haarvest.load_results(first_name, group="curves"), haarvest.load_results(second_name, group="curves")
    )


def test_merged_job_array_matches_single_run_and_resumes(haarvest):
    job = haarvest.write_job(**GRID)
    haarvest("run", job, "seed=[1,2]")
    haarvest("run", job, "seed=1", "-o", "1.h5")
    haarvest("run", job, "seed=[2]", "-o", "2.h5")

    haarvest("merge", "2.h5", "1.h5", "1.h5", "-o", "all.h5")
    assert_same_results(haarvest, "all.h5", "job.h5")

    haarvest("run", job, "seed=[1,2]", "trials=30", "-o", "all.h5")
    haarvest("run", job, "seed=[1,2]", "trials=30", "--overwrite")
    assert_same_results(haarvest, "all.h5", "job.h5")


def test_pooling_sums_over_seeds(haarvest):
    job = haarvest.write_job(**GRID, seed=[1, 2, 3])
    haarvest("run", job)

    haarvest("merge", "job.h5", "job.h5", "-o", "pooled.h5", "--pool")

    seeds, pooled = haarvest.load_results(), haarvest.load_results("pooled.h5")
    assert pooled.trials.values.tolist() == [60, 60]
    xr.testing.assert_equal(pooled.bit_errors, seeds.bit_errors.sum("seed"))
    xr.testing.assert_allclose(pooled.mse_trace, seeds.mse_trace.mean("seed"), rtol=1e-12)
    assert pooled.attrs["pooled_seeds"] == "1 2 3"
    assert "pooled" in haarvest("run", job, "-o", "pooled.h5", expected_status=2).stderr
    assert "pooled" in haarvest("replay", "pooled.h5", "--trial", 0, "-o", "t.h5", expected_status=2).stderr


def test_existing_output_requires_overwrite(haarvest):
    haarvest("run", haarvest.write_job(**GRID))
    other = haarvest.directory / "other.h5"

    for command in (["merge", "job.h5"], ["replay", "job.h5", "ebn0_db=2", "--trial", 0]):
        other.write_text("existing data")
        assert "--overwrite" in haarvest(*command, "-o", other, expected_status=2).stderr
        assert other.read_text() == "existing data"
        assert "input" in haarvest(*command, "-o", "./job.h5", "--overwrite", expected_status=2).stderr
        haarvest(*command, "-o", other, "--overwrite")
        assert h5py.is_hdf5(other)


def denoise_bpsk(pseudo_observation, pseudo_noise_variance):
    mean = np.tanh(pseudo_observation / pseudo_noise_variance)
    return mean, np.mean(1 - mean**2)


def denoise_sparse(pseudo_observation, pseudo_noise_variance, sparsity=0.2):
    """Complex Bernoulli-Gaussian with unit power."""
    slab_variance = 1 / sparsity + pseudo_noise_variance
    odds = (
        (1 - sparsity)
        / sparsity
        * slab_variance
        / pseudo_noise_variance
        * np.exp(-(abs(pseudo_observation) ** 2) * (1 / pseudo_noise_variance - 1 / slab_variance))
    )
    active_probability, gain = 1 / (1 + odds), 1 / sparsity / slab_variance
    mean = active_probability * gain * pseudo_observation
    return mean, np.mean(
        active_probability * (gain * pseudo_noise_variance + abs(gain * pseudo_observation) ** 2)
        - abs(mean) ** 2
    )


def iterate_turbo(H, y, noise_variance, denoise, iterations):
    """The estimates of the turbo decoder, with a dense inverse for its linear step."""
    size = H.shape[1]
    mean, variance = np.zeros(size), 1.0
    for _ in range(iterations):
        covariance = np.linalg.inv(H.conj().T @ H / noise_variance + np.eye(size) / variance)
        linear = covariance @ (H.conj().T @ y / noise_variance + mean / variance)
        linear_variance = np.trace(covariance).real / size
        pseudo_noise_variance = 1 / (1 / linear_variance - 1 / variance)
        pseudo_observation = pseudo_noise_variance * (linear / linear_variance - mean / variance)
        estimate, posterior_variance = denoise(pseudo_observation, pseudo_noise_variance)
        yield estimate
        variance = 1 / (1 / posterior_variance - 1 / pseudo_noise_variance)
        mean = variance * (estimate / posterior_variance - pseudo_observation / pseudo_noise_variance)


BPSK = {"prior": "bpsk", "beta": 1.1, "ebn0_db": 3}
SPARSE = {"prior": "bernoulli_gaussian", "sparsity": 0.2, "ratio": 0.6, "snr_db": 25, "field": "complex"}


@pytest.mark.parametrize(
    ("keys", "denoise"),
    [
        (BPSK | {"matrix": "wbes"}, denoise_bpsk),
        (BPSK | {"matrix": "gaussian"}, denoise_bpsk),
        (SPARSE | {"matrix": "dft"}, denoise_sparse),
        (SPARSE | {"matrix": "haar", "condition": 10}, denoise_sparse),
    ],
)
@pytest.mark.parametrize(("arithmetic", "tolerance"), [("double", 1e-9), ("auto", 1e-3)])
def test_reference_decoder_reproduces_replayed_trace(haarvest, keys, denoise, arithmetic, tolerance):
    job = haarvest.write_job(**keys, inputs=200, trials=1, iterations=8, tolerance=0, arithmetic=arithmetic)
    haarvest("run", job)

    haarvest("replay", "job.h5", "--trial", 0, "-o", "trial.h5")

    with h5py.File(haarvest.directory / "trial.h5") as file:
        H, x, y, estimate, trace = (file[name][...] for name in ("H", "x", "y", "estimate", "mse_trace"))
        estimates = list(iterate_turbo(H, y, file.attrs["noise_variance"], denoise, 8))
    np.testing.assert_allclose(trace, haarvest.load_results().mse_trace, rtol=1e-12)
    np.testing.assert_allclose(
        [np.mean(abs(iterate - x) ** 2) for iterate in estimates], trace, rtol=tolerance
    )
    np.testing.assert_allclose(estimates[-1], estimate, atol=tolerance)


def test_worst_trial_replays_without_input_files(haarvest):
    spectrum = haarvest.directory / "spectrum.txt"
    spectrum.write_text("1 2 3")
    haarvest(
        "run", haarvest.write_job(**GRID | {"matrix": "haar", "trials": 5}, singular_values=spectrum.name)
    )
    spectrum.unlink()
    point = haarvest.load_results().sel(ebn0_db=2)

    errors = []
    for trial in point.worst_trials.values:
        haarvest("replay", "job.h5", "ebn0_db=2.0", "--trial", trial, "-o", f"{trial}.h5")
        with h5py.File(haarvest.directory / f"{trial}.h5") as file:
            errors.append(np.sum(np.sign(file["estimate"]) != file["x"]))

    assert errors == sorted(errors, reverse=True)
    assert sum(errors) == point.bit_errors > 0


def test_replay_rejects_invalid_selection(haarvest):
    haarvest("run", haarvest.write_job(**GRID | {"inputs": [64, 2**20], "trials": 0}))

    def get_rejection_message(*selections):
        return haarvest("replay", "job.h5", *selections, "--trial", 0, "-o", "t.h5", expected_status=2).stderr

    assert "ebn0_db= one of 2, 4" in get_rejection_message("inputs=64")
    assert "`ebn0_db` from 2, 4" in get_rejection_message("inputs=64", "ebn0_db=3")
    assert "`ebn0_db` from 2, 4" in get_rejection_message("inputs=64", "ebn0_db=[2,4]")
    assert "`snr_db`" in get_rejection_message("inputs=64", "snr_db=2")
    assert "too large" in get_rejection_message("inputs=1048576", "ebn0_db=2")
    assert not (haarvest.directory / "t.h5").exists()


def test_decoder_aliases_are_equivalent(haarvest):
    job = haarvest.write_job(**GRID)
    haarvest("run", job, "decoder=vamp", "-o", "vamp.h5")
    haarvest("run", job, "decoder=oamp", "seed=2", "-o", "oamp.h5")
    haarvest("run", job, "seed=[1,2]")

    haarvest("merge", "vamp.h5", "oamp.h5", "-o", "all.h5")
    assert_same_results(haarvest, "all.h5", "job.h5")

    haarvest("merge", "vamp.h5", "oamp.h5", "-o", "pooled.h5", "--pool")
    assert haarvest.load_results("pooled.h5").trials.values.tolist() == [40, 40]
    haarvest("replay", "vamp.h5", "ebn0_db=2", "decoder=turbo", "--trial", 0, "-o", "trial.h5")
    assert "Nothing to do" in haarvest("run", job, "decoder=turbo", "-o", "vamp.h5").stderr


def test_merge_reports_stop_rule_of_unfinished_points(haarvest):
    job = haarvest.write_job(**GRID)
    haarvest("run", job)
    haarvest("run", job, "seed=2", "trials=500", "stop_at_errors=2", "-o", "errors.h5")
    report = haarvest("merge", "job.h5", "errors.h5", "-o", "all.h5").stderr
    assert "4 are unfinished under the merged stop rule, trials=500." in report
