"""Assigns each grid axis a role in the figure: x, heat map axis, series or panel."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from .options import Options, UsageError, print_warning
from .results import Results, check_axis, has_finite_values, is_numeric

MAX_SERIES_COUNT = 8
MAX_PANEL_COUNT = 12
MAX_EXPLICIT_COUNT = 64
MIN_MAP_AXIS_LENGTH = 9

COMPONENT_KEYS = ("matrix", "prior", "channel", "decoder")

# Among axes of equal length, the earliest in this list becomes the x axis.
PREFERRED_X_AXES = ("ebn0_db", "snr_db", "beta", "ratio", "outputs", "inputs", "condition", "sparsity")


@dataclass
class Layout:
    x: str
    map_axis: str | None  # the vertical axis of a heat map
    series: list[str]
    panels: list[str]


def make_index_combinations(points: xr.Dataset, axes: list[str]) -> list[dict[str, int]]:
    index_tuples = itertools.product(*(range(points.sizes[axis]) for axis in axes))
    return [dict(zip(axes, indices, strict=True)) for indices in index_tuples]


@dataclass
class Curve:
    style_index: int  # selects the color, which must be the same in all panels
    indices: dict[str, int]
    label_indices: dict[str, int]  # the subset of `indices` that distinguishes it from other curves


def find_distinct_curves(points: xr.Dataset, axes: list[str]) -> list[Curve]:
    """Omits duplicate curves along a key that has no effect, such as `learn` for LASSO."""

    def is_constant_along(axis: str, indices: dict[str, int]) -> bool:
        if axis in COMPONENT_KEYS or len(axes) < 2 or points.sizes[axis] < 2:
            return False
        values = points[["mse", "theory_mse"]].isel(
            {other: indices[other] for other in axes if other != axis}
        )
        first = values.isel({axis: 0}, drop=True)
        return all(first.equals(values.isel({axis: i}, drop=True)) for i in range(1, points.sizes[axis]))

    curves = []
    for style_index, indices in enumerate(make_index_combinations(points, axes)):
        constant_axes = [axis for axis in axes if is_constant_along(axis, indices)]
        if not any(indices[axis] for axis in constant_axes):
            curves.append(
                Curve(style_index, indices, {a: i for a, i in indices.items() if a not in constant_axes})
            )
    return curves


def count_combinations(points: xr.Dataset, axes: list[str]) -> int:
    return math.prod(points.sizes[axis] for axis in axes)


def has_varying_trace(points: xr.Dataset) -> bool:
    """Whether any MSE trace varies with the iteration."""
    return points.sizes.get("iteration", 0) > 1 and any(
        has_finite_values(points, name) and bool((abs(points[name].diff("iteration")) > 0).any())
        for name in ("mse_trace", "theory_mse_trace")
    )


def choose_x_axis(points: xr.Dataset, free_axes: list[str], numeric_axes: list[str], has_traces: bool) -> str:
    if numeric_axes and points.sizes[numeric_axes[0]] > 2:
        return numeric_axes[0]
    if "size" in free_axes and points.sizes["size"] > 2:
        return "size"
    if has_traces and has_varying_trace(points):
        return "iteration"
    # "" means that there is no axis: the single point is then plotted against its decoder.
    return [*numeric_axes, *free_axes, ""][0]


def choose_layout(points: xr.Dataset, axes: list[str], options: Options, has_traces: bool) -> Layout:
    """`has_traces` is whether all plotted quantities have per-iteration traces."""
    explicit_axes: dict[str, Sequence[str | None]] = {
        "--x": [options.x],
        "--map": [options.map],
        "--series": options.series,
        "--panels": options.panels,
    }
    assigned_axes: list[str] = []
    for option, names in explicit_axes.items():
        for name in filter(None, names):
            check_axis(name, [*axes, "iteration"] if option == "--x" and has_traces else axes, option)
            if name in assigned_axes:
                raise UsageError(f"{option}: {name} is already assigned to another option")
            assigned_axes.append(name)

    free_axes = [axis for axis in axes if axis not in assigned_axes]
    numeric_axes = sorted(
        (axis for axis in free_axes if is_numeric(points[axis])),
        key=lambda axis: (-points.sizes[axis], (*PREFERRED_X_AXES, axis).index(axis)),
    )
    map_axis = options.map
    long_axes = [axis for axis in numeric_axes if points.sizes[axis] >= MIN_MAP_AXIS_LENGTH]
    if len(long_axes) > 1 and not (map_axis or options.lines or options.x or options.series):
        threshold_axis = points.attrs.get("thresholds")
        map_axis = threshold_axis if threshold_axis in long_axes else long_axes[1]
    free_axes, numeric_axes = (
        [axis for axis in group if axis != map_axis] for group in (free_axes, numeric_axes)
    )
    x = options.x or choose_x_axis(points, free_axes, numeric_axes, has_traces and not map_axis)
    if map_axis and (options.series or x in ("", "iteration")):
        raise UsageError("--map needs a second axis of the job, and takes no --series")

    layout = Layout(x, map_axis, list(options.series), list(options.panels))
    # Priority for sharing a panel: `decoder` first, `prior` last.
    for axis in sorted(
        free_axes, key=lambda a: (a != "decoder", a == "prior", a in numeric_axes, points.sizes[a])
    ):
        if axis != x:
            fits_in_series = not layout.series or count_combinations(points, [*layout.series, axis]) <= 4
            (layout.series if fits_in_series and not (map_axis or options.series) else layout.panels).append(
                axis
            )
    return layout


def subsample_axes(results: Results, layout: Layout, options: Options) -> Results:
    """Keeps evenly spaced values of numeric axes that would give too many curves or panels to read."""
    points = results.points
    explicit_axes = [*options.series, *options.panels, *options.select]
    for axes, max_count, role in (
        (layout.series, MAX_SERIES_COUNT, "curves"),
        (layout.panels, MAX_PANEL_COUNT, "panels"),
    ):
        sizes = {axis: points.sizes[axis] for axis in axes}
        reducible_axes = [axis for axis in axes if is_numeric(points[axis]) and axis not in explicit_axes]
        while math.prod(sizes.values()) > max_count and any(sizes[axis] > 2 for axis in reducible_axes):
            sizes[max(reducible_axes, key=sizes.__getitem__)] -= 1
        if math.prod(sizes.values()) > MAX_EXPLICIT_COUNT:
            raise UsageError(f"{', '.join(axes)} would give over {MAX_EXPLICIT_COUNT} {role}; use --select")
        for axis, size in sizes.items():
            if size < points.sizes[axis]:
                print_warning(
                    f"drawing {size} of the {points.sizes[axis]} values of {axis}; --select chooses others"
                )
                results = results.select_indices(
                    {axis: np.linspace(0, points.sizes[axis] - 1, size).round().astype(int)}
                )
    return results
