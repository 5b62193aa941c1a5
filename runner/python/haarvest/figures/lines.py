"""A panel of curves. Each line has a `gid` that names its variable, for scripts that restyle a figure."""

import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, TransformedBbox

from .labels import Labeler
from .layout import Curve, Layout, find_distinct_curves
from .page import Legend
from .quantities import (
    THRESHOLDS,
    UNCONVERGED_LABEL,
    Quantity,
    get_confidence_interval,
    has_convergence_failures,
)
from .results import Results, has_finite_values
from .scales import Array, GridAxis, ValueRange
from .style import (
    ARROW_STYLE,
    BOUND_STYLE,
    CONNECTOR_STYLE,
    NEUTRAL_STYLE,
    OPTIMUM_STYLE,
    THRESHOLD_DASHES,
    SeriesStyle,
)

MAX_MARKER_COUNT = 40
SIMULATION_LABEL = "simulation"
INTERVAL_LABEL = "simulation, 95% interval"
OFF_SCALE_LABEL = "zero, or below the scale"
# Markers are connected if one is farther from the theory line than this fraction of the panel height.
MAX_THEORY_DISTANCE = 0.05


def compute_marker_stride(x: Array) -> int:
    return math.ceil(x.size / MAX_MARKER_COUNT)


class LinePanel:
    def __init__(
        self, axes: Axes, grid_axis: GridAxis, limits: ValueRange, quantity: Quantity, theory_label: str
    ) -> None:
        self.axes, self.grid_axis, self.limits, self.quantity = axes, grid_axis, limits, quantity
        self.theory_label = theory_label
        self.series_legend: Legend = {}
        self.symbol_legend: Legend = {}

    def draw(self, results: Results, layout: Layout, labeler: Labeler, thresholds: bool) -> None:
        self.limits.configure_axis(self.axes, self.quantity.label)
        theory = results.get_theory(layout.x)
        curves = find_distinct_curves(results.points, layout.series)
        for curve in curves:
            series_style, points = (
                SeriesStyle.from_index(curve.style_index),
                results.points.isel(curve.indices),
            )
            style = self.draw_curve(points, theory.isel(curve.indices), series_style)
            if thresholds and len(curves) <= 4 and points.attrs.get("thresholds") == layout.x:
                self.mark_thresholds(points, series_style, results.points)
            if curve.label_indices and style:
                label = labeler.format_curve_label(results.points, curve.label_indices)
                self.series_legend[label] = Line2D([], [], **{"linestyle": "none"} | style)
        if has_finite_values(theory, self.quantity.optimum):
            self.draw_distinct_lines(
                self.mask_attained_optimum(theory), curves, "Bayes-optimal limit", OPTIMUM_STYLE
            )
        if has_finite_values(theory, self.quantity.bound) and layout.x != "iteration":
            self.draw_distinct_lines(theory[self.quantity.bound], curves, "no interference", BOUND_STYLE)
        # Span the full x range, including points without results.
        self.axes.update_datalim(
            [(x, self.limits.high) for x in self.grid_axis.coordinate_limits], updatey=False
        )
        self.axes.autoscale_view(scaley=False)

    def draw_curve(self, points: xr.Dataset, theory: xr.Dataset, series_style: SeriesStyle) -> dict[str, Any]:
        """Returns the curve's style, for the legend."""
        if self.quantity.thresholds:
            return self.draw_threshold_curves(points, series_style)
        style: dict[str, Any] = {}
        if has_finite_values(theory, self.quantity.theory):
            self.draw_line(theory[self.quantity.theory], self.theory_label, **series_style.line)
            style = series_style.line
        if has_finite_values(points, self.quantity.simulated):
            style = self.draw_simulation(points, series_style) | style
        return style

    def get_sorted_xy(self, data: xr.DataArray) -> tuple[Array, Array]:
        if self.grid_axis.key not in data.dims:
            data = data.expand_dims({self.grid_axis.key: self.grid_axis.values})
        x = self.grid_axis.to_coordinates(data[self.grid_axis.key].values)
        order = np.argsort(x, kind="stable")
        return x[order], data.values[order].astype(float)

    def draw_line(self, data: xr.DataArray, legend_label: str, **style: Any) -> None:
        x, y = self.get_sorted_xy(data)
        if not self.grid_axis.is_numeric:
            # On a categorical axis, draw a horizontal segment at each value.
            x, y = (x[:, None] + [-0.25, 0.25, np.nan]).ravel(), y.repeat(3)
        self.axes.plot(x, y, gid=data.name, **style)
        neutral = NEUTRAL_STYLE.line if legend_label == self.theory_label else {"color": NEUTRAL_STYLE.color}
        self.symbol_legend.setdefault(legend_label, Line2D([], [], **style | neutral))

    def get_connector_style(
        self, points: xr.Dataset, x: Array, y: Array, series_style: SeriesStyle
    ) -> dict[str, Any]:
        """Markers are connected unless all lie close to the theory line."""
        if not self.grid_axis.is_numeric:
            return {"linestyle": "none"}
        if self.quantity.theory is None:
            # Without a theory line, the full line style is unambiguous.
            return series_style.line
        predicted = self.get_sorted_xy(points[self.quantity.theory])[1]
        is_near_theory = (
            abs(self.limits.normalize_values(y) - self.limits.normalize_values(predicted))
            <= MAX_THEORY_DISTANCE
        )
        follows_theory = is_near_theory[np.isfinite(y)].all() and compute_marker_stride(x) == 1
        return {"linestyle": "none"} if follows_theory else CONNECTOR_STYLE

    def draw_simulation(self, points: xr.Dataset, series_style: SeriesStyle) -> dict[str, Any]:
        x, y = self.get_sorted_xy(points[self.quantity.simulated])
        # The file has intervals for final values only.
        bounds = get_confidence_interval(self.quantity, points) if self.grid_axis.key != "iteration" else None
        off_scale = y < self.limits.low
        # A log axis has no coordinate for zero, so the line has a gap there.
        line_y = np.where((y <= 0) & self.limits.is_log, np.nan, y)
        has_marker = np.isfinite(y) & (np.arange(x.size) % compute_marker_stride(x) == 0)
        style = series_style.markers | self.get_connector_style(points, x, line_y, series_style)
        self.axes.plot(x, line_y, gid=self.quantity.simulated, markevery=has_marker & ~off_scale, **style)
        self.symbol_legend[INTERVAL_LABEL if bounds else SIMULATION_LABEL] = Line2D(
            [], [], linestyle="none", **NEUTRAL_STYLE.markers
        )
        if bounds:
            low, high = (self.get_sorted_xy(bound)[1][has_marker] for bound in bounds)
            self.axes.vlines(x[has_marker], low, high, series_style.color, linewidth=0.9, gid="interval")
        if off_scale.any():
            # Not at the upper confidence bound, which can exceed the value of a worse series.
            self.mark_off_scale(x[has_marker & off_scale], series_style)
        self.mark_unconverged(points, y, series_style)
        return style

    def draw_edge_markers(self, x: Array, **style: Any) -> None:
        """Draws markers on the lower edge, in axes coordinates so that they stay there after `set_ylim`."""
        transform = self.axes.get_xaxis_transform()
        (line,) = self.axes.plot(
            x, np.zeros_like(x), transform=transform, in_layout=False, **style | {"linestyle": "none"}
        )
        # Clip to the x limits only.
        line.set_clip_box(TransformedBbox(Bbox.from_extents(0, -1, 1, 1), self.axes.transAxes))

    def mark_off_scale(self, x: Array, series_style: SeriesStyle) -> None:
        self.draw_edge_markers(x, gid="upper_bound", **series_style.markers)
        self.draw_edge_markers(x, color=series_style.color, **ARROW_STYLE)
        self.symbol_legend[OFF_SCALE_LABEL] = Line2D(
            [], [], color=NEUTRAL_STYLE.color, marker=r"$\downarrow$", linestyle="none", markersize=8
        )

    def mark_unconverged(self, points: xr.Dataset, y: Array, series_style: SeriesStyle) -> None:
        x, unconverged = self.get_sorted_xy(has_convergence_failures(points))
        marked = (unconverged > 0) & np.isfinite(y)
        if self.grid_axis.key == "iteration":
            # The failure counts refer to the final iteration, which may be beyond the x range.
            marked &= (x == x[-1]) & (x[-1] == points.attrs["iterations"])
        style = series_style.filled_markers | {"gid": "convergence_failures"}
        if (on_scale := marked & (y >= self.limits.low)).any():
            self.axes.plot(x[on_scale], y[on_scale], **style)
        if (off_scale := marked & (y < self.limits.low)).any():
            self.draw_edge_markers(x[off_scale], **style)
        if marked.any():
            self.symbol_legend[UNCONVERGED_LABEL] = Line2D([], [], **NEUTRAL_STYLE.filled_markers)

    def mask_attained_optimum(self, theory: xr.Dataset) -> xr.DataArray:
        """Masks the optimum where a decoder in this panel is predicted to be within 1% of it."""
        optimum = theory[self.quantity.optimum]
        is_attained = abs(theory[self.quantity.theory] - optimum) <= 0.01 * optimum
        if "decoder" in is_attained.dims and self.grid_axis.key != "decoder":
            is_attained = is_attained.any("decoder")
        if self.grid_axis.key == "iteration":
            is_attained = is_attained.any("iteration")
        elif self.grid_axis.is_numeric:
            # Keep one more value at each end, to connect the branch to the theory line.
            ordered = is_attained.sortby(self.grid_axis.key)
            before, after = (
                ordered.shift({self.grid_axis.key: offset}, fill_value=True) for offset in (1, -1)
            )
            is_attained = (ordered & before & after).reindex_like(is_attained)
        return optimum.where(~is_attained)

    def draw_distinct_lines(
        self, data: xr.DataArray, curves: list[Curve], legend_label: str, style: dict[str, Any]
    ) -> None:
        """Draws each distinct line once, and in grey if several series have it."""
        distinct: list[tuple[xr.DataArray, str]] = []
        for curve in curves:
            line, color = data.isel(curve.indices), SeriesStyle.from_index(curve.style_index).color
            matches = [np.allclose(line, other, rtol=1e-3, atol=0, equal_nan=True) for other, _ in distinct]
            if any(matches):
                distinct[matches.index(True)] = (line, NEUTRAL_STYLE.color)
            elif line.notnull().any():
                distinct.append((line, color))
        for line, color in distinct:
            self.draw_line(line, legend_label, color=color, **style)

    def mark_thresholds(self, points: xr.Dataset, series_style: SeriesStyle, panel: xr.Dataset) -> None:
        """A threshold common to all curves of the panel is drawn in the neutral color."""
        for name, legend_label in THRESHOLDS.items():
            if has_finite_values(points, name):
                style: dict[str, Any] = {"linestyle": THRESHOLD_DASHES[name], "linewidth": 0.6}
                color = (
                    NEUTRAL_STYLE.color if (panel[name] == points[name].item()).all() else series_style.color
                )
                self.axes.axvline(float(points[name]), gid=name, color=color, **style)
                self.symbol_legend[legend_label] = Line2D([], [], color=NEUTRAL_STYLE.color, **style)

    def draw_threshold_curves(self, points: xr.Dataset, series_style: SeriesStyle) -> dict[str, Any]:
        """Line styles distinguish the thresholds, so markers distinguish the series."""
        for name, legend_label in THRESHOLDS.items():
            if has_finite_values(points, name):
                dashes = THRESHOLD_DASHES[name]
                x, y = self.get_sorted_xy(points[name])
                self.axes.plot(
                    x,
                    y,
                    gid=name,
                    linestyle=dashes,
                    markevery=compute_marker_stride(x),
                    **series_style.markers,
                )
                self.symbol_legend[legend_label] = Line2D([], [], color=NEUTRAL_STYLE.color, linestyle=dashes)
        return series_style.markers
