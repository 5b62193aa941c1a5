"""The unpacked package, and the projects of docs/extending.md built against it."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import norm

COMPONENTS = ["soft_amp.cpp", "on_off.cpp", "erasure.cpp", "random_signs.cpp"]


@pytest.fixture(scope="module")
def study(build, prefix, tutorial, make_program):
    """A Program that is the tutorial's, with all of its components."""
    program = make_program()
    for name in [*COMPONENTS, "sparse.toml"]:
        (program.directory / name).write_text(tutorial[name])
    cmake_lists = tutorial["CMakeLists.txt"].replace("soft_amp.cpp", " ".join(COMPONENTS))
    (program.directory / "CMakeLists.txt").write_text(cmake_lists)
    build.build_project(program.directory, prefix=prefix)
    program.path = program.directory / "build/study"
    return program


def compute_soft_threshold_mse(sparsity, beta, noise_variance, alpha):
    """The limit of state evolution for real Bernoulli-Gaussian inputs, by Stein's formula."""
    mse = 1
    for _ in range(500):
        effective_variance = beta * (noise_variance + mse)
        threshold = alpha * np.sqrt(effective_variance)
        mse = 0
        for weight, signal_variance in [(1 - sparsity, 0), (sparsity, 1 / sparsity)]:
            total_variance = signal_variance + effective_variance
            z = threshold / np.sqrt(total_variance)
            power = 2 * total_variance * ((1 + z**2) * norm.sf(z) - z * norm.pdf(z))
            mse += weight * (power - 4 * signal_variance * norm.sf(z) + signal_variance)
    return mse


def assert_near(results, expected, finite_size_tolerance):
    assert (abs(results.mse - expected) < 4 * results.mse_stderr + finite_size_tolerance * expected).all()
    assert (results.mse_stderr < 0.05 * results.mse).all()


def test_installed_program_runs_and_plots(haarvest, prefix):
    haarvest.path = prefix / "bin/haarvest"
    haarvest("run", prefix / "share/haarvest/jobs/demo.toml", "trials=4", ranks=2)
    haarvest("plot", "demo.h5", "-o", "demo.png")
    assert (haarvest.load_results("demo.h5").trials == 4).all()
    assert (haarvest.directory / "demo.png").read_bytes().startswith(b"\x89PNG")


def test_python_imports_installed_package(prefix, check_python_package):
    (directory,) = prefix.glob("lib/python*/site-packages")
    check_python_package(sys.executable, {"PYTHONPATH": str(directory)})


def test_package_is_complete_and_relocatable(prefix, build, repository_root):
    for pattern in [
        "share/haarvest/slurm/*",
        "lib/python*/site-packages/haarvest/_core*.so",
        "share/doc/haarvest/docs/jobs.md",
    ]:
        assert list(prefix.glob(pattern)), pattern
    for path in prefix.rglob("*.cmake"):
        assert f"{repository_root}/" not in path.read_text()
        assert f"{build.directory}/" not in path.read_text()


def test_user_project_inherits_optimisation_flags(study):
    commands = (study.directory / "build/compile_commands.json").read_text()
    assert " -O2 " in commands
    assert " -march=" in commands or " -mcpu=" in commands


def test_soft_amp_matches_state_evolution(study):
    study("run", "sparse.toml", ranks=2)
    results = study.load_results("sparse.h5")
    soft = results.sel(decoder="soft_amp")
    expected = compute_soft_threshold_mse(0.1, 1 / 0.6, 10 ** (-soft.snr_db.values / 10), alpha=1.4)
    assert_near(soft, expected, finite_size_tolerance=0.01)
    assert (results.mse.sel(decoder="turbo") < soft.mse).all()
    assert results.attrs["alpha"] == 1.4
    study("plot", "sparse.h5", "-o", "sparse.pdf")


def test_user_key_is_listed_and_validated(study):
    assert "the threshold over the noise level" in study("list").stdout
    assert (
        "`alpha` must be at least 0" in study("run", "sparse.toml", "alpha=[1,-1]", expected_status=2).stderr
    )
    assert "did you mean `alpha`" in study("run", "sparse.toml", "alhpa=1", expected_status=2).stderr


def test_user_prior_channel_and_matrix_match_theory(study):
    keys = {"inputs": 512, "ratio": 1.5, "snr_db": 3, "decoder": "amp", "trials": 100}
    job = study.write_job(
        matrix="random_signs", prior=["on_off", "same"], channel="erasure", lost=0.2, **keys
    )
    with job.open("a") as file:
        file.write("[priors.same]\nweights = [1, 1]\nmeans = [0, 1]\nvariances = [0, 0]\n")
    study("run", job)
    results = study.load_results()
    assert_near(results, results.theory_mse.sel(prior="same", drop=True), finite_size_tolerance=0.02)
    assert 0 < results.ber.sel(prior="on_off") < 0.5


def test_rejects_rerun_after_source_edit(study, build, prefix):
    small_job = ["run", "sparse.toml", "inputs=256", "trials=4", "-o", "edited.h5"]
    prior_only = [
        *small_job[:4],
        "decoder=turbo",
        "alpha=none",
        "prior=on_off",
        "sparsity=none",
        "-o",
        "prior.h5",
    ]
    study(*small_job)
    study(*prior_only)
    stored = study.load_results("edited.h5").mse
    source = study.directory / "soft_amp.cpp"
    original = source.read_text()

    source.write_text(original.replace("threshold = alpha *", "threshold = 2 * alpha *"))
    build.build_project(study.directory, prefix=prefix)
    rejection = study(*small_job, expected_status=2)
    assert "soft_amp" in rejection.stderr and "--overwrite" in rejection.stderr and not rejection.stdout
    assert "already complete" in study(*prior_only).stderr
    study(*small_job[:-1], "new.h5")
    assert (study.load_results("new.h5").mse != stored).sel(decoder="soft_amp").all()

    source.write_text(original)
    build.build_project(study.directory, prefix=prefix)
    assert "already complete" in study(*small_job).stderr


def test_library_needs_neither_mpi_nor_hdf5(build, prefix, tutorial, tmp_path):
    cmake_lists = tutorial["CMakeLists.txt"].replace("REQUIRED", "REQUIRED COMPONENTS library")
    (tmp_path / "CMakeLists.txt").write_text(
        cmake_lists.replace("soft_amp", "one_trial").replace("::runner", "::library")
    )
    (tmp_path / "one_trial.cpp").write_text(tutorial["one_trial.cpp"])
    build.build_project(
        tmp_path, *(f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ["MPI", "HDF5"]), prefix=prefix
    )

    simulated, predicted = map(float, subprocess.check_output(tmp_path / "build/study").split())
    # Half of the dimensions are in the null space of H, and the others are observed at an SNR of 10.
    assert predicted == pytest.approx(1 / 2 + 1 / 22, rel=1e-5)
    assert simulated == pytest.approx(predicted, rel=0.03)
