"""run, theory, open, plot and draw, in one process."""

import io
import os
import signal
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.sparse
import xarray

import haarvest as hv

JOB = dict(matrix=["wbes", "gaussian"], prior="bpsk", inputs=64, beta=1.1, ebn0_db=range(0, 7, 3), trials=40)
SMALL_JOB = dict(matrix="gaussian", size="8x4", prior="qpsk", snr_db=6, decoder="zf", trials=200)


def test_run_matches_dataset_written_by_program(haarvest):
    haarvest("run", haarvest.write_job(**JOB, seed=[1, 2]))
    stored, results = haarvest.load_results(), hv.run(**JOB, seed=[1, 2])
    xarray.testing.assert_allclose(
        results.drop_vars("seconds"), stored.drop_vars("seconds"), rtol=1e-12, atol=0
    )
    assert {name: (v.dtype.kind, v.attrs) for name, v in results.items() if v.dtype.kind in "if"} == {
        name: (v.dtype.kind, v.attrs) for name, v in stored.items() if v.dtype.kind in "if"
    }
    xarray.testing.assert_equal(results.encoding["curves"], haarvest.load_results(group="curves"))
    assert (results.encoding["pooled"].trials == 80).all()
    assert os.listdir(tempfile.gettempdir()) == []


def test_python_and_program_resume_same_file(haarvest):
    job = haarvest.write_job(**JOB)
    hv.run(job, output="job.h5")
    assert "Complete: 60 trials" in haarvest("run", job, "trials=50").stderr
    extended = hv.run(job, trials=6e1, output=Path("job.h5"))
    xarray.testing.assert_equal(extended.bit_errors, hv.run(job, trials=60).bit_errors)
    with pytest.raises(ValueError, match="overwrite"):
        hv.run(job, inputs=32, output="job.h5")
    assert hv.run(job, inputs=32, output="job.h5", overwrite=True).inputs == 32


def test_resumes_and_reads_file_that_is_open_elsewhere():
    hv.run(**SMALL_JOB, output="job.h5")
    with xarray.open_dataset("job.h5") as open_file:
        assert hv.open("job.h5").trials == 200
        assert hv.run(**SMALL_JOB | {"trials": 300}, output="job.h5").trials == 300
        assert open_file.trials == 200
        assert hv.open("job.h5").trials == 300


def test_open_keeps_format_1_attributes_and_adds_current_variables(repository_root):
    path = repository_root / "tests/end_to_end/data/format_1.h5"
    old, opened = xarray.load_dataset(path), hv.open(path)
    xarray.testing.assert_equal(opened.bit_errors, old.bit_errors)
    assert opened.commit == old.commit
    assert "nmse" in opened and "nmse" not in old
    with pytest.raises(ValueError, match="absent.h5"):
        hv.open("absent.h5")


@pytest.mark.parametrize(
    ("key", "value", "argument"),
    [
        ("imputs", 3, "imputs=3"),
        ("inputs", -1, "inputs=-1"),
        ("prior", "bpks", 'prior="bpks"'),
        ("beta", [], "beta=[]"),
    ],
)
def test_invalid_keyword_gives_same_message_as_program(haarvest, key, value, argument):
    job = haarvest.write_job(**JOB)
    with pytest.raises(ValueError) as exception_info:
        hv.run(job, **{key: value})
    assert haarvest("run", job, argument, expected_status=2).stderr == f"haarvest: {exception_info.value}\n"
    assert os.listdir(tempfile.gettempdir()) == []


@pytest.mark.parametrize(
    ("keys", "expected_message"),
    [
        ({"snr_db": 1j}, "`snr_db` takes real numbers"),
        ({"snr_db": np.zeros((2, 2))}, "snr_db"),
        ({"seed": range(10**12)}, "limit"),
        ({"H": [["a"]]}, "`H` must be an array of numbers"),
        ({"H": np.full((8, 4), np.nan), "matrix": None}, "has NaN"),
        ({"ranks": 0}, "`ranks`"),
        ({"time_limit": "soon"}, "`time_limit`"),
    ],
)
def test_rejects_invalid_input(keys, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        hv.run(**SMALL_JOB | keys)
    assert os.listdir(tempfile.gettempdir()) == []


def test_lists_ranges_and_arrays_give_same_axis():
    forms = [
        [0, 0.5, 1],
        (0, 0.5, 1),
        np.linspace(0, 1, 3, dtype="f4"),
        "0:0.5:1",
        {"from": 0, "to": 1, "count": 3},
    ]
    for form in forms:
        assert list(hv.theory(matrix="wbes", prior="bpsk", beta=np.float32(1.1), snr_db=form).snr_db) == [
            0,
            0.5,
            1,
        ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.arange(0, 1, 0.1), [index / 10 for index in range(10)]),
        (list(np.arange(0.1, 0.35, 0.1)), [0.1, 0.2, 0.3]),
        (np.arange(-1, 0.05, 0.1), [index / 10 for index in range(-10, 1)]),
        (np.arange(0.1, 0.45, 0.1)[2:], [0.3, 0.4]),
        (np.arange(-10, 10, 0.1), [index / 10 for index in range(-100, 100)]),
        (np.arange(0, 1, 0.1, dtype="f4"), [index / 10 for index in range(10)]),
        (np.linspace(0, 1, 11), [index / 10 for index in range(11)]),
        (np.linspace(0, 1, 4), [0, 1 / 3, 2 / 3, 1]),
        (np.array([1, 0.5, 1e-20]), [1, 0.5, 1e-20]),
        (np.array([1e-20, 1]), [1e-20, 1]),
    ],
)
def test_decimal_progression_loses_rounding_errors(values, expected):
    assert list(hv.run(**SMALL_JOB | {"snr_db": values, "trials": 1}).snr_db) == expected


def test_resumes_axis_that_is_stored_with_rounding_errors(haarvest):
    values = np.arange(0, 0.5, 0.1)
    haarvest("run", haarvest.write_job(**SMALL_JOB | {"snr_db": values.tolist()}))
    results = hv.run(**SMALL_JOB | {"snr_db": values, "trials": 300}, output="job.h5")
    assert list(results.snr_db) == list(values)
    assert (results.trials == 300).all()


def test_matrix_array_matches_file_for_any_layout_and_dtype():
    H = np.random.default_rng(1).integers(-9, 10, (3, 6, 4))
    with h5py.File("H.h5", "w") as file:
        file["H"] = H
    keys = dict(prior="bpsk", snr_db=5, decoder="lmmse", trials=30)
    expected = hv.run(matrix_file=Path("H.h5"), **keys).mse
    for form in [
        H.astype("i1"),
        H.astype(">f4"),
        np.asfortranarray(H),
        np.repeat(H, 2, 2)[..., ::2],
        H.tolist(),
    ]:
        assert hv.run(H=form, **keys).mse == expected
    assert hv.run(H=scipy.sparse.csr_matrix(H[0]), **keys).mse == hv.run(H=H[0], **keys).mse


def test_theory_without_size_matches_closed_form():
    table = {"weights": [1], "means": [0j], "variances": np.ones(1)}
    theory = hv.theory(matrix="wbes", prior=["gaussian", "mine"], priors={"mine": table}, beta=2, snr_db=10)
    # Half of the dimensions lie in the null space of H; the others are observed at an SNR of 10.
    np.testing.assert_allclose(theory.theory_mse, 1 / 2 + 1 / 22, rtol=1e-6)
    assert os.listdir() == []


def test_plot_draws_fine_grid_theory_without_result_file():
    figure = hv.plot(hv.run(**JOB).sel(matrix="wbes"))
    assert max(len(line.get_xdata()) for line in figure.axes[0].lines) > 20
    assert hv.plot(hv.theory(**JOB)).axes[0].lines


@pytest.mark.parametrize("size", ["8x4", "48x40"])
def test_draw_returns_trials_that_run_scores(size):
    keys = SMALL_JOB | {"size": size}
    t = hv.draw(**keys)
    estimate = (np.linalg.pinv(t.H) @ t.y[..., None])[..., 0]
    errors = sum((np.sign(part(estimate)) != np.sign(part(t.x))).sum() for part in (np.real, np.imag))
    assert hv.run(**keys).bit_errors == errors > 0
    noise = t.y - (t.H @ t.x[..., None])[..., 0]
    assert np.mean(abs(noise) ** 2) == pytest.approx(t.noise_variance, rel=4 / np.sqrt(noise.size))


def test_draw_rejects_grid_and_excessive_memory():
    with pytest.raises(ValueError, match="give `snr_db` one value"):
        hv.draw(**SMALL_JOB | {"snr_db": [1, 2]})
    with pytest.raises(ValueError, match="of memory"):
        hv.draw(**SMALL_JOB | {"trials": 10**12})


def test_draw_counts_its_temporary_matrices(run_script):
    code = """
    import resource, haarvest
    draw = haarvest.draw
    used_bytes = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, 2 * [used_bytes + 2**30])  # twice the result
    draw(matrix="dct", prior="bpsk", inputs=8192, beta=1, snr_db=5, trials=1)
    """
    assert (
        "ValueError: drawing 1 `trials` with a dense H of 8192 x 8192"
        in run_script(code, expected_status=1)[1]
    )


def test_sigint_saves_and_restores_signal_handler(monkeypatch):
    class Notebook(io.StringIO):
        __module__ = "ipykernel.iostream"

        def write(self, text):
            if "trials/s" in text and "Stopped" not in text:
                os.kill(os.getpid(), signal.SIGINT)
            return super().write(text)

    monkeypatch.setattr(sys, "stderr", Notebook())
    with pytest.raises(KeyboardInterrupt):
        hv.run(**SMALL_JOB | {"trials": 10**12})
    log = sys.stderr.getvalue()
    assert "\r[" in log and "\033" not in log
    (saved_path,) = Path(tempfile.gettempdir()).glob("*/results.h5")
    assert str(saved_path) in log
    completed_trials = int(hv.open(saved_path).trials)
    assert completed_trials > 0

    monkeypatch.setattr(sys, "stderr", io.StringIO())
    assert (
        hv.run(**SMALL_JOB | {"trials": completed_trials + 5}, output=saved_path).trials
        == completed_trials + 5
    )
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_time_limit_exits_with_status_75():
    with pytest.raises(SystemExit) as exception_info:
        hv.run(**SMALL_JOB | {"trials": 10**12}, output="job.h5", time_limit=0.2)
    assert exception_info.value.code == 75
    assert hv.open("job.h5").status == "unfinished"


def test_import_loads_neither_numpy_nor_mpi(run_script):
    output, _ = run_script("import sys, haarvest; print(*sys.modules)")
    assert not {"numpy", "haarvest._core"} & set(output.split())
