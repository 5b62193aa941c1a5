"""Registration, invocation and serialization of Python decoders."""

from __future__ import annotations

import contextlib
import inspect
import pickle
import re
import sys
import threading
import traceback
import uuid
from collections.abc import Callable, Iterable, Iterator
from types import TracebackType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core
from .keywords import JobSource, to_numeric_array
from .revisions import DigestError, compute_revision

Function = TypeVar("Function", bound=Callable[..., Any])
Value = int | float | str

RUN_OPTIONS = {"H", "output", "ranks", "overwrite", "time_limit", "checkpoint", "priors"}
GENERATOR_REVISION = 2  # of the rule that ends a generator's trial

_adapters: dict[str, Adapter] = {}
_run_lock = threading.Lock()


def decoder(
    name: str, *, operator: bool = False, revision: str | None = None
) -> Callable[[Function], Function]:
    """Registers a function as a decoder that jobs can select. Registering `name` again replaces it.

    The function receives a batch of trials: H (trials, outputs, inputs), y (trials, outputs) and the noise
    variance. It returns the estimates of x (trials, inputs). A trial with NaN counts as diverged. Additional
    parameters become job keys. A parameter without a default that is named after a model key, such as
    `sparsity`, receives the job's value.

    Args:
        name: the value of the job key `decoder`.
        operator: the function receives one trial: H as a SciPy LinearOperator, and y (outputs,). It returns
            an estimate (inputs,), or yields one for each iteration.
        revision: stored trials of another revision are never resumed. By default it is a digest of the
            function and of the functions and data that it uses. If those cannot be read, each run has a
            new revision.

    >>> @haarvest.decoder("matched")
    ... def matched(H, y, noise_variance, gain=1.0):
    ...     return gain * (y[:, None, :] @ H.conj())[:, 0]
    >>> job = dict(matrix="gaussian", size="16x4", prior="qpsk", snr_db=10)
    >>> haarvest.run(**job, decoder=["matched", "zf"], gain=[0.2, 0.3]).mse.dims
    ('decoder', 'gain')
    """
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][\w.+-]*", name):
        raise ValueError(f'a decoder needs a name, as in @haarvest.decoder("mine"), not {name!r}')
    if revision is not None and not re.fullmatch(r"[\w.+-]+", str(revision)):
        raise ValueError(f'`revision` must match [\\w.+-]+, such as "3"; got {revision!r}')

    def register_function(function: Function) -> Function:
        with hold_run_lock():
            if name not in _adapters and _core.has_decoder(name):
                raise ValueError(f'"{name}" is a built-in decoder: choose another `name`')
            register_adapter(Adapter(name, function, operator, revision), "unused")
        return function

    return register_function


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Accepts annotations whose names are imported only under TYPE_CHECKING."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(function)


class Adapter:
    """Calls a user's decoder function from the C++ runner, and validates its return value."""

    def __init__(
        self, name: str, function: Callable[..., Any], uses_operator: bool, revision: str | None
    ) -> None:
        self.name = name
        self.function = function
        self.uses_operator = uses_operator
        self.revision = revision
        self.is_generator = inspect.isgeneratorfunction(inspect.unwrap(function))
        if self.is_generator and not uses_operator:
            raise ValueError(f'"{name}" yields its estimates, which needs operator=True')
        self.job_keys: list[tuple[str, Value, bool]] = []  # (name, value of the key's type, has_default)
        self.boolean_keys: list[str] = []  # names of the boolean keys
        self.parameter_names: list[str] = []  # all keys passed to the function
        self.failed_trials = ""
        self.failure: tuple[BaseException, str] | None = None  # with the formatted traceback
        self.undigested_state = ""  # describes the state that the last revision could not cover

        signature = get_signature(function)
        try:
            bound_arguments = signature.bind_partial("H", "y", "noise_variance").arguments
        except TypeError:
            raise ValueError(f'the decoder "{name}" must take H, y and noise_variance') from None
        for parameter in signature.parameters.values():
            accepts_keyword = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if accepts_keyword and parameter.name not in bound_arguments:
                self.add_key(parameter)

    def add_key(self, parameter: inspect.Parameter) -> None:
        key, default = parameter.name, parameter.default
        default = default.item() if isinstance(default, np.generic) else default
        has_default = default is not parameter.empty
        if has_default and not isinstance(default, int | float | str):
            return  # other defaults, such as None or an array, do not become job keys
        if key in RUN_OPTIONS:
            raise ValueError(f'`{key}` is an option of run: rename that parameter of "{self.name}"')
        self.parameter_names.append(key)
        if _core.is_reserved_key(key):
            if has_default:
                raise ValueError(
                    f'`{key}` is a job key already. For "{self.name}" to get the job\'s value, remove the '
                    "default; otherwise rename the parameter"
                )
            return
        annotation = getattr(parameter.annotation, "__name__", parameter.annotation)
        value = default if has_default else {"int": 0, "str": "", "bool": False}.get(annotation, 0.0)
        if isinstance(value, bool):
            self.boolean_keys.append(key)
            value = str(value).lower()
        self.job_keys.append((key, float(value) if annotation == "float" else value, has_default))

    def call_function(self, H: Any, y: NDArray[Any], noise_variance: float, point: dict[str, Value]) -> Any:
        present_keys = [key for key in self.parameter_names if key in point]
        keys = {key: point[key] == "true" if key in self.boolean_keys else point[key] for key in present_keys}
        return self.function(H, y, noise_variance, **keys)

    def validate_estimate(self, result: Any, shape: tuple[int, ...], reference: NDArray[Any]) -> NDArray[Any]:
        """Checks `result` against `shape`, ignoring axes of length 1. Casts to the dtype of `reference`."""
        if result is None:
            raise ValueError(f'"{self.name}" returned None; expected an array of shape {shape}')
        estimate = to_numeric_array(result, f'the estimate of "{self.name}"')
        if estimate.squeeze().shape != tuple(length for length in shape if length != 1):
            axis_names = "(inputs,)" if self.uses_operator else "(trials, inputs)"
            raise ValueError(f'"{self.name}" returned the shape {estimate.shape}, not {axis_names} = {shape}')
        if np.iscomplexobj(estimate) and not np.iscomplexobj(reference):
            raise ValueError(
                f'"{self.name}" returned complex numbers in the real field: take their real part'
            )
        return np.ascontiguousarray(estimate, reference.dtype)

    def decode_batch(
        self,
        H: NDArray[Any],
        y: NDArray[Any],
        noise_variance: float,
        point: dict[str, Value],
        first_trial: int,
    ) -> NDArray[Any]:
        def raises_exception(start: int, stop: int) -> bool:
            try:
                self.call_function(H[start:stop], y[start:stop], noise_variance, point)
            except Exception:
                return True
            return False

        start, stop = 0, len(y)
        try:
            try:
                result = self.call_function(H, y, noise_variance, point)
            except Exception:
                # Bisect the batch to find the failing trial, if a single trial causes the exception.
                while (middle := (start + stop) // 2) > start:
                    if raises_exception(start, middle):
                        stop = middle
                    elif raises_exception(middle, stop):
                        start = middle
                    else:
                        break
                raise
            return self.validate_estimate(result, (len(y), H.shape[2]), y)
        finally:
            is_single_trial = stop - start == 1
            self.failed_trials = f"trial {first_trial + start}" + (
                "" if is_single_trial else f" to {first_trial + stop - 1}"
            )

    def decode_with_operator(
        self,
        product: _core.MatrixVectorProduct,
        inputs: int,
        y: NDArray[Any],
        noise_variance: float,
        point: dict[str, Value],
    ) -> Iterator[NDArray[Any]]:
        result = self.call_function(make_linear_operator(product, inputs, y), y, noise_variance, point)
        estimate = None
        for iterate in result if self.is_generator else [result]:
            estimate = self.validate_estimate(iterate, (inputs,), y)
            yield estimate
        if estimate is None:
            raise ValueError(f'"{self.name}" yielded no estimate')

    def format_error(self, error: BaseException, error_traceback: TracebackType | None) -> tuple[str, str]:
        """Returns the failing trials (empty unless the decoder is batched) and the error message."""
        text = "\n" + "".join(traceback.format_exception(error.with_traceback(error_traceback))).rstrip()
        self.failure = self.failure or (error, text)
        return self.failed_trials, f"{type(error).__name__}: {error}{text}"


def make_linear_operator(product: _core.MatrixVectorProduct, inputs: int, y: NDArray[Any]) -> Any:
    from scipy.sparse.linalg import LinearOperator

    def multiply(vector: NDArray[Any], adjoint: bool = False) -> Any:
        if np.iscomplexobj(vector) and not np.iscomplexobj(y):
            return multiply(vector.real, adjoint) + 1j * multiply(vector.imag, adjoint)
        return product(np.ascontiguousarray(vector, y.dtype), adjoint)

    return LinearOperator((len(y), inputs), multiply, lambda vector: multiply(vector, True), dtype=y.dtype)


def register_adapter(adapter: Adapter, revision: str) -> None:
    _core.register_decoder(adapter, revision)
    _adapters[adapter.name] = adapter


def is_python_decoder(name: object) -> bool:
    return isinstance(name, str) and name in _adapters


def get_revision(adapter: Adapter) -> str:
    revision, adapter.undigested_state = adapter.revision, ""
    if revision is None:
        try:
            revision = compute_revision(adapter.function, adapter.uses_operator)
        except DigestError as error:
            revision, adapter.undigested_state = uuid.uuid4().hex[:16], str(error)  # matches no stored trial
    return f"python-{revision}:{GENERATOR_REVISION}" if adapter.is_generator else f"python-{revision}"


def describe_undigested_decoders(source: JobSource) -> str:
    """Returns a line for each decoder of the job whose revision is valid for one run only."""
    adapters = [adapter for adapter in _adapters.values() if adapter.undigested_state]
    names = _core.list_job_decoders(source) if adapters else []
    return "".join(
        f'The decoder "{adapter.name}" uses {adapter.undigested_state}, whose state cannot be read. So each '
        "run has a new revision, and cannot be resumed. Pass `revision` to haarvest.decoder to allow that.\n"
        for adapter in adapters
        if adapter.name in names
    )


@contextlib.contextmanager
def hold_run_lock() -> Iterator[None]:
    if not _run_lock.acquire(blocking=False):
        raise RuntimeError("another run is in progress in this process: wait for it to finish")
    try:
        yield
    finally:
        _run_lock.release()


@contextlib.contextmanager
def activate_decoders() -> Iterator[None]:
    """Context of one run. Revisions are computed on entry, since a decoder's data can change between runs."""
    with hold_run_lock():
        for adapter in list(_adapters.values()):
            adapter.failure = None
            register_adapter(adapter, get_revision(adapter))
        yield


def get_failures() -> list[tuple[BaseException, str]]:
    """Returns the exceptions that decoders raised in this process's last run, with formatted tracebacks."""
    return [adapter.failure for adapter in _adapters.values() if adapter.failure]


def serialize_decoders(names: Iterable[str]) -> dict[str, bytes]:
    """Pickles the Python decoders among `names`, with their dependencies, for other processes."""
    serialized = {}
    for name in _adapters.keys() & names:
        import cloudpickle

        try:
            serialized[name] = cloudpickle.dumps((_adapters[name], get_revision(_adapters[name])))
        except Exception as error:
            raise ValueError(
                f'`ranks` cannot send the decoder "{name}" to other processes: {error}. Define it in a '
                "module that you import, or save the script to a file and run `mpirun python study.py`"
            ) from error
    return serialized


def deserialize_decoders(serialized: dict[str, bytes]) -> None:
    # Unpickling may import a module that redefines the decoders, so load all before registering any.
    for adapter, revision in [pickle.loads(data) for data in serialized.values()]:
        register_adapter(adapter, revision)
