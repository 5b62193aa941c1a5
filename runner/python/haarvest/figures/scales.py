"""Mapping of data values to panel coordinates, with axis ranges and ticks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, LogFormatterSciNotation, MaxNLocator, NullLocator, ScalarFormatter
from numpy.typing import NDArray

from .labels import Labeler, format_value, get_axis_label
from .options import UsageError
from .results import is_numeric

Array = NDArray[np.float64]


class GridAxis:
    """A job axis as a plot axis. Categories map to 0, 1, ..., and `inf` beyond the largest value."""

    def __init__(self, axis: xr.DataArray, labeler: Labeler, scale: str | None = None) -> None:
        self.labeler = labeler
        self.key = str(axis.name)
        self.values = axis.values
        # A single finite value defines no range, so it is treated as a category.
        self.is_numeric = is_numeric(axis) and np.isfinite(self.values).sum() > 1
        self.is_log = False
        self.infinity_coordinate = 0.0
        if not self.is_numeric:
            return
        finite = self.finite = np.sort(self.values[np.isfinite(self.values)]).astype(float)
        if scale == "log" and finite[0] <= 0:
            raise UsageError(f"--xscale log: {self.key} has values that are not positive")
        # Values concentrated at the low end indicate geometric spacing.
        is_geometric = finite[0] > 0 and finite[-1] >= 10 * finite[0] and np.median(finite) < finite[-1] / 3
        self.is_log = scale == "log" if scale else bool(is_geometric) and not self.key.endswith("_db")
        self.infinity_coordinate = 2 * finite[-1] if self.is_log else finite[-1] + np.ptp(finite) / 8

    def to_coordinates(self, values: NDArray[Any]) -> Array:
        if not self.is_numeric:
            return np.arange(len(values), dtype=float)
        return np.where(np.isinf(values), self.infinity_coordinate, values)

    @property
    def coordinate_limits(self) -> tuple[float, float]:
        coordinates = self.to_coordinates(self.values)
        return (coordinates.min(), coordinates.max()) if self.is_numeric else (-0.5, coordinates.max() + 0.5)

    def configure_axis(self, axes: Axes, axis_name: str) -> None:
        axis = getattr(axes, f"{axis_name}axis")
        axis.set_label_text(get_axis_label(self.key))
        if not self.is_numeric:
            axis.set_ticks(
                range(self.values.size), [self.labeler.format_value(self.key, value) for value in self.values]
            )
            return
        if self.is_log:
            base = 2 if (np.log2(self.finite) % 1 == 0).all() else 10
            getattr(axes, f"set_{axis_name}scale")("log", base=base)
            if base == 2 and self.finite.size <= 12:
                axis.set_major_locator(FixedLocator(self.finite))
            if self.finite[-1] <= 10_000:
                axis.set_major_formatter(lambda value, _: f"{value:g}")
        elif self.values.dtype.kind == "i":
            axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(ScalarFormatter(useOffset=False))
        if np.isinf(self.values).any():
            ticks = [t for t in axis.get_majorticklocs() if self.finite[0] <= t <= self.finite[-1]]
            axis.set_ticks([*ticks, self.infinity_coordinate], [*map(format_value, ticks), "∞"])


@dataclass
class ValueRange:
    """The scale and limits of a quantity, shared by all its panels."""

    is_log: bool
    low: float
    high: float
    db: bool = False  # a log scale whose ticks are labelled in dB

    def normalize_values(self, values: Array) -> Array:
        """Maps `values` to [0, 1], from the lower to the upper limit."""
        scaled = np.append(values.clip(self.low, self.high), [self.low, self.high])
        scaled = np.log(scaled) if self.is_log else scaled
        return np.asarray((scaled[:-2] - scaled[-2]) / (scaled[-1] - scaled[-2]))

    def format_label(self, quantity: str) -> str:
        return f"{quantity} (dB)" if self.db else quantity

    def configure_axis(self, axes: Axes, quantity: str) -> None:
        axes.set(
            yscale="log" if self.is_log else "linear",
            ylim=(self.low, self.high),
            ylabel=self.format_label(quantity),
        )
        self.configure_ticks(axes.yaxis)
        axes.grid()

    def configure_ticks(self, axis: Axis) -> None:
        if self.db:
            ticks_db = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(*10 * np.log10([self.low, self.high]))
            axis.set_major_locator(FixedLocator(10 ** (ticks_db / 10)))
            axis.set_major_formatter(lambda value, _: f"{round(10 * np.log10(value), 6):g}".replace("-", "−"))
            axis.set_minor_locator(NullLocator())
        elif self.is_log:
            # Label minor ticks if the range spans few decades.
            axis.set_minor_formatter(LogFormatterSciNotation(minor_thresholds=(2, 0.5)))


def collect_positive_values(arrays: list[xr.DataArray]) -> Array:
    values = np.concatenate([[], *(array.values.ravel() for array in arrays)])
    return np.asarray(values[np.isfinite(values) & (values > 0)])


def compute_log_range(
    simulated: list[xr.DataArray], theory: list[xr.DataArray], floor: float
) -> tuple[float, float]:
    """Returns limits that extend only slightly below the simulated values, and exclude rounding error."""
    simulated_values, all_values = (
        collect_positive_values(simulated),
        collect_positive_values(simulated + theory),
    )
    if not all_values.size:
        return floor, 1
    high = all_values.max()
    lower_limit = min(floor, high * 1e-4)
    if simulated_values.size:
        # Extend the range if no theory value would otherwise be visible.
        range_factor = (
            10 if collect_positive_values(theory).max(initial=0) > simulated_values.min() / 10 else 1000
        )
        lower_limit = max(simulated_values.min() / range_factor, min(1e-12, high * 1e-6))
    low = max(all_values.min(), lower_limit)
    margin = max((high / low) ** 0.05, 1.3)
    return low / margin, high * margin


def compute_linear_range(arrays: list[xr.DataArray]) -> tuple[float, float]:
    values = np.concatenate([array.values.ravel() for array in arrays]).astype(float)
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.05 * (high - low or abs(high) or 1)
    return low - margin, high + margin
