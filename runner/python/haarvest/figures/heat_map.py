"""Heat map of a quantity over two axes, overlaid with the predicted thresholds."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from .page import Legend
from .quantities import (
    THRESHOLDS,
    UNCONVERGED_LABEL,
    Quantity,
    get_confidence_interval,
    has_convergence_failures,
)
from .results import has_finite_values
from .scales import Array, GridAxis, ValueRange
from .style import COLORMAP, THRESHOLD_DASHES, UNCONVERGED_CELL_STYLE, ZERO_COLOR


def get_mapped_variable(quantity: Quantity, points: xr.Dataset) -> str:
    """Returns the simulated variable if it has values, otherwise the theoretical one."""
    names = (quantity.simulated, quantity.theory, quantity.optimum)
    return next(str(name) for name in names if has_finite_values(points, name))


def compute_cell_edges(grid_axis: GridAxis, centers: Array) -> Array:
    if not grid_axis.is_numeric:
        return np.arange(centers.size + 1) - 0.5
    scaled = np.log(centers) if grid_axis.is_log else centers
    padded = np.pad(scaled, 1, mode="reflect", reflect_type="odd")
    edges: Array = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if grid_axis.is_log else edges


def make_color_norm(limits: ValueRange) -> Normalize:
    return (LogNorm if limits.is_log else Normalize)(limits.low, limits.high)


def has_no_errors(quantity: Quantity, points: xr.Dataset, limits: ValueRange) -> xr.DataArray:
    """A simulated zero is only an upper bound, so it is excluded from the colormap."""
    name = get_mapped_variable(quantity, points)
    return xr.DataArray((points[name] == 0) & (limits.is_log and name == quantity.simulated))


def add_colorbar(
    panels: list[Axes], points: xr.Dataset, limits: ValueRange, quantity: Quantity, theory_label: str
) -> None:
    name = get_mapped_variable(quantity, points)
    is_below_range = (points[name] < limits.low) & ~has_no_errors(quantity, points, limits)
    is_above_range = points[name] > limits.high
    extend = (("neither", "max"), ("min", "both"))[bool(is_below_range.any())][bool(is_above_range.any())]
    source = "simulation" if name == quantity.simulated else theory_label
    colorbar = panels[0].figure.colorbar(
        ScalarMappable(make_color_norm(limits), COLORMAP),
        ax=panels,
        label=f"{limits.format_label(quantity.label)}, {source}",
        extend=extend,
        aspect=30,
        pad=0.02,
    )
    limits.configure_ticks(colorbar.ax.yaxis)


class MapPanel:
    def __init__(
        self, axes: Axes, x_axis: GridAxis, y_axis: GridAxis, limits: ValueRange, quantity: Quantity
    ) -> None:
        self.axes, self.x_axis, self.y_axis, self.limits, self.quantity = (
            axes,
            x_axis,
            y_axis,
            limits,
            quantity,
        )
        self.symbol_legend: Legend = {}

    def draw(self, points: xr.Dataset, all_points: xr.Dataset, thresholds: bool) -> None:
        """`all_points` covers all panels, which share one variable and one legend."""
        points = points.sortby(
            [grid_axis.key for grid_axis in (self.x_axis, self.y_axis) if grid_axis.is_numeric]
        )
        name = get_mapped_variable(self.quantity, all_points)
        centers = [
            grid_axis.to_coordinates(points[grid_axis.key].values) for grid_axis in (self.x_axis, self.y_axis)
        ]
        x, y = compute_cell_edges(self.x_axis, centers[0]), compute_cell_edges(self.y_axis, centers[1])
        self.axes.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))

        no_errors = (points[name] == 0) & has_no_errors(self.quantity, all_points, self.limits).any()
        # Clip to the lower limit, so that only uncomputed points are blank.
        values = self.to_cell_array(points[name].clip(min=self.limits.low).where(~no_errors))
        self.axes.pcolormesh(
            x, y, values, norm=make_color_norm(self.limits), cmap=COLORMAP, rasterized=True, gid=name
        )
        if no_errors.any():
            cells = self.to_cell_array(no_errors.where(no_errors))
            self.axes.pcolormesh(
                x, y, cells, cmap=ListedColormap([ZERO_COLOR]), rasterized=True, gid="no_errors"
            )
            self.symbol_legend[self.format_no_errors_label(all_points)] = Patch(color=ZERO_COLOR)
        rows, columns = np.nonzero(self.to_cell_array(has_convergence_failures(points)))
        if name == self.quantity.simulated and rows.size:
            self.axes.plot(
                centers[0][columns], centers[1][rows], gid="convergence_failures", **UNCONVERGED_CELL_STYLE
            )
            self.symbol_legend[UNCONVERGED_LABEL] = Line2D([], [], **UNCONVERGED_CELL_STYLE)
        if thresholds:
            self.draw_thresholds(points)
        self.y_axis.configure_axis(self.axes, "y")

    def to_cell_array(self, data: xr.DataArray) -> Array:
        return data.transpose(self.y_axis.key, self.x_axis.key).values.astype(float)

    def format_no_errors_label(self, points: xr.Dataset) -> str:
        bounds = get_confidence_interval(self.quantity, points)
        if not bounds:
            return "no errors observed"
        max_upper_bound = float(bounds[1].where(has_no_errors(self.quantity, points, self.limits)).max())
        return f"no errors observed: below {max_upper_bound:.2g} (95%)"

    def draw_thresholds(self, points: xr.Dataset) -> None:
        threshold_axis = points.attrs.get("thresholds")
        other_axis = self.x_axis if threshold_axis == self.y_axis.key else self.y_axis
        for name, legend_label in THRESHOLDS.items():
            if (
                threshold_axis in (self.x_axis.key, self.y_axis.key)
                and other_axis.is_numeric
                and has_finite_values(points, name)
            ):
                line = (other_axis.to_coordinates(points[other_axis.key].values), points[name].values)
                style: dict[str, Any] = {"color": "black", "linestyle": THRESHOLD_DASHES[name]}
                outline = [withStroke(linewidth=2.8, foreground="white")]
                self.axes.plot(
                    *(line if other_axis is self.x_axis else line[::-1]),
                    gid=name,
                    path_effects=outline,
                    **style,
                )
                self.symbol_legend[legend_label] = Line2D([], [], **style)
