"""Legend labels and notes on the theory: finite-size or large-system, and why it is missing."""

from typing import Any

import xarray as xr

from .labels import escape_mathtext
from .plot_spec import PlotSpec
from .quantities import Quantity
from .results import get_axis_names, has_finite_values

LIMIT_LABEL = "large-system limit"
FINITE_SIZE_LABEL = "theory at this size"
MIXED_LABEL = "theory"


def is_finite_size_theory(quantity: Quantity, points: xr.Dataset) -> xr.DataArray:
    """Where the prediction is finite-size, not a large-system limit. docs/figures.md lists the cases."""

    def is_one_of(key: str, *values: Any) -> xr.DataArray:
        """`values[0]` is also the default if the job lacks `key`."""
        actual = points[key] if key in points.coords else xr.DataArray(points.attrs.get(key, values[0]))
        return actual.isin(values)

    keys = {*map(str, points.coords), *points.attrs}
    if keys.isdisjoint(["inputs", "size", "matrix_file"]) or not str(quantity.theory).startswith("theory_"):
        return xr.DataArray(False)
    uncorrelated = is_one_of("input_correlation", 0) & is_one_of("output_correlation", 0)
    independent = is_one_of("matrix", "gaussian", "binary") | is_one_of("matrix", "kronecker") & uncorrelated
    is_finite_size: xr.DataArray = is_one_of("decoder", "zf") & independent
    if quantity.theory == "theory_mse":
        # The MSE of a linear decoder follows exactly from the eigenvalues of a `matrix_file`.
        is_matched = not any(key.startswith("assumed_") for key in keys)
        linear = is_one_of("decoder", "zf") | is_one_of("decoder", "lmmse") & is_matched
        is_plain_awgn = is_one_of("channel", "awgn") & is_one_of("power_spread_db", 0)
        is_finite_size = is_finite_size | linear & is_plain_awgn & is_one_of("matrix", "file")
    return is_finite_size


def describe_points(spec: PlotSpec, mask: xr.DataArray) -> str:
    """Such as "ZF, LMMSE with 4 × 4". Empty if `mask` excludes no value of any axis."""
    points, parts = spec.results.points, []
    for axis in get_axis_names(points):
        axis_mask = mask.any([other for other in mask.dims if other != axis]).values
        if not axis_mask.all():
            phrases = [spec.labeler.format_key_value(axis, value) for value in points[axis].values[axis_mask]]
            parts.append(", ".join(phrases) if len(phrases) <= 6 else "some points")
    return " with ".join(parts)


def describe_theory(spec: PlotSpec) -> tuple[str, list[str]]:
    """Returns the theory's legend label, and a note if finite-size and large-system theory are mixed."""
    points = spec.results.points
    drawn_quantities = [
        quantity for quantity in spec.quantities if has_finite_values(points, quantity.theory)
    ]
    cases, has_limit = [], False
    for quantity in drawn_quantities:
        is_finite_size, has_theory = xr.broadcast(
            is_finite_size_theory(quantity, points), points[quantity.theory].notnull()
        )
        has_limit |= bool((has_theory & ~is_finite_size).any())
        if (has_theory & is_finite_size).any():
            qualifiers = [
                quantity.label if len(drawn_quantities) > 1 else "",
                describe_points(spec, is_finite_size),
            ]
            cases.append(" of ".join(filter(None, qualifiers)))
    if not cases or not has_limit:
        return FINITE_SIZE_LABEL if cases else LIMIT_LABEL, []
    return MIXED_LABEL, [f"Theory is at this size for {'; '.join(cases)}. The rest is the {LIMIT_LABEL}"]


def describe_missing_theory(spec: PlotSpec) -> list[str]:
    """Returns one message for each distinct reason why a plotted theory variable is missing."""
    points = spec.results.points
    expected = [quantity.theory for quantity in spec.quantities if quantity.theory in points]
    if "theory_note" not in points or not expected:
        return []
    # Ignore a `theory_note` that concerns only variables that are not plotted.
    notes = points["theory_note"].where(points[expected].to_array().isnull().any("variable"), "")
    messages = []
    for reason in sorted({str(text) for text in notes.values.flat} - {""}):
        description = describe_points(spec, notes == reason)
        messages.append(f"No theory{' for ' if description else ''}{description}: {escape_mathtext(reason)}")
    return messages
