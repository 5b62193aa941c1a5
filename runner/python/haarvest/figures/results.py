"""The plotted subset of a job's grid, with its fine-grid theory curves."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from .options import UsageError
from .result_reader import find_source_file, load_group, load_rewritten


def get_axis_names(points: xr.Dataset) -> list[str]:
    return [str(axis) for axis in points["trials"].dims]


def is_numeric(axis: xr.DataArray) -> bool:
    return axis.dtype.kind in "iuf"


def has_finite_values(data: xr.Dataset, name: str | None) -> bool:
    return name is not None and name in data and bool(np.isfinite(data[name]).any())


@dataclass
class Results:
    points: xr.Dataset
    curves: xr.Dataset  # theory on a fine grid along `refined_axis`
    refined_axis: str | None

    def select_indices(self, indices: Mapping[str, Any]) -> "Results":
        """Selects by index. Indexing `refined_axis` discards the fine-grid curves."""
        points = self.points.isel(indices, missing_dims="ignore")
        if self.refined_axis in indices:
            return Results(points, xr.Dataset(), None)
        return replace(self, points=points, curves=self.curves.isel(indices, missing_dims="ignore"))

    def get_theory(self, x: str) -> xr.Dataset:
        """Returns the fine-grid curves if `x` is `refined_axis`, otherwise the grid points."""
        return self.curves if x == self.refined_axis else self.points


def select_matching(
    group: xr.Dataset, points: xr.Dataset, unrestricted_axis: str | None = None
) -> xr.Dataset | None:
    """Selects the coordinates of `points` from `group`, keeping all of `unrestricted_axis`."""
    try:
        return group.sel({axis: points[axis].values for axis in group.dims if axis != unrestricted_axis})
    except KeyError:
        return None


def make_results(points: xr.Dataset, curves: xr.Dataset) -> Results:
    # An unfinished run may not have computed the fine-grid curves.
    refined_axis = curves.attrs.get("axis")
    if refined_axis not in get_axis_names(points):
        return Results(points, xr.Dataset(), None)
    if "fine" in curves.dims:
        curves = curves.swap_dims(fine=refined_axis)
    if "seed" in curves.dims and "seed" not in points.coords:
        curves = curves.isel(seed=0, drop=True)
    subset = select_matching(curves, points, unrestricted_axis=refined_axis)
    if subset is None:
        return Results(points, xr.Dataset(), None)
    is_in_range = (subset[refined_axis] >= points[refined_axis].min()) & (
        subset[refined_axis] <= points[refined_axis].max()
    )
    return Results(points, subset.isel({refined_axis: is_in_range.values}), refined_axis)


def check_axis(name: str, axes: Iterable[str], option: str) -> None:
    if name not in axes:
        raise UsageError(
            f"{option}: '{name}' is not an axis here; the choices are {', '.join(axes) or 'none'}"
        )


def find_value_index(text: str, axis: xr.DataArray) -> int | None:
    """Returns the index of the value of `axis` that the command-line string `text` denotes, or None."""
    for index, value in enumerate(axis.values):
        try:
            if value == (float(text) if axis.dtype.kind == "f" else type(value)(text)):
                return index
        except (ValueError, OverflowError):
            break
    for index, value in enumerate(axis.values):
        if str(value).lower() == text.lower().replace("-", "_"):
            return index
    return None


def apply_selections(points: xr.Dataset, selections: Mapping[str, list[str]]) -> xr.Dataset:
    for key, texts in selections.items():
        check_axis(key, get_axis_names(points), "--select")
        axis, indices = points[key], set()
        for text in texts:
            if (index := find_value_index(text, axis)) is None:
                values = ", ".join(map(str, axis.values[:20])) + (", ..." if axis.size > 20 else "")
                raise UsageError(f"--select: {key} has no value '{text}'; it has {values}")
            indices.add(index)
        points = points.isel({key: sorted(indices)})
    return points


def pool_seeds(points: xr.Dataset) -> xr.Dataset:
    """Pools the trials of all seeds of `points`, as `haarvest merge --pool` does."""
    pooled = load_group(points, "pooled").drop_dims(["quantile", "trial"], errors="ignore")
    subset = select_matching(pooled, points) if "trials" in pooled else None
    # The stored group pools all seeds of the file, but `points` may hold only a subset.
    if subset is None or not (subset["trials"] == points["trials"].sum("seed")).all():
        source = find_source_file(points)
        pooled = load_rewritten(source, points["seed"].values.tolist()) if source else xr.Dataset()
        subset = select_matching(pooled.drop_dims(["quantile", "trial", "worst"], errors="ignore"), points)
    if subset is None or "trials" not in subset:
        raise UsageError("pooling these seeds needs their result file; or keep them apart with series='seed'")
    return subset.assign_attrs(points.attrs)
