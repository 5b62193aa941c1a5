"""Builds the plot specification from results and options: points, quantities and the role of each axis."""

import math
from dataclasses import dataclass, replace

import xarray as xr

from .labels import Labeler, get_axis_label, selects_adaptive_variant
from .layout import Layout, choose_layout, subsample_axes
from .options import Options, UsageError, print_warning
from .quantities import Quantity, find_quantity, get_default_quantity, has_values
from .result_reader import load_group
from .results import Results, apply_selections, get_axis_names, make_results, pool_seeds

TRACED_VARIABLES = ("mse", "ber", "theory_mse", "theory_ber")


@dataclass
class PlotSpec:
    results: Results
    layout: Layout
    quantities: list[Quantity]
    labeler: Labeler


def substitute_traces(points: xr.Dataset) -> xr.Dataset:
    """Replaces final values by traces, truncated 30% after the last trace is within 1% of its limit."""
    last_iteration = 3
    for name in TRACED_VARIABLES:
        # Where the theory has no trace, use its final value at every iteration.
        trace = points[f"{name}_trace"].fillna(points[name])
        points = points.assign({name: trace})
        is_changing = abs(trace - trace.isel(iteration=-1)) > 0.01 * trace
        last_iteration = max(last_iteration, int((is_changing * trace["iteration"]).max()))
    return points.isel(iteration=slice(math.ceil(1.3 * last_iteration)))


def add_decoder_axis(points: xr.Dataset) -> xr.Dataset:
    """Adds a `decoder` axis of length 1, so that a single point has an x coordinate."""
    if "decoder" not in points.coords:
        points = points.assign_coords(decoder=points.attrs["decoder"])
    return points.expand_dims("decoder")


def select_points(points: xr.Dataset, options: Options, explicit_axes: list[str | None]) -> Results:
    """Applies --select, pools seeds and drops axes of length 1, except for `explicit_axes`."""
    curves = load_group(points, "curves")
    # netCDF4 cannot read a string variable with a stride, so load those before indexing.
    points = points.assign({name: data.compute() for name, data in points.items() if data.dtype.kind in "OU"})
    points = apply_selections(
        points.drop_dims(["worst", "quantile", "trial"], errors="ignore"), options.select
    )
    if unfinished_count := int((points["status"] == "unfinished").sum()):
        print_warning(f"{unfinished_count} of {points['status'].size} points are unfinished")
    if points.sizes.get("seed", 1) > 1 and "seed" not in explicit_axes:
        points = pool_seeds(points)
    singleton_indices = {
        axis: 0 for axis in get_axis_names(points) if points.sizes[axis] == 1 and axis not in explicit_axes
    }
    if "seed" in singleton_indices:
        points = points.isel(seed=singleton_indices.pop("seed"), drop=True)
    return make_results(points.isel(singleton_indices), curves)


def select_quantities(names: list[str], points: xr.Dataset, options: Options) -> list[Quantity]:
    quantities = [find_quantity(name, points) for name in names]
    if "thresholds" in names:
        if len(names) > 1 or options.map or not options.theory:
            raise UsageError("--y thresholds takes no other quantity, no --map and no --no-theory")
        quantities = [
            replace(quantities[0], label=f"threshold in {get_axis_label(points.attrs['thresholds'])}")
        ]
    if options.db and not any(quantity.is_power for quantity in quantities):
        raise UsageError("--db is for squared errors, such as --y mse or --y nmse")
    if not options.theory:
        quantities = [replace(quantity, theory=None, optimum=None, bound=None) for quantity in quantities]
    for name, quantity in zip(names, quantities, strict=True):
        if not has_values(quantity, points):
            raise UsageError(f"the results have no values of {name} to draw")
    return quantities


def make_plot_spec(points: xr.Dataset, options: Options) -> PlotSpec:
    results = select_points(points, options, [options.x, options.map, *options.series, *options.panels])
    names = options.y or ["mse" if options.db else get_default_quantity(results.points)]
    quantities = select_quantities(names, results.points, options)
    labeler = Labeler(options.rename, selects_adaptive_variant(results.points))

    axes = get_axis_names(results.points)
    if "thresholds" in names:
        axes = [axis for axis in axes if axis != results.points.attrs["thresholds"]]
        options = replace(options, lines=True)
    layout = choose_layout(results.points, axes, options, has_traces=set(names) <= set(TRACED_VARIABLES))
    if layout.x != "iteration":
        results.points = results.points.drop_dims("iteration", errors="ignore")
    results = subsample_axes(results, layout, options)
    results.points = results.points.compute()
    if layout.x == "iteration":
        results.points = substitute_traces(results.points)
    if not layout.x:
        layout.x, results.points = "decoder", add_decoder_axis(results.points)
    return PlotSpec(results, layout, quantities, labeler)
