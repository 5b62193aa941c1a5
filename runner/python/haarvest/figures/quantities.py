"""Plottable quantities, and the result variables of each."""

from dataclasses import dataclass

import xarray as xr

from .labels import escape_mathtext, get_axis_label
from .options import UsageError
from .results import has_finite_values, is_numeric

THRESHOLDS = {
    "threshold_algorithmic": "algorithmic threshold",
    "threshold_optimal": "optimal threshold",
    "threshold_spinodal": "spinodal",
    "threshold_l1": "L1 threshold",
}

DEFAULT_ITERATIONS = 200
MAX_UNCONVERGED_FRACTION = 0.1
UNCONVERGED_LABEL = f"over {MAX_UNCONVERGED_FRACTION:.0%} unconverged"


@dataclass(frozen=True)
class Quantity:
    label: str
    simulated: str | None = None
    theory: str | None = None  # the prediction for the decoder
    optimum: str | None = None
    bound: str | None = None
    thresholds: bool = False
    is_log: bool = True
    is_power: bool = False  # whether --db applies
    floor: float = 1e-12  # lower limit of a log axis, unless simulated values are lower


QUANTITIES = {
    "ber": Quantity("bit error rate", "ber", "theory_ber", "replica_ber", "scalar_ber", floor=1e-8),
    "ser": Quantity("symbol error rate", "ser", "theory_ser", floor=1e-8),
    "mse": Quantity("mean squared error", "mse", "theory_mse", "replica_mse", is_power=True),
    "mse_median": Quantity("median squared error", "mse_median", "theory_mse", "replica_mse", is_power=True),
    "nmse": Quantity("NMSE", "nmse", "theory_mse", "replica_mse", is_power=True),
    "aligned_nmse": Quantity("aligned NMSE", "aligned_nmse", "theory_aligned_nmse", is_power=True),
    "success_rate": Quantity("success rate", "success_rate", is_log=False),
    "fer": Quantity("frame error rate", "fer"),
    "mutual_information": Quantity(
        "mutual information (bits/output)", None, "mutual_information", is_log=False
    ),
    "thresholds": Quantity("threshold", thresholds=True, is_log=False),
}


def get_default_quantity(points: xr.Dataset) -> str:
    """Returns "ber", or "mse" if any point has a prior without bits."""
    for ber, mse in ("ber", "mse"), ("replica_ber", "replica_mse"):
        if (points[ber].isnull() & points[mse].notnull()).any():
            return "mse"
    return "ber"


def find_quantity(name: str, points: xr.Dataset) -> Quantity:
    if name == "thresholds" and not any(variable in points for variable in THRESHOLDS):
        raise UsageError("--y thresholds needs a job with the key `thresholds`")
    if name in QUANTITIES:
        return QUANTITIES[name]
    choices = [
        str(key) for key, data in points.items() if data.dims == points["trials"].dims and is_numeric(data)
    ]
    if name not in choices:
        raise UsageError(
            f"--y: cannot draw '{name}'; the choices are {', '.join(sorted({*QUANTITIES, *choices}))}"
        )
    label = (
        get_axis_label(name)
        if name.startswith("learned_")
        else escape_mathtext(points[name].attrs.get("long_name", name))
    )
    is_power, is_log = name.endswith("mse"), name.endswith(("mse", "ber", "ser"))
    if name.startswith(("theory", "replica", "scalar")):
        return Quantity(label, theory=name, is_log=is_log, is_power=is_power)
    return Quantity(label, simulated=name, is_log=is_log, is_power=is_power)


def has_values(quantity: Quantity, points: xr.Dataset) -> bool:
    if quantity.thresholds:
        return any(has_finite_values(points, name) for name in THRESHOLDS)
    return any(
        has_finite_values(points, name) for name in (quantity.simulated, quantity.theory, quantity.optimum)
    )


def get_confidence_interval(
    quantity: Quantity, points: xr.Dataset
) -> tuple[xr.DataArray, xr.DataArray] | None:
    """The 95% interval of the simulated variable, if the results have one."""
    low, high = f"{quantity.simulated}_low", f"{quantity.simulated}_high"
    return (points[low], points[high]) if high in points else None


def has_fixed_iteration_count(points: xr.Dataset) -> bool:
    """Whether the job stops its decoders at `iterations` by design, as papers do for EP with 10."""
    return bool(
        points.attrs.get("iterations", DEFAULT_ITERATIONS) < DEFAULT_ITERATIONS
        or points.attrs.get("tolerance") == 0
    )


def has_convergence_failures(points: xr.Dataset) -> xr.DataArray:
    """Where over MAX_UNCONVERGED_FRACTION of the trials diverged, or reached a limit other than by design."""
    decoder = points["decoder"] if "decoder" in points.coords else xr.DataArray(points.attrs.get("decoder"))
    # For `ml`, `unconverged` counts the trials that reached the node limit, not `iterations`.
    is_failure = (decoder == "ml") | (not has_fixed_iteration_count(points))
    failure_count = points["diverged"] + points["unconverged"] * is_failure
    return xr.DataArray(failure_count > MAX_UNCONVERGED_FRACTION * points["trials"])
