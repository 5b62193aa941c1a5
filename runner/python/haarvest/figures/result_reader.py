"""Opens result files and their subgroups, which a single Dataset cannot hold."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from .options import UsageError

LATEST_FORMAT_VERSION = 2
# Without these, xarray would turn `seconds` into durations.
NO_TIME_DECODING: dict[str, Any] = {"decode_times": False, "decode_timedelta": False}


def is_open_for_writing(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False


def open_file(path: Path) -> xr.Dataset:
    """Opens the file lazily, since traces can make up most of a large file."""
    if not path.is_file():
        raise UsageError(f"result file {path} does not exist")
    try:
        return xr.open_dataset(path, **NO_TIME_DECODING)
    except (OSError, ValueError) as error:
        if is_open_for_writing(path):
            raise UsageError(f"{path} is open for writing: close it, or use `haarvest plot`") from error
        raise UsageError(f"{path} is damaged, or not a result file") from error


def check_format(points: xr.Dataset, name: str) -> None:
    if "format_version" not in points.attrs or "trials" not in points:
        raise UsageError(f"{name} is not a result file")
    if points.attrs["format_version"] > LATEST_FORMAT_VERSION:
        raise UsageError(
            f"{name} has the newer format version {points.attrs['format_version']}; "
            f"this haarvest reads up to {LATEST_FORMAT_VERSION}"
        )


def load_rewritten(source: str, seeds: list[int] | None = None) -> xr.Dataset:
    """Loads `source` in the current format, pooled over `seeds` if given. C++ computes all statistics."""
    from haarvest._core import rewrite_results

    with tempfile.TemporaryDirectory() as directory:
        copy = os.path.join(directory, "results.h5")
        try:
            rewrite_results(source, copy, seeds)
        except (ValueError, RuntimeError) as error:
            raise UsageError(str(error)) from error
        points = xr.load_dataset(copy, **NO_TIME_DECODING)
        groups = ["curves", "pooled"] if "seed" in points.dims else ["curves"]
        points.encoding = {name: xr.load_dataset(copy, group=name, **NO_TIME_DECODING) for name in groups}
    points.encoding["source"] = source
    return points


@contextmanager
def open_results(results: xr.Dataset | str | os.PathLike[str]) -> Iterator[xr.Dataset]:
    if not isinstance(results, xr.Dataset | str | os.PathLike):
        raise UsageError('`results` must be a Dataset or a path; select a variable as in y="ber"')
    if isinstance(results, xr.Dataset):
        check_format(results, "this Dataset")
        yield results
        return
    with open_file(Path(results)) as points:
        check_format(points, str(results))
        yield (
            points
            if points.attrs["format_version"] == LATEST_FORMAT_VERSION
            else load_rewritten(str(results))
        )


def find_source_file(points: xr.Dataset) -> str | None:
    """Returns the source file of `points`, or None if it was removed or replaced by another job's file."""
    source = points.encoding.get("source")
    if source is None or not os.path.isfile(source):
        return None
    with open_file(Path(source)) as current:
        return str(source) if current.attrs.get("created") == points.attrs.get("created") else None


def load_group(points: xr.Dataset, name: str) -> xr.Dataset:
    """Returns an empty Dataset if the group does not exist or the source file is unavailable."""
    group = points.encoding.get(name)
    if isinstance(group, xr.Dataset):
        return group
    source = find_source_file(points)
    try:
        return xr.load_dataset(source, group=name, **NO_TIME_DECODING) if source else xr.Dataset()
    except OSError:
        return xr.Dataset()
