"""Page layout: the figure size, the title above the panels, and legends and notes below them."""

import io
import math
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from .options import UsageError
from .style import NOTE_STYLE, RC_PARAMS

PANEL_INCHES = (4.4, 3.3)
MARGIN_INCHES = 0.04
MIN_ROW_INCHES = 1.0

# Label -> legend handle.
Legend = dict[str, Artist]


class StyledFigure(Figure):  # type: ignore[misc]
    """Applies RC_PARAMS on every `savefig`, and renders as PNG in Jupyter."""

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with matplotlib.rc_context(RC_PARAMS):
            super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


class Page:
    """Has exactly `size` inches per panel. If `size` is None, the height grows to fit the legends."""

    def __init__(self, row_count: int, column_count: int, size: Sequence[float] | None, dpi: float) -> None:
        self.row_count, self.column_count, self.has_fixed_size = row_count, column_count, size is not None
        self.panel_width, panel_height = size or PANEL_INCHES
        self.figure = StyledFigure(
            figsize=(column_count * self.panel_width, row_count * panel_height), dpi=dpi, layout="constrained"
        )
        self.renderer = FigureCanvasAgg(self.figure).get_renderer()
        self.width = self.figure.get_figwidth() - 2 * MARGIN_INCHES
        self.footer: list[Any] = []

    def add_panel(self, index: int) -> Axes:
        return self.figure.add_subplot(self.row_count, self.column_count, index + 1)

    def measure_inches(self, artist: Artist) -> tuple[float, float]:
        box = artist.get_window_extent(self.renderer)
        return box.width / self.figure.dpi, box.height / self.figure.dpi

    def wrap_text(self, phrases: list[str], separator: str, width: float, **font: Any) -> str:
        """Joins `phrases` with `separator`, breaking lines only between phrases."""
        lines: list[str] = []
        for phrase in phrases:
            candidate = Text(
                text=f"{lines[-1]}{separator}{phrase}" if lines else "", figure=self.figure, **font
            )
            if lines and self.measure_inches(candidate)[0] <= width:
                lines[-1] = candidate.get_text()
            else:
                lines.append(phrase)
        return f"{separator.strip()}\n".join(lines)

    def set_title(self, phrases: list[str], separator: str) -> None:
        self.figure.suptitle(self.wrap_text(phrases, separator, 0.97 * self.width))

    def add_legend(self, entries: Legend) -> None:
        """Adds a legend with the fewest rows that fit the page width."""
        for column_count in sorted(
            {math.ceil(len(entries) / row_count) for row_count in range(1, len(entries) + 1)}, reverse=True
        ):
            # Texts are set afterwards, because Matplotlib would drop a label that starts with an underscore.
            legend = self.figure.legend(
                list(entries.values()), ["-"] * len(entries), loc="upper center", ncol=column_count
            )
            for text, label in zip(legend.get_texts(), entries, strict=True):
                text.set_text(label)
            if column_count == 1 or self.measure_inches(legend)[0] <= self.width:
                self.footer.append(legend)
                return
            legend.remove()

    def add_note(self, text: str) -> None:
        lines = self.wrap_text(text.split(), " ", 0.97 * self.width, **NOTE_STYLE)
        self.footer.append(self.figure.text(0.5, 0, lines, ha="center", va="top", **NOTE_STYLE))

    def finalize_layout(self) -> Figure:
        """Positions the legends and notes below the panels, so that they cover no data."""
        heights = [self.measure_inches(artist)[1] + MARGIN_INCHES for artist in self.footer]
        top = sum(heights) + MARGIN_INCHES
        if not self.has_fixed_size:
            self.figure.set_figheight(self.figure.get_figheight() + top)
        page_height = self.figure.get_figheight()
        if page_height - top < MIN_ROW_INCHES * self.row_count:
            raise UsageError(
                f"--size: the legends take {top:.1f} of the page's {page_height:g} inches; increase H"
            )
        self.figure.get_layout_engine().set(rect=(0, top / page_height, 1, 1 - top / page_height))
        top -= MARGIN_INCHES
        for artist, height in zip(self.footer, heights, strict=True):
            set_anchor = artist.set_position if isinstance(artist, Text) else artist.set_bbox_to_anchor
            set_anchor((0.5, top / page_height))
            top -= height
        return self.figure
