"""Plot options, from the command line or from Python, and their validation."""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

FORMATS = (".pdf", ".png", ".svg")
SCALES = ("linear", "log")


class UsageError(ValueError):
    """Invalid options or an invalid result file. The command exits with status 2."""


def print_warning(message: str) -> None:
    print(f"haarvest: {message}", file=sys.stderr)


def to_string_list(value: Any) -> list[str]:
    """Converts a scalar, an iterable or a comma-separated string to a list of strings."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    value = value.tolist() if hasattr(value, "tolist") else value
    return [str(item) for item in value] if isinstance(value, Iterable) else [str(value)]


@dataclass
class Options:
    output: Path | None = None
    x: str | None = None
    y: list[str] = field(default_factory=list)
    select: Mapping[str, list[str]] = field(default_factory=dict)
    series: list[str] = field(default_factory=list)
    panels: list[str] = field(default_factory=list)
    columns: int | None = None
    map: str | None = None
    lines: bool = False
    theory: bool = True
    db: bool = False
    rename: Mapping[str, str] = field(default_factory=dict)
    xlim: Sequence[float] | None = None
    ylim: Sequence[float] | None = None
    xscale: str | None = None
    yscale: str | None = None
    title: str | None = None
    size: Sequence[float] | None = None
    dpi: float = 150

    @classmethod
    def from_keywords(cls, **keywords: Any) -> "Options":
        """Validates `keywords`. Accepts a scalar in place of a list, and numbers in place of strings."""
        option_names = [option.name for option in fields(cls)]
        if unknown := sorted(set(keywords) - set(option_names)):
            raise UsageError(f"there is no option {unknown[0]}; the options are {', '.join(option_names)}")
        arguments = {name: value for name, value in keywords.items() if value is not None}
        for name in arguments.keys() & {"y", "series", "panels"}:
            arguments[name] = [item.lower() for item in to_string_list(arguments[name])]
        for name in arguments.keys() & {"select", "rename"}:
            if not isinstance(arguments[name], Mapping):
                raise UsageError(f"{name} must be a dict, not {arguments[name]!r}")
        arguments["select"] = {
            axis: to_string_list(values) for axis, values in arguments.get("select", {}).items()
        }
        arguments["rename"] = {str(old): str(new) for old, new in arguments.get("rename", {}).items()}
        options = cls(**arguments)
        options.validate()
        return options

    def validate(self) -> None:
        if self.output and self.output.suffix.lower() not in FORMATS:
            raise UsageError(f"output file {self.output} must end in one of {', '.join(FORMATS)}")
        if self.output and not self.output.parent.is_dir():
            raise UsageError(f"output directory {self.output.parent} does not exist")
        if self.map and self.lines:
            raise UsageError("--map and --lines are mutually exclusive")
        for name, limits in ("--xlim", self.xlim), ("--ylim", self.ylim):
            if limits and not (len(limits) == 2 and -math.inf < limits[0] < limits[1] < math.inf):
                raise UsageError(f"{name} needs two finite numbers, the lower one first; got {limits}")
        if {self.xscale, self.yscale} - {None, *SCALES}:
            raise UsageError(
                f"--xscale and --yscale must be linear or log; got {self.xscale} and {self.yscale}"
            )
        if self.db and self.yscale:
            raise UsageError("--db and --yscale are mutually exclusive")
        if self.size and not (len(self.size) == 2 and all(1.5 <= inches <= 20 for inches in self.size)):
            raise UsageError(f"--size needs a width and a height from 1.5 to 20 inches; got {self.size}")
        if self.columns is not None and self.columns < 1:
            raise UsageError(f"--columns must be at least 1; got {self.columns}")
        if not 30 <= self.dpi <= 1200:
            raise UsageError(f"--dpi must be from 30 to 1200; got {self.dpi}")
