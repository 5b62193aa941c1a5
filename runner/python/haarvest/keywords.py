"""Converts keyword arguments to command-line overrides, so that one parser validates both."""

import contextlib
import json
import math
import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core

FilePath = str | os.PathLike[str]

FILE_KEYS = ("matrix_file", "singular_values")


@dataclass
class JobSource:
    """The inputs that define a job: a job file, overrides and in-memory arrays."""

    file: str
    overrides: list[str]
    arrays: dict[str, NDArray[Any]]  # keyed by the placeholder file names in `overrides`


def make_job_source(job: FilePath | None, keys: Mapping[str, Any], resumed_file: str = "") -> JobSource:
    """An axis that `resumed_file` stores with its rounding errors keeps them, so that its points match."""
    source = JobSource("" if job is None else os.fspath(job), [], {})
    if "H" in keys and "matrix_file" in keys:
        raise ValueError("`H` and `matrix_file` are mutually exclusive: pass only one")
    for key, value in keys.items():
        if key == "H" or (key in FILE_KEYS and not is_path_value(value)):
            source.arrays[f"<{key}>"] = to_numeric_array(value, f"`{key}`")
            key, value = "matrix_file" if key == "H" else key, f"<{key}>"
        elif (rounded := round_progression(value)) is not None:
            value = value if is_stored_axis(resumed_file, key, value, rounded) else rounded
        source.overrides.append(f"{key}={format_toml(value, key)}")
    return source


def round_progression(value: Any) -> list[float] | None:
    """Returns the decimals that np.arange or np.linspace approximates in `value`, if they differ from it."""
    if isinstance(value, list | tuple) and all(isinstance(item, float | np.floating) for item in value):
        value = np.array(value)
    elif hasattr(value, "__array__"):
        value = convert_to_array(value)
    if not isinstance(value, np.ndarray) or value.dtype.kind != "f" or value.ndim != 1 or value.size < 2:
        return None
    if not np.isfinite(value).all() or value[0] == value[1]:
        return None
    limits, magnitude, step = np.finfo(value.dtype), float(abs(value).max()), value[1] - value[0]
    max_error = value.size * float(limits.eps) * magnitude
    decimals = 2 * limits.precision // 3 - 1 - math.floor(math.log10(magnitude))
    rounded = [round(float(item), decimals) + 0.0 for item in value]  # never -0
    # An error of cancellation is a multiple of the operands' spacing, unlike an end point such as 1e-20.
    is_cancellation = value % (np.spacing(abs(step)) / 2) == 0
    is_rounding_error = (abs(value - rounded) <= max_error) & (is_cancellation | (np.array(rounded) != 0))
    is_progression = (abs(np.diff(value) - step) <= max_error).all()
    is_changed = rounded != [float(str(item)) for item in value]
    return rounded if is_progression and is_rounding_error.all() and is_changed else None


def is_stored_axis(path: str, key: str, values: Any, rounded: list[float]) -> bool:
    """Whether the result file at `path` has a value of `key` that is in `values`, but not in `rounded`."""
    with contextlib.suppress(KeyError, ValueError, RuntimeError):  # the run reports an unreadable file
        if os.path.isfile(path):
            unrounded = {float(str(item)) for item in convert_to_array(values)} - set(rounded)
            return not unrounded.isdisjoint(_core.read_results(path)["variables"][key][1])
    return False


def convert_to_array(value: Any) -> NDArray[Any]:
    """Like np.asarray, but also accepts SciPy's sparse arrays and any tensor of PyTorch."""
    if isinstance(value, list | tuple) and any(is_tensor(item) for item in value):
        return np.asarray([convert_to_array(item) for item in value])
    if is_tensor(value):
        tensor = value.detach().cpu().to_dense()
        # NumPy has no bfloat16 or float8. `force` resolves conjugate and negative views.
        is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
        value = (tensor.float() if is_narrow else tensor).numpy(force=True)
    return np.asarray(value.toarray() if hasattr(value, "toarray") else value)


def is_tensor(value: object) -> bool:
    return hasattr(value, "resolve_conj")


def is_path_value(value: object) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return value is None or all(isinstance(item, str | os.PathLike) for item in items)


def to_numeric_array(value: Any, name: str) -> NDArray[Any]:
    """Converts a dense or sparse numeric array to float64 or complex128, in C order."""
    try:
        array = convert_to_array(value)
    except ValueError as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{name} must be an array of numbers, but has dtype {array.dtype.name}")
    if isinstance(value, np.ma.MaskedArray) and np.any(value.mask):
        raise ValueError(f"{name} has masked entries: replace them with `filled()`")
    return np.asarray(array, complex if array.dtype.kind == "c" else float, order="C")


def format_toml(value: Any, key: str) -> str:
    if value is None:
        return "none"
    if isinstance(value, str | os.PathLike):
        return json.dumps(os.fspath(value), ensure_ascii=False)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | float | np.integer | np.floating):
        return str(value)
    if isinstance(value, numbers.Real):
        return str(float(value))
    if isinstance(value, numbers.Complex) and key == "priors":
        return f"[{value.real}, {value.imag}]"
    if isinstance(value, Mapping):
        return (
            "{"
            + ", ".join(f"{format_toml(name, key)} = {format_toml(v, key)}" for name, v in value.items())
            + "}"
        )
    if isinstance(value, range) and value[10_000:]:
        return f'"{value.start}:{value.step}:{value[-1]}"'
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        value = convert_to_array(value)
        if value.ndim == 0:
            return format_toml(value[()], key)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return "[" + ", ".join(format_toml(item, key) for item in value) + "]"
    raise ValueError(f"`{key}` takes real numbers, strings, and lists of them, but not {value!r}")
