"""Entry point of `python -m haarvest` and of pip's `haarvest` script. The executable calls it for `plot`."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

PROGRAM_PATH = Path(__file__).parent / "bin/haarvest"


def run_plot_command(arguments: list[str]) -> int:
    try:
        from .figures import main

        return main(arguments)
    except ModuleNotFoundError as error:
        print(
            f"haarvest: plot needs xarray, netCDF4 and Matplotlib, but {sys.executable} lacks {error.name}. "
            "Install them, or set HAARVEST_PYTHON to an interpreter that has them",
            file=sys.stderr,
        )
        return 1


def main() -> NoReturn:
    if sys.argv[1:2] == ["plot"]:
        sys.exit(run_plot_command(sys.argv[2:]))
    if not PROGRAM_PATH.exists():
        sys.exit(
            "haarvest: only the pip package includes the executable; run this build's `haarvest` instead"
        )
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores SIGPIPE, and execv would inherit that
    os.execv(PROGRAM_PATH, [str(PROGRAM_PATH), *sys.argv[1:]])


if __name__ == "__main__":
    main()
