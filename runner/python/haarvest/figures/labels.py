"""Axis labels, legend labels and titles."""

import math
from collections.abc import Mapping
from typing import Any

import xarray as xr

from .options import UsageError

# Job key -> (axis label, format string for one value).
KEY_LABELS = {
    "inputs": ("inputs", "{} inputs"),
    "outputs": ("outputs", "{} outputs"),
    "beta": ("load β (inputs / outputs)", "β = {}"),
    "ratio": ("M/N (outputs / inputs)", "M/N = {}"),
    "snr_db": ("SNR (dB)", "SNR {} dB"),
    "ebn0_db": ("$E_b/N_0$ (dB)", "$E_b/N_0$ = {} dB"),
    "sparsity": ("sparsity (fraction of nonzeros)", "sparsity {}"),
    "condition": ("condition number", "condition {}"),
    "bits": ("bits of the quantizer", "{}-bit"),
    "size": ("size (outputs × inputs)", "{}"),
    "power_spread_db": ("spread of powers (dB)", "power spread {} dB"),
    "csi_error": ("CSI error (fraction of channel power)", "CSI error {}"),
    "input_correlation": ("correlation of the inputs", "input correlation {}"),
    "output_correlation": ("correlation of the outputs", "output correlation {}"),
    "damping": ("damping", "damping {}"),
    "variant": ("variant", "{}"),
    "iterations": ("iterations", "{} iterations"),
    "paths": ("paths", "{} paths"),
    "penalty": ("penalty λ", "λ = {}"),
    "learn": ("learned parameters", "learning {}"),
    "support": ("support", "{} support"),
    "matrix_file": ("matrix file", "{}"),
    "matrix": ("matrix", "{} matrix"),
    "prior": ("prior", "{} prior"),
    "channel": ("channel", "{}"),
    "decoder": ("decoder", "{}"),
}

VALUE_LABELS = {
    **{name: name.upper() for name in ("wbes", "dft", "dct", "bpsk", "qpsk", "awgn")},
    **{
        name: name.upper()
        for name in ("amp", "tap", "vamp", "oamp", "lmmse", "zf", "ep", "ml", "lasso", "omp")
    },
    **{name: name.title() for name in ("gaussian", "haar", "hadamard", "kronecker")},
    **{f"qam{points}": f"{points}-QAM" for points in (16, 64, 256)},
    "pam4": "4-PAM",
    "psk8": "8-PSK",
    "mmse_sic": "MMSE-SIC",
    "k_best": "K-best",
    "bernoulli_gaussian": "Bernoulli-Gaussian",
    "mean_field": "mean field",
    "standard_turbo": "standard turbo",
}

KEY_VALUE_LABELS = {
    ("learn", "none"): "no learning",
    ("learn", "both"): "learning noise and prior",
    ("iterations", 1): "1 iteration",
}

DECODERS_WITH_VARIANTS = ("turbo", "vamp", "oamp", "tap", "ep")

# The title lists these keys and all `assumed_` keys, if they are fixed and differ from TITLE_DEFAULTS.
TITLE_KEYS = (
    *("decoder", "damping", "learn", "penalty", "matrix", "matrix_file", "condition"),
    *("input_correlation", "output_correlation", "power_spread_db", "csi_error"),
    *("prior", "sparsity", "support", "channel", "bits"),
    *("size", "inputs", "outputs", "beta", "ratio", "snr_db", "ebn0_db"),
)
TITLE_DEFAULTS: dict[str, Any] = {
    "channel": "awgn",
    "condition": 1,
    "learn": "none",
    "support": "random",
    "matrix": "file",
    **dict.fromkeys(
        ("damping", "input_correlation", "output_correlation", "power_spread_db", "csi_error"), 0
    ),
}


def escape_mathtext(text: str) -> str:
    """Escapes `$`, so that Matplotlib does not parse user text as mathtext."""
    return text.replace("$", r"\$")


def get_key_labels(key: str) -> tuple[str, str]:
    """Returns the entry of KEY_LABELS, or generic labels for a key without one."""
    prefix, _, base_key = key.partition("_")
    if prefix in ("assumed", "learned") and base_key:
        axis, value = get_key_labels(base_key)
        return f"{prefix} {axis}", f"{prefix} {value}"
    return KEY_LABELS.get(key, (escape_mathtext(key), escape_mathtext(key) + " = {}"))


def get_axis_label(key: str) -> str:
    return get_key_labels(key)[0]


def format_value(value: Any) -> str:
    if isinstance(value, str):
        return escape_mathtext(VALUE_LABELS.get(value, value))
    if math.isinf(value):
        return "∞"
    return str(int(value)) if value == int(value) and abs(value) < 1e19 else f"{value:.6g}"


def selects_adaptive_variant(points: xr.Dataset) -> bool:
    """False if `variant` is a coordinate, since its own label then names the variant."""
    if "variant" in points.coords:
        return False
    has_damping = "damping" in points.attrs or "damping" in points.coords
    return bool(points.attrs.get("variant", "published" if has_damping else "adaptive") == "adaptive")


class Labeler:
    """Formats the values of job keys as labels, applying --rename."""

    def __init__(self, renames: Mapping[str, str], is_adaptive: bool) -> None:
        self.is_adaptive = is_adaptive
        self.renames = {old.lower(): escape_mathtext(new) for old, new in renames.items()}
        self.unused = set(self.renames)
        self.candidate_names: dict[str, None] = {}

    def find_rename(self, values: Mapping[str, Any]) -> str | None:
        """Returns the --rename target that matches `values` as "VALUE", "AXIS:VALUE" or "VALUE,VALUE"."""
        value_texts = {
            key: value if isinstance(value, str) else f"{value:g}" for key, value in values.items()
        }
        names = [
            ",".join(value_texts.values()),
            ",".join(f"{key}:{text}" for key, text in value_texts.items()),
        ]
        self.candidate_names[names[0]] = None
        old = next((name.lower() for name in reversed(names) if name.lower() in self.renames), None)
        self.unused.discard(old or "")
        return None if old is None else self.renames[old]

    def check_all_used(self) -> None:
        if self.unused:
            choices = "; ".join(list(self.candidate_names)[:30]) or "none"
            raise UsageError(f"--rename: no label matches '{min(self.unused)}'; the choices are {choices}")

    def format_value(self, key: str, value: Any) -> str:
        """Such as "WBES" or "1.1"."""
        if (new := self.find_rename({key: value})) is not None:
            return new
        if key == "decoder" and self.is_adaptive and value in DECODERS_WITH_VARIANTS:
            return f"adaptive {format_value(value)}"
        return str(value).replace("x", " × ") if key == "size" else format_value(value)

    def format_key_value(self, key: str, value: Any) -> str:
        """Such as "WBES matrix" or "β = 1.1"."""
        if (new := self.find_rename({key: value})) is not None:
            return new
        return KEY_VALUE_LABELS.get((key, value)) or get_key_labels(key)[1].replace(
            "{}", self.format_value(key, value)
        )

    def format_point(self, points: xr.Dataset, indices: Mapping[str, int]) -> list[str]:
        return [self.format_key_value(axis, points[axis].values[index]) for axis, index in indices.items()]

    def format_curve_label(self, points: xr.Dataset, indices: Mapping[str, int]) -> str:
        new = self.find_rename({axis: points[axis].values[index] for axis, index in indices.items()})
        return new or ", ".join(filter(None, self.format_point(points, indices)))

    def format_fixed_keys(self, points: xr.Dataset, include_size: bool) -> list[str]:
        """Returns labels for the keys that have the same value at all points."""
        scalar_coordinates = {
            str(key): value.item() for key, value in points.coords.items() if value.ndim == 0
        }
        keys = [
            *TITLE_KEYS,
            *(key for key in points.attrs if key.startswith("assumed_")),
            *scalar_coordinates,
        ]
        fixed = points.attrs | scalar_coordinates
        if not include_size:
            fixed.pop("inputs", None)
        title_keys = [
            key for key in dict.fromkeys(keys) if key in fixed and fixed[key] != TITLE_DEFAULTS.get(key)
        ]
        return list(filter(None, (self.format_key_value(key, fixed[key]) for key in title_keys)))
