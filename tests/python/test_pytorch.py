"""PyTorch beside the package, and the FFTW symbols of the MKL that it loads."""

import subprocess

import numpy as np
import pytest

import haarvest as hv
from haarvest import _core
from haarvest.revisions import compute_revision

JOB = dict(matrix="gaussian", size="8x4", prior="qpsk", snr_db=8, trials=200)
FFT_SCRIPT = """
    import haarvest
    job = dict(matrix="dct", prior="bpsk", inputs=600, beta=1.1, snr_db=30, trials=2)
    print(*(haarvest.run(**job, arithmetic=name).bit_errors.item() for name in ("single", "double")))
"""


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_module_imports_no_fftw_symbol():
    symbols = subprocess.check_output(["nm", "--dynamic", _core.__file__], text=True)
    assert "PyInit__core" in symbols
    assert "fftw" not in symbols


def test_global_fftw_symbols_are_not_used(run_script, compiler):
    # FFTW itself calls plan_many_dft and export_wisdom, through the dynamic linker.
    names = ["plan_dft_1d", "plan_dft_r2c_1d", "plan_many_dft", "export_wisdom", "export_wisdom_to_string"]
    source = "".join(
        f'extern "C" void {prefix}_{name}() {{ __builtin_trap(); }}'
        for prefix in ("fftw", "fftwf")
        for name in names
    )
    command = [compiler, "-shared", "-fPIC", "-nostdlib", "-xc++", "-", "-o", "mock_mkl.so"]
    subprocess.run(command, input=source, text=True, check=True)
    code = '    import ctypes; ctypes.CDLL("./mock_mkl.so", ctypes.RTLD_GLOBAL)'
    assert run_script(code + FFT_SCRIPT)[0] == "0 0\n"


def test_fft_runs_after_import_of_torch(torch, run_script):
    assert run_script("    import torch" + FFT_SCRIPT)[0] == "0 0\n"


def make_network(torch, kind, seed):
    torch.manual_seed(seed)
    layer = torch.nn.Linear(4, 4)
    wrappers = {
        "plain": lambda layer: layer,
        "weight_norm": torch.nn.utils.parametrizations.weight_norm,
        "spectral_norm": torch.nn.utils.parametrizations.spectral_norm,
        "script": torch.jit.script,
        "trace": lambda layer: torch.jit.trace(layer, torch.ones(4)),
        "freeze": lambda layer: torch.jit.freeze(torch.jit.script(layer.eval())),
    }
    return wrappers[kind](layer).eval()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("kind", ["plain", "weight_norm", "spectral_norm", "script", "trace", "freeze"])
def test_network_resumes_only_with_same_weights(torch, kind):
    def run_network(network, trials):
        hv.decoder("mine")(lambda H, y, v: network(torch.tensor(y[:, :4]).float()))
        return hv.run(**JOB | {"prior": "bpsk", "trials": trials}, decoder="mine", output="job.h5")

    network = make_network(torch, kind, seed=1)
    run_network(network, 100)
    assert run_network(network, 200).trials == 200
    with pytest.raises(ValueError, match='decoder "mine" has changed'):
        run_network(make_network(torch, kind, seed=2), 200)
    if kind != "freeze":
        revision = compute_revision(lambda: network)
        next(network.parameters()).data += 1
        assert compute_revision(lambda: network) != revision


@pytest.mark.parametrize("ranks", [1, 2])
def test_estimate_may_be_conjugate_view_with_gradient(torch, ranks):
    gain = torch.ones(1, requires_grad=True)

    @hv.decoder("mine")
    def decode_conjugate(H, y, noise_variance):
        inverse = torch.linalg.pinv(torch.from_numpy(H.conj()))
        return (gain * inverse @ torch.from_numpy(y.conj())[..., None]).conj()

    with torch.no_grad():
        results = hv.run(**JOB, decoder=["mine", "zf"], ranks=ranks)
    assert results.bit_errors[0] == results.bit_errors[1] > 0


def test_generator_keeps_no_grad_across_yield(torch):
    @hv.decoder("mine", operator=True)
    def decode_without_gradients(H, y, noise_variance):
        assert torch.is_grad_enabled()
        with torch.no_grad():
            for _ in range(5):
                yield torch.zeros(4)
                assert not torch.is_grad_enabled()

    assert hv.run(**JOB, decoder="mine", iterations=3).iterations_mean == 3
    assert torch.is_grad_enabled()


def test_tensors_replace_arrays(torch):
    weight = torch.nn.Linear(4, 8).weight
    weight.data = weight.data.bfloat16().float()
    keys = dict(prior="bpsk", decoder="lmmse", trials=30)
    expected = hv.run(H=weight.detach().numpy(), snr_db=[3.0, 5.0], **keys).mse
    snr_db = torch.tensor([3.0, 5.0], requires_grad=True)
    for H in [weight, weight.bfloat16(), weight.to_sparse(), [weight], (-1j * weight).conj().imag]:
        np.testing.assert_array_equal(hv.run(H=H, snr_db=snr_db, **keys).mse, expected)
    result = hv.decode(weight, weight @ torch.ones(4), torch.tensor(1e-4), prior="bpsk", decoder="zf")
    np.testing.assert_allclose(result.estimate, 1, atol=1e-3)
