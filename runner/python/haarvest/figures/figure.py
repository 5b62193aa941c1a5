"""Assembles a figure: panels, axis limits, title, legends and notes."""

import math

import matplotlib
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .heat_map import MapPanel, add_colorbar, get_mapped_variable
from .labels import escape_mathtext
from .layout import make_index_combinations
from .lines import INTERVAL_LABEL, OFF_SCALE_LABEL, SIMULATION_LABEL, LinePanel
from .options import Options, UsageError, print_warning
from .page import Legend, Page
from .plot_spec import PlotSpec, make_plot_spec
from .quantities import THRESHOLDS, Quantity, get_confidence_interval, has_fixed_iteration_count
from .results import has_finite_values
from .scales import GridAxis, ValueRange, compute_linear_range, compute_log_range
from .style import ARROW_TICK_PAD, make_rc_params
from .theory import LIMIT_LABEL, describe_missing_theory, describe_theory

MAX_NOTE_COUNT = 3


def compute_value_range(spec: PlotSpec, quantity: Quantity, options: Options) -> ValueRange:
    points, layout = spec.results.points, spec.layout
    theory_names = THRESHOLDS if quantity.thresholds else (quantity.theory, quantity.optimum)
    sources = (points, spec.results.get_theory(layout.x))
    theory = [data[name] for data in sources for name in theory_names if has_finite_values(data, name)]
    simulated = [points[quantity.simulated]] if has_finite_values(points, quantity.simulated) else []
    bounds = get_confidence_interval(quantity, points) if simulated and layout.x != "iteration" else None
    if layout.map_axis:
        theory = [] if simulated else [points[get_mapped_variable(quantity, points)]]
    # A heat map's color range includes the upper bounds only if no simulated value is positive.
    if bounds and not (layout.map_axis and (simulated[0] > 0).any()):
        simulated.append(bounds[1])

    db = options.db and quantity.is_power
    is_log = options.yscale == "log" if options.yscale else quantity.is_log
    if options.ylim:
        low, high = (10 ** (limit / 10) if db else limit for limit in options.ylim)
        if is_log and low <= 0:
            raise UsageError(f"--ylim must be positive on a log axis, not {low:g}; see --yscale")
    else:
        low, high = (
            compute_log_range(simulated, theory, quantity.floor)
            if is_log
            else compute_linear_range(simulated + theory)
        )
    return ValueRange(is_log, low, high, db)


def draw_quantity(
    page: Page, panels: list[Axes], spec: PlotSpec, quantity: Quantity, theory_label: str, options: Options
) -> tuple[Legend, Legend]:
    """Draws the panels of one quantity. Returns the series legend and the symbol legend."""
    points, layout = spec.results.points, spec.layout
    limits = compute_value_range(spec, quantity, options)
    x_axis = GridAxis(points[layout.x], spec.labeler, options.xscale)
    series_legend: Legend = {}
    symbol_legend: Legend = {}
    panel: MapPanel | LinePanel
    for axes, indices in zip(panels, make_index_combinations(points, layout.panels), strict=True):
        axes.set_title(
            page.wrap_text(spec.labeler.format_point(points, indices), ", ", 0.75 * page.panel_width)
        )
        if layout.map_axis:
            panel = MapPanel(axes, x_axis, GridAxis(points[layout.map_axis], spec.labeler), limits, quantity)
            panel.draw(
                spec.results.select_indices(indices).points, all_points=points, thresholds=options.theory
            )
        else:
            panel = LinePanel(axes, x_axis, limits, quantity, theory_label)
            panel.draw(spec.results.select_indices(indices), layout, spec.labeler, thresholds=options.theory)
            series_legend |= panel.series_legend
        symbol_legend |= panel.symbol_legend
        x_axis.configure_axis(axes, "x")
        if options.xlim:
            axes.set_xlim(*options.xlim)
    if layout.map_axis:
        add_colorbar(panels, points, limits, quantity, theory_label)
    return series_legend, symbol_legend


def count_columns(spec: PlotSpec, panel_count: int) -> int:
    total_panel_count = panel_count * len(spec.quantities)
    if len(spec.layout.panels) > 1 and spec.results.points.sizes[spec.layout.panels[-1]] <= 4:
        return spec.results.points.sizes[spec.layout.panels[-1]]
    if len(spec.quantities) > 1 and 1 < panel_count <= 4:
        return panel_count
    return total_panel_count if total_panel_count <= 3 else math.ceil(math.sqrt(total_panel_count))


def make_figure(points: xr.Dataset, options: Options) -> Figure:
    spec = make_plot_spec(points, options)
    panel_count = len(make_index_combinations(spec.results.points, spec.layout.panels))
    total_panel_count = panel_count * len(spec.quantities)
    column_count = min(options.columns or count_columns(spec, panel_count), total_panel_count)
    theory_label, notes = describe_theory(spec)
    notes += describe_missing_theory(spec)
    has_trials = bool(spec.results.points["trials"].any())
    if spec.layout.map_axis and has_trials:
        notes = []  # a heat map of simulated values shows no theory
    with matplotlib.rc_context(make_rc_params(options.size)):
        page = Page(math.ceil(total_panel_count / column_count), column_count, options.size, options.dpi)
        series_legend: Legend = {}
        symbol_legend: Legend = {}
        for index, quantity in enumerate(spec.quantities):
            row = [page.add_panel(index * panel_count + panel) for panel in range(panel_count)]
            new_series_legend, new_symbol_legend = draw_quantity(
                page, row, spec, quantity, theory_label, options
            )
            series_legend, symbol_legend = (
                series_legend | new_series_legend,
                symbol_legend | new_symbol_legend,
            )
        spec.labeler.check_all_used()
        if INTERVAL_LABEL in symbol_legend:
            symbol_legend.pop(SIMULATION_LABEL, None)
        if OFF_SCALE_LABEL in symbol_legend:
            for axes in page.figure.axes:
                axes.tick_params(axis="x", which="both", pad=ARROW_TICK_PAD)

        if options.title is None:
            include_size = has_trials or theory_label != LIMIT_LABEL
            phrases = spec.labeler.format_fixed_keys(spec.results.points, include_size)
            if has_trials and spec.layout.x != "iteration" and has_fixed_iteration_count(spec.results.points):
                phrases.append(spec.labeler.format_key_value("iterations", points.attrs["iterations"]))
            page.set_title(phrases, ", ")
        elif options.title:
            page.set_title(escape_mathtext(options.title).split(" "), " ")
        for legend in filter(None, (series_legend, symbol_legend)):
            page.add_legend(legend)
        for index, message in enumerate(notes):
            (page.add_note if index < MAX_NOTE_COUNT else print_warning)(message)
        return page.finalize_layout()
