"""The trials of one point, as arrays."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from . import _core
from .keywords import FilePath, make_job_source


@dataclass(frozen=True, repr=False)
class Trials:
    """Arrays of float64 in the real field, and of complex128 in the complex one."""

    H: NDArray[Any]  # (trials, outputs, inputs)
    x: NDArray[Any]  # (trials, inputs)
    y: NDArray[Any]  # (trials, outputs)
    noise_variance: float  # of each output, as assumed by the decoder

    def __repr__(self) -> str:
        return f"<Trials: H {self.H.shape} of {self.H.dtype}, noise_variance {self.noise_variance:.4g}>"


def draw(job: FilePath | None = None, /, **keys: Any) -> Trials:
    """Returns the same trials that `run` scores at one point, for training or analysis.

    >>> t = haarvest.draw(matrix="gaussian", size="16x8", prior="qam16", snr_db=15, trials=100)
    >>> t.H.shape, t.x.shape, t.y.shape
    ((100, 16, 8), (100, 8), (100, 16))
    """
    return Trials(*_core.draw_trials(make_job_source(job, keys)))
