"""Figures of results: `haarvest plot` and `haarvest.plot`.

To adapt them, copy this directory as `myplot` and run `python3 -m myplot FILE.h5`.
"""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .command_line import parse_options
from .options import Options, UsageError

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

__all__ = ["draw", "main"]


def draw(
    results: "xr.Dataset | str | os.PathLike[str]",
    output: "str | os.PathLike[str] | None" = None,
    **options: Any,
) -> "Figure":
    """Draws results, or the result file at a path, and saves the figure to `output` if that is given.

    The keywords are the options of `haarvest plot`: x, y, select, series, panels, columns, map, lines,
    theory, db, rename, xlim, ylim, xscale, yscale, title, size and dpi. An invalid one raises ValueError.

        figure = haarvest.plot(results, y="ser", select={"size": "8x8"}, rename={"mine": "proposed"})
        figure.axes[0].axhline(1e-3)
        figure.savefig("ser.pdf")
    """
    plot_options = Options.from_keywords(output=None if output is None else Path(output), **options)
    return render_figure(results, plot_options)


def render_figure(results: "xr.Dataset | str | os.PathLike[str]", options: Options) -> "Figure":
    # Imported lazily, so that --help and usage errors do not load xarray and Matplotlib.
    from .figure import make_figure
    from .result_reader import open_results

    with open_results(results) as points:
        figure = make_figure(points, options)
    if options.output:
        figure.savefig(options.output)
    return figure


def main(arguments: list[str]) -> int:
    """`haarvest plot`. Returns the exit status."""
    # Reading needs no lock, and with locking HDF5 rejects a file that another process has open for writing.
    os.environ["HDF5_USE_FILE_LOCKING"] = "FALSE"
    try:
        file, options = parse_options(arguments)
        render_figure(file, options)
    except (UsageError, OSError) as error:
        print(f"haarvest: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    print(options.output)
    return 0
