"""Decoders that are written in Python."""

import functools
import sys
import threading

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import lsqr, splu

import haarvest as hv
from haarvest.decoders import Adapter, get_revision
from haarvest.revisions import compute_revision

SMALL_JOB = dict(matrix="gaussian", size="8x4", prior="qam16", snr_db=[8, 14], trials=500)
SINGLE_POINT_JOB = SMALL_JOB | {"snr_db": 8}


def decode_zero_forcing(H, y, noise_variance):
    return (np.linalg.pinv(H) @ y[..., None])[..., 0]


@pytest.mark.parametrize(("ranks", "stop_keys"), [(1, {}), (3, {}), (1, {"stop_at_errors": 50})])
def test_numpy_zero_forcing_matches_builtin_zf(ranks, stop_keys):
    hv.decoder("mine")(lambda H, y, noise_variance: np.linalg.pinv(H) @ y[..., None])
    results = hv.run(**SMALL_JOB, **stop_keys, decoder=["mine", "zf"], ranks=ranks)
    for name in ["bit_errors", "trials", "ber_high"]:
        np.testing.assert_array_equal(*results[name].transpose("decoder", ...))
    assert results.bit_errors.min() > 0
    assert results.ranks == ranks


def test_parameters_become_typed_job_keys():
    calls = set()

    @hv.decoder("mine")
    def mine(H, y, noise_variance, snr_db, gain: float = 1, steps=2, *, mode="a", fast=False, table=None):
        calls.add((snr_db, gain, steps, type(steps), mode, fast, table))
        return gain * decode_zero_forcing(H, y, noise_variance)

    results = hv.run(**SINGLE_POINT_JOB, decoder="mine", gain=[0, 0.5], fast=True)
    assert calls == {(8, gain, 2, int, "a", True, None) for gain in (0, 0.5)}
    assert results.mse.sel(gain=0) == pytest.approx(1, abs=0.06)
    assert results.steps == 2
    with pytest.raises(ValueError, match="steps"):
        hv.run(**SINGLE_POINT_JOB, decoder="mine", steps=2.5)


@pytest.mark.parametrize(
    ("name", "function", "expected_message"),
    [
        ("zf", decode_zero_forcing, "built-in"),
        (decode_zero_forcing, None, "needs a name"),
        ("mine", lambda H, y: 0, "must take H, y and noise_variance"),
        ("mine", lambda H, y, v, iterations=5: 0, "`iterations` is a job key already"),
        ("mine", lambda H, y, v, output="a": 0, "option of run"),
        ("mine", lambda H, y, v: (yield), "operator=True"),
    ],
)
def test_rejects_invalid_definition(name, function, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        hv.decoder(name)(function)


def test_exception_reports_trial_and_traceback_and_saves():
    failing_output = hv.draw(**SINGLE_POINT_JOB).y[137, 0]

    @hv.decoder("mine")
    def failing_decoder(H, y, noise_variance):
        if np.isclose(y[:, 0], failing_output).any():
            raise ZeroDivisionError("injected")
        return decode_zero_forcing(H, y, noise_variance)

    with pytest.raises(RuntimeError, match="snr_db=8, trial 137: ZeroDivisionError: injected") as failure:
        hv.run(**SINGLE_POINT_JOB | {"snr_db": [8]}, decoder="mine", output="job.h5")
    assert failure.value.__cause__.__traceback__.tb_next.tb_next.tb_frame.f_code.co_name == "failing_decoder"
    assert 0 < hv.open("job.h5").trials <= 137

    with pytest.raises(RuntimeError, match=r"(?s)trial 137: ZeroDivisionError.*in failing_decoder"):
        hv.run(**SINGLE_POINT_JOB, decoder="mine", ranks=2)


@pytest.mark.parametrize(
    ("function", "expected_message"),
    [
        (lambda H, y, v: y, r"returned the shape \(1, 8\), not \(trials, inputs\) = \(1, 4\)"),
        (lambda H, y, v: None, "returned None"),
        (lambda H, y, v: H[:, 0] * 1j, "complex numbers in the real field"),
    ],
)
def test_rejects_invalid_estimate(function, expected_message):
    hv.decoder("mine")(function)
    with pytest.raises(RuntimeError, match=expected_message):
        hv.run(**SINGLE_POINT_JOB | {"prior": "bpsk"}, decoder="mine")


@pytest.mark.parametrize("operator", [False, True])
def test_nan_counts_as_diverged(operator):
    hv.decoder("mine", operator=operator)(lambda H, y, v: np.where(y[..., :1].real > 0, np.nan, y[..., :4]))
    assert (
        hv.run(**SINGLE_POINT_JOB, decoder="mine").diverged
        == (hv.draw(**SINGLE_POINT_JOB).y[:, 0].real > 0).sum()
    )


def test_resume_requires_same_code_and_data():
    weights = np.ones(4)
    hv.decoder("mine")(lambda H, y, v: weights * decode_zero_forcing(H, y, v))
    hv.run(**SINGLE_POINT_JOB, decoder="mine", output="job.h5")
    hv.decoder("mine")(lambda H, y, v: weights * decode_zero_forcing(H, y, v))
    assert (
        hv.run(**SINGLE_POINT_JOB | {"trials": 600}, decoder="mine", output="job.h5", ranks=2).trials == 600
    )
    weights[0] = 2
    with pytest.raises(ValueError, match="mine"):
        hv.run(**SINGLE_POINT_JOB | {"trials": 600}, decoder="mine", output="job.h5")


def test_explicit_revision_replaces_digest():
    def run_with_revision(revision, gain):
        hv.decoder("mine", revision=revision)(lambda H, y, v: gain * decode_zero_forcing(H, y, v))
        return hv.run(**SINGLE_POINT_JOB, decoder="mine", output="job.h5")

    assert run_with_revision("1", 1).mse == run_with_revision("1", 2).mse
    with pytest.raises(ValueError, match="mine"):
        run_with_revision("2", 1)


@pytest.mark.parametrize("trials", [500, 600])
def test_unreadable_state_is_resumed_only_with_explicit_revision(trials, capsys):
    def run_with_sign(sign, output, trials=500, revision=None):
        factorization = splu(sign * scipy.sparse.identity(4, dtype=complex, format="csc"))
        hv.decoder("mine", revision=revision)(
            lambda H, y, v: factorization.solve(decode_zero_forcing(H, y, v).T).T
        )
        return hv.run(**SINGLE_POINT_JOB | {"trials": trials}, decoder="mine", output=output)

    run_with_sign(1, "job.h5")
    assert "cannot be resumed" in capsys.readouterr().err
    with pytest.raises(ValueError, match="SuperLU.*Pass `revision`"):
        run_with_sign(-1, "job.h5", trials)
    hv.run(**SINGLE_POINT_JOB, decoder="zf", output="builtin.h5")
    capsys.readouterr()
    hv.run(**SINGLE_POINT_JOB, decoder="zf", output="builtin.h5")
    run_with_sign(1, "explicit.h5", revision="1")
    assert run_with_sign(1, "explicit.h5", trials, revision="1").trials == trials
    assert "cannot be resumed" not in capsys.readouterr().err


@pytest.mark.parametrize(("iterations", "expected_mse", "expected_unconverged"), [(30, 0, 0), (10, 1, 4)])
def test_generator_continues_after_equal_estimates(iterations, expected_mse, expected_unconverged):
    @hv.decoder("mine", operator=True)
    def decode_after_delay(H, y, noise_variance):
        yield from np.zeros((20, 4))
        yield lsqr(H, y)[0]

    keys = dict(matrix="gaussian", size="8x4", prior="bpsk", snr_db=60, trials=4)
    results = hv.run(**keys, decoder="mine", iterations=iterations)
    assert results.mse == pytest.approx(expected_mse, abs=1e-4)
    assert (results.iterations_mean, results.unconverged) == (min(iterations, 21), expected_unconverged)


def test_only_generator_revision_has_suffix():
    assert get_revision(Adapter("mine", lambda H, y, v: y, True, "3")) == "python-3"
    assert get_revision(Adapter("mine", lambda H, y, v: (yield y), True, "3")) == "python-3:2"


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("function", [hv.run, hv.draw])
@pytest.mark.parametrize("iterations", [2, 10])
def test_generator_keeps_thread_state_and_subnormals(function, iterations):
    observations = set()
    smallest_normal = np.finfo(float).tiny

    @hv.decoder("mine", operator=True, revision="1")
    def record_environment(H, y, noise_variance):
        initial_mode = np.geterr()["divide"]
        with np.errstate(divide="raise"):
            for _ in range(5):
                yield H.H @ y
                observations.add((initial_mode, np.geterr()["divide"], smallest_normal / 4 * 4 > 0))

    keys = dict(matrix="gaussian", size="300x200", prior="bpsk", snr_db=10, trials=3)
    function(**keys, decoder="mine", iterations=iterations)
    assert observations == {("warn", "raise", True)}
    assert np.geterr()["divide"] == "warn"


MODULE_SOURCE = """
import functools, threading
import numpy as np
GAIN, UNUSED, LOCK, TAGS = 2, 3, threading.Lock(), {"a", "b"}
class Net:
    def __init__(self): self.weights = np.array([4.0])
    @staticmethod
    def shrink(x): return x * 5
net = Net()
@functools.cache
def helper(): return 6
def mine(H, y, v, alpha=7):
    import tools
    with LOCK: return net.shrink(y) * GAIN * helper() * len(TAGS) * tools.used() * mine(H, y, v) * 8
"""


@pytest.mark.parametrize(
    ("old", "new", "expect_change"),
    [(digit, "0", digit not in "31") for digit in "123456789"]
    + [("import numpy", "# Note\n\nimport numpy", False)],
)
def test_revision_depends_only_on_reachable_code_and_data(monkeypatch, tmp_path, old, new, expect_change):
    def compute_edited_revision(directory, edit):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "tools.py").write_text(edit("def used(): return 9\ndef unused(): return 1"))
        monkeypatch.syspath_prepend(tmp_path / directory)
        monkeypatch.delitem(__import__("sys").modules, "tools", raising=False)
        namespace = {"__name__": "__main__"}
        exec(compile(edit(MODULE_SOURCE), f"{directory}.py", "exec"), namespace)
        return compute_revision(namespace["mine"])

    assert (
        compute_edited_revision("before", str)
        != compute_edited_revision("after", lambda text: text.replace(old, new))
    ) == expect_change


def test_accepts_annotation_of_undefined_name():
    namespace = {"__name__": "__main__"}
    header = "" if sys.version_info >= (3, 14) else "from __future__ import annotations\n"
    exec(header + "def mine(H: Tensor, y, v, gain: float = 1) -> Tensor: pass", namespace)
    ((_, default, _),) = Adapter("mine", namespace["mine"], False, None).job_keys
    assert type(default) is float


def test_partial_function_is_accepted():
    hv.decoder("mine")(functools.partial(lambda gain, H, y, v: gain * decode_zero_forcing(H, y, v), 1.0))
    assert len(set(hv.run(**SINGLE_POINT_JOB, decoder=["mine", "zf"]).bit_errors.values)) == 1


def test_unpicklable_decoder_error_suggests_mpirun():
    lock = threading.Lock()
    hv.decoder("mine")(lambda H, y, v: lock)
    with pytest.raises(ValueError, match="mpirun python study.py"):
        hv.run(**SINGLE_POINT_JOB, decoder="mine", ranks=2)


def test_scipy_solvers_accept_operator():
    hv.decoder("mine", operator=True)(lambda H, y, v: lsqr(H, y, atol=1e-9, btol=1e-9)[0])
    results = hv.run(**SINGLE_POINT_JOB | {"trials": 50}, decoder=["mine", "zf"], arithmetic="double")
    np.testing.assert_allclose(*results.mse, rtol=1e-6)


def test_operator_is_invalid_after_its_trial():
    operators = []
    hv.decoder("mine", operator=True)(lambda H, y, v: operators.append(H) or H.H @ y)
    hv.run(**SINGLE_POINT_JOB | {"trials": 1}, decoder="mine")
    with pytest.raises(RuntimeError, match="trial that is over"):
        operators[0] @ np.ones(4)


@pytest.mark.slow
def test_numpy_amp_matches_state_evolution_at_million_inputs():
    @hv.decoder("mine", operator=True)
    def amp(H, y, noise_variance):
        outputs, inputs = H.shape
        beta, x, residual = inputs / outputs, np.zeros(inputs), y
        for _ in range(6):
            x = np.tanh((x + beta * (H.H @ residual)) / (beta * np.mean(residual**2)))
            yield x
            residual = y - H @ x + np.mean(1 - x**2) / np.mean(residual**2) * residual

    keys = dict(matrix="gaussian", prior="bpsk", beta=1.2, snr_db=6, iterations=10)
    results = hv.run(**keys, inputs=2**20, decoder="mine", trials=1)
    expected = hv.theory(**keys, decoder="amp").theory_mse_trace
    # One trial's MSE has a relative standard deviation of a few times 1/√inputs, amplified by iteration.
    np.testing.assert_allclose(results.mse_trace[:6], expected[:6], rtol=0.03)
    assert (results.iterations_mean, results.unconverged) == (6, 0)
