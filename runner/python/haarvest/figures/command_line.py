"""The arguments of `haarvest plot`."""

import argparse
from pathlib import Path

from .options import SCALES, Options, UsageError

EXAMPLES = """Examples:
  haarvest plot ber.h5
  haarvest plot ber.h5 -o trace.png --x iteration --y mse --select ebn0_db=4,6 --panels matrix
  haarvest plot ber.h5 --y mse --db --rename turbo=VAMP --title '' --size 3.5 2.8
"""


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="haarvest plot",
        description="Draw a result file: markers for simulation, lines for theory.\n"
        "Defaults are chosen from the contents of the file.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_argument = parser.add_argument
    add_argument("file", type=Path, metavar="FILE.h5")
    add_argument(
        "-o", "--output", type=Path, metavar="FIGURE", help=".pdf, .png or .svg; by default ./FILE.pdf"
    )
    add_argument(
        "--x", type=str.lower, metavar="AXIS", help="the horizontal axis: an axis of the job, or iteration"
    )
    add_argument(
        "--y", metavar="NAME,...", help="ber, ser, mse, nmse, thresholds, or any variable of the file"
    )
    add_argument(
        "--select", action="append", default=[], metavar="AXIS=VALUE,...", help="keep only these values"
    )
    add_argument("--series", metavar="AXIS,...", help="axes that give curves within a panel")
    add_argument("--panels", metavar="AXIS,...", help="axes that give panels")
    add_argument("--columns", type=int, metavar="N", help="the number of panels in a row")
    add_argument("--map", type=str.lower, metavar="AXIS", help="draw a heat map with this vertical axis")
    add_argument("--lines", action="store_true", help="draw curves, never a heat map")
    add_argument("--no-theory", dest="theory", action="store_false", help="draw only the simulation")
    add_argument("--db", action="store_true", help="give squared errors, and their --ylim, in dB")
    add_argument(
        "--rename", action="append", default=[], metavar="OLD=NEW", help="a new label for a value or a curve"
    )
    for axis, role in ("x", "the horizontal axis"), ("y", "the quantity drawn"):
        add_argument(
            f"--{axis}lim", type=float, nargs=2, metavar=("LOW", "HIGH"), help=f"the limits of {role}"
        )
        add_argument(f"--{axis}scale", choices=SCALES, help=f"the scale of {role}")
    add_argument("--title", metavar="TEXT", help="by default the job's fixed keys; '' for none")
    add_argument(
        "--size", type=float, nargs=2, metavar=("W", "H"), help="exact inches of the page for each panel"
    )
    add_argument("--dpi", type=float, help="dots per inch of a PNG; 150 by default")
    return parser


def parse_assignments(texts: list[str], option: str) -> dict[str, str]:
    if malformed := [text for text in texts if "=" not in text]:
        raise UsageError(f"{option}: '{malformed[0]}' is not of the form NAME=VALUE")
    return dict(text.split("=", 1) for text in texts)


def parse_options(arguments: list[str]) -> tuple[Path, Options]:
    """Returns the path of the result file and the plot options."""
    keywords = vars(make_parser().parse_args(arguments))
    file = keywords.pop("file")
    keywords["output"] = keywords["output"] or Path(file.stem + ".pdf")
    if keywords["output"].resolve() == file.resolve():
        raise UsageError(f"-o {file} would overwrite the result file")
    pairs = {name: parse_assignments(keywords[name], f"--{name}") for name in ("select", "rename")}
    return file, Options.from_keywords(**keywords | pairs)
