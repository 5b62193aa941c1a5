"""Type stubs for runner/python/bindings. Arrays are float64 or complex128, in C order."""

from collections.abc import Callable
from typing import Any, TypedDict, TypeVar

from numpy.typing import NDArray

from .decoders import Adapter
from .keywords import JobSource

_Object = TypeVar("_Object")

class Group(TypedDict):
    variables: dict[str, tuple[list[str], NDArray[Any], dict[str, str]]]  # dimensions, values, attributes
    attributes: dict[str, int | float | str]
    groups: dict[str, Group]

class RunResult(TypedDict):
    status: int  # the exit status of the executable
    message: str
    stop_reason: str
    results: Group | None

class MatrixVectorProduct:
    def __call__(self, vector: NDArray[Any], adjoint: bool, /) -> NDArray[Any]: ...

class DecodeResult:
    """The arrays are one-dimensional; complex entries are interleaved (real, imaginary) pairs."""

    decoder: str
    def is_complex(self) -> bool: ...
    def estimate(self) -> NDArray[Any]: ...
    def converged(self) -> NDArray[Any]: ...
    def iterations(self) -> NDArray[Any]: ...
    def learned(self) -> dict[str, NDArray[Any]]: ...
    def needs_measurements(self) -> bool:
        """Whether `compute_soft_outputs` reads H and y. If not, their batch axis may be empty."""

    def compute_soft_outputs(
        self, H: NDArray[Any], y: NDArray[Any], noise_variance: float | None, /
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The variances and the log-likelihood ratios."""

version: str
mpirun_path: str  # path of the launcher of the MPI library that the module was built with

def get_launch_info() -> tuple[int, int | None]:
    """Returns this process's rank, and the process count if the launcher provides it."""

def call_with_stop_signals(action: Callable[[], _Object], /) -> _Object:
    """While `action` runs, USR1, TERM, INT and HUP are only recorded."""

def take_stop_reason() -> str:
    """Returns the recorded signal, such as "SIGTERM", and clears it. Empty if there is none."""

def broadcast(root_value: _Object, /) -> _Object: ...
def run_job(
    source: JobSource,
    output: str,
    time_limit: str | None,
    checkpoint: str | None,
    overwrite: bool,
    write: Callable[[bytes], None],
    use_progress_bar: bool,
    /,
) -> RunResult:
    """Collective: all ranks call it and receive the same result."""

def compute_theory(source: JobSource, /) -> Group: ...
def read_results(path: str, /) -> Group: ...
def rewrite_results(source: str, target: str, seeds: list[int] | None = None) -> None:
    """Converts a result file to the current format. With `seeds`, pools the trials of those seeds."""

def draw_trials(source: JobSource, /) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], float]: ...
def decode(
    H: NDArray[Any], y: NDArray[Any], noise_variance: float | None, keys: list[str], /
) -> DecodeResult: ...
def list_job_decoders(source: JobSource, /) -> list[str]: ...
def register_decoder(adapter: Adapter, revision: str, /) -> None:
    """Replaces any decoder of the same name. The caller must keep `adapter` alive."""

def has_decoder(name: str, /) -> bool: ...
def is_reserved_key(key: str, /) -> bool:
    """Whether `key` is a reserved job key, which a decoder cannot redefine."""
