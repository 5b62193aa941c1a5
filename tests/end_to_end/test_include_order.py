"""A source file includes only headers of its own directory or of one that is listed before it."""

import re
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]

DIRECTORY_ORDERS = {
    "lib/haarvest": [
        *("numeric", "text", "random", "fft", "numerical_methods", "batched_linalg", "registry", "priors"),
        *("channels", "matrices", "statistics", "theory", "decoders", "detectors", "experiment", "inference"),
    ],
    "runner": [
        *("process", "output", "hdf5", "job", "input", "job_file", "scheduler", "execution", "result_file"),
        *("merge", "terminal", "preflight", "mpi", "commands", "python"),
    ],
}


def find_includes(root):
    """Yields each source below a directory of `root`, that directory, and each header that it includes."""
    for source in sorted((REPOSITORY / root).glob("*/**/*.[ch]pp")):
        directory = source.relative_to(REPOSITORY / root).parts[0]
        for header in re.findall(r'^#include "(.+)"', source.read_text(encoding="utf-8"), re.MULTILINE):
            yield source.relative_to(REPOSITORY), directory, header


@pytest.mark.parametrize("root", DIRECTORY_ORDERS)
def test_order_lists_every_directory(root):
    assert {directory for _, directory, _ in find_includes(root)} <= set(DIRECTORY_ORDERS[root])


@pytest.mark.parametrize("root", DIRECTORY_ORDERS)
def test_includes_follow_directory_order(root):
    prefixes = [
        f"{Path(name).name}/{directory}/" for name, order in DIRECTORY_ORDERS.items() for directory in order
    ]
    violations = []
    for source, directory, header in find_includes(root):
        later_prefixes = prefixes[prefixes.index(f"{Path(root).name}/{directory}/") + 1 :]
        if header.startswith((*later_prefixes, "runner/command_line.hpp")):
            violations.append(f"{source} includes {header}")
    assert violations == []
