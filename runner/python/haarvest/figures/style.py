"""Plot styles. Series differ in marker and line style as well as color, for grayscale printing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

RC_PARAMS: dict[Any, Any] = {
    "axes.titlesize": "medium",
    "figure.titlesize": "medium",
    "legend.borderpad": 0.1,
    "legend.borderaxespad": 0,
    "legend.labelspacing": 0.3,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.1,
    "lines.linewidth": 1.2,
    "lines.markersize": 5,
    "lines.markeredgewidth": 0.9,
    "grid.color": "0.9",
    "grid.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.xmargin": 0.03,
    "text.usetex": False,
    "savefig.dpi": "figure",
    "savefig.bbox": "standard",
    "agg.path.chunksize": 2000,
    # Journals reject Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
}


def make_rc_params(size: Sequence[float] | None) -> dict[Any, Any]:
    """Panels under 4 inches wide, as in a journal column, use the caption font size of 8 pt."""
    font_size = 8 if size and size[0] < 4 else 9
    return RC_PARAMS | {"font.size": font_size, "legend.fontsize": font_size - 0.5}


# Okabe and Ito's palette, distinguishable with color vision deficiency.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "p", "X", "<", "*")
DASHES = ((), (5, 2), (6, 1.5, 1, 1.5), (2.5, 1.5), (10, 2), (6, 1.5, 1, 1.5, 1, 1.5), (10, 2, 3, 2), (2, 4))

COLORMAP = "viridis"
ZERO_COLOR = "0.85"

NOTE_STYLE: dict[str, Any] = {"fontsize": 7.5, "color": "0.3"}
# Connects markers; thin enough to be distinguishable from a theory line.
CONNECTOR_STYLE: dict[str, Any] = {"linestyle": "-", "linewidth": 0.5}
UNCONVERGED_CELL_STYLE: dict[str, Any] = {
    "linestyle": "none",
    "marker": "o",
    "markersize": 2,
    "markerfacecolor": "white",
    "markeredgecolor": "black",
    "markeredgewidth": 0.3,
}
OPTIMUM_STYLE: dict[str, Any] = {"linewidth": 4, "alpha": 0.3, "solid_capstyle": "butt", "zorder": 1.8}
BOUND_STYLE: dict[str, Any] = {"linewidth": 1.1, "linestyle": ":"}
# Downward arrow below an off-scale marker, which lies on the lower edge of the axes.
ARROW_STYLE: dict[str, Any] = {
    "marker": [(0, -0.3), (0, -1), (-0.2, -0.7), (0, -1), (0.2, -0.7), (0, -1)],
    "markersize": 18,
}
# Distance in points from the x ticks to their labels that leaves room for the arrow.
ARROW_TICK_PAD = 8
THRESHOLD_DASHES = {
    "threshold_algorithmic": "-",
    "threshold_optimal": "--",
    "threshold_spinodal": ":",
    "threshold_l1": "-.",
}


@dataclass(frozen=True)
class SeriesStyle:
    color: str
    marker: str
    dashes: tuple[float, ...]

    @staticmethod
    def from_index(index: int) -> "SeriesStyle":
        return SeriesStyle(
            COLORS[index % len(COLORS)], MARKERS[index % len(MARKERS)], DASHES[index % len(DASHES)]
        )

    @property
    def line(self) -> dict[str, Any]:
        dashes = (0, self.dashes) if self.dashes else "-"
        return {"color": self.color, "linestyle": dashes, "linewidth": RC_PARAMS["lines.linewidth"]}

    @property
    def markers(self) -> dict[str, Any]:
        return {"color": self.color, "marker": self.marker, "markerfacecolor": "none", "zorder": 3}

    @property
    def filled_markers(self) -> dict[str, Any]:
        return self.markers | {"markerfacecolor": self.color, "linestyle": "none"}


# For legend entries that apply to all series.
NEUTRAL_STYLE = SeriesStyle("0.25", "o", ())
