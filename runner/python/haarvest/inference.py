"""`haarvest.decode`."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from .decoders import is_python_decoder
from .keywords import format_toml, to_numeric_array

Measurements = tuple[NDArray[Any], NDArray[Any], float | None]  # H, y and the noise variance


class Decoded:
    """The result of `decode`, in the units of H and y. For a single problem, `problems` is omitted.

    Attributes:
        estimate: (problems, inputs). NaN where the decoder diverged.
        converged: (problems,) whether the decoder converged.
        iterations: (problems,)
        learned: learned or selected parameters, such as "noise_variance". Each is (problems,).
        decoder: the name of the decoder.
    """

    def __init__(
        self, result: _core.DecodeResult, measurements: Measurements, batch_shape: tuple[int, ...]
    ) -> None:
        # Soft outputs are computed lazily, so copy H and y: the caller may modify them before then.
        matrices, outputs, noise_variance = measurements
        retained = slice(None if result.needs_measurements() else 0)
        self._source = result, (matrices[retained].copy(), outputs[retained].copy(), noise_variance)
        self.decoder = result.decoder
        entries = result.estimate().view(complex) if result.is_complex() else result.estimate()
        self.estimate: NDArray[Any] = entries.reshape(*batch_shape, -1)
        self.converged: Any = result.converged().view(bool).reshape(batch_shape)[()]
        self.iterations: Any = result.iterations().reshape(batch_shape)[()]
        self.learned: dict[str, Any] = {k: v.reshape(batch_shape)[()] for k, v in result.learned().items()}

    @property
    def variance(self) -> NDArray[Any]:
        """(problems, inputs): the expected squared error of `estimate`; NaN if unavailable."""
        return self._soft_outputs[0].reshape(self.estimate.shape)

    @property
    def llr(self) -> NDArray[Any] | None:
        """(problems, inputs, bits): ln P(0)/P(1) for each bit. None if the prior has no bits.

        For "zf" and "lmmse" it is computed from the linear estimate. For other decoders it is computed from
        the posterior given H and y, so its sign can disagree with the bit of `estimate`.
        """
        llr = self._soft_outputs[1]
        return llr.reshape(*self.estimate.shape, -1) if llr.size else None

    @cached_property
    def _soft_outputs(self) -> tuple[NDArray[Any], NDArray[Any]]:
        result, measurements = self._source
        outputs = result.compute_soft_outputs(*measurements)
        del self._source
        return outputs

    def __getstate__(self) -> dict[str, Any]:
        """Pickles the computed soft outputs, since the C++ object that computes them is not picklable."""
        return {"_soft_outputs": self._soft_outputs} | vars(self)

    def __repr__(self) -> str:
        summary = f"{np.sum(self.converged)} of {np.size(self.converged)} converged"
        return f"<Decoded by {self.decoder}: estimate {self.estimate.shape}, {summary}>"


def decode(H: ArrayLike, y: ArrayLike, noise_variance: float | None = None, **keys: Any) -> Decoded:
    """Estimates x from y = Hx + noise, in the units of H and y. Unspecified parameters are learned.

    Args:
        H: (outputs, inputs) for all problems, or (problems, outputs, inputs). `problems` can be several
            axes, and H is broadcast along those where its length is 1.
        y: (outputs,) or (problems, outputs).
        noise_variance: of each output, the same in all problems.
        keys: job keys of the prior, the channel and the decoder, each with one value. A named prior has
            unit power. Without `prior`, a mixture of Gaussians is learned. Without `decoder`, one is chosen.

    >>> t = haarvest.draw(matrix="gaussian", size="16x8", prior="qam16", snr_db=15, trials=100)
    >>> found = haarvest.decode(t.H, t.y, noise_variance=t.noise_variance, prior="qam16")
    >>> found.estimate.shape, found.llr.shape
    ((100, 8), (100, 8, 4))
    """
    matrices, outputs = to_numeric_array(H, "`H`"), to_numeric_array(y, "`y`")
    batch_shape = outputs.shape[:-1]
    if matrices.ndim < 2 or matrices.size == 0:
        raise ValueError(
            f"`H` must be (outputs, inputs) or (problems, outputs, inputs), not {matrices.shape}"
        )
    *matrix_batch_shape, row_count, column_count = matrices.shape
    is_broadcastable = len(matrix_batch_shape) == len(batch_shape) and all(
        a in (1, b) for a, b in zip(matrix_batch_shape, batch_shape, strict=True)
    )
    if (
        outputs.size == 0
        or outputs.shape[-1:] != (row_count,)
        or not (is_broadcastable or matrix_batch_shape in ([], [1]))
    ):
        expected_shape = (
            (*matrix_batch_shape, row_count)
            if matrix_batch_shape
            else f"({row_count},) or (problems, {row_count})"
        )
        raise ValueError(
            f"`y` has the shape {outputs.shape}, but `H` of {matrices.shape} needs {expected_shape}"
        )
    if matrices.size > row_count * column_count:
        matrices = np.ascontiguousarray(np.broadcast_to(matrices, (*batch_shape, row_count, column_count)))
    if is_python_decoder(keys.get("decoder")):
        raise ValueError(
            f"decode takes a built-in `decoder`: call the Python function of {keys['decoder']!r} directly"
        )
    if noise_variance is not None:
        variance_array = to_numeric_array(noise_variance, "`noise_variance`")
        if variance_array.size != 1 or np.iscomplexobj(variance_array):
            raise ValueError(
                f"`noise_variance` must be one real number, not {variance_array.dtype} of shape "
                f"{variance_array.shape}. If it differs between problems or outputs, "
                "divide H and y by its square root, and pass 1"
            )
        noise_variance = variance_array.item()

    common_dtype = np.result_type(matrices, outputs)
    measurements = (
        matrices.astype(common_dtype, copy=False).reshape(-1, row_count, column_count),
        outputs.astype(common_dtype, copy=False).reshape(-1, row_count),
        noise_variance,
    )
    result = _core.decode(*measurements, [f"{key}={format_toml(value, key)}" for key, value in keys.items()])
    return Decoded(result, measurements, batch_shape)
