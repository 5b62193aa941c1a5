"""Shared by the tests of `haarvest plot`: jobs, and queries of a rendered figure."""

import dataclasses

import numpy as np

from haarvest import figures
from haarvest.figures.command_line import parse_options

BINARY = {"matrix": "wbes", "prior": "bpsk", "inputs": 64, "beta": 1.1, "ebn0_db": 4, "trials": 20}
SPARSE = {"matrix": "dft", "prior": "bernoulli_gaussian", "sparsity": 0.2, "inputs": 64, "ratio": 0.7}


def run_job(haarvest, **keys):
    haarvest("run", haarvest.write_job(**keys))
    return haarvest.directory / "job.h5"


def plot_file(file, *arguments):
    """Renders the figure as `haarvest plot` does, without saving it."""
    path, options = parse_options([str(file), *arguments])
    return figures.render_figure(path, dataclasses.replace(options, output=None))


def find_artists(axes, gid):
    return [artist for artist in axes.get_children() if artist.get_gid() == gid]


def get_data_coordinates(line):
    """Returns the points of `line` in data coordinates, whichever transform it has."""
    return (line.get_transform() - line.axes.transData).transform(line.get_xydata())


def get_marker_heights(axes, curve):
    """Returns the y coordinates of the markers of `curve`'s series, on or off scale, in x order."""
    markers = [*curve.get_xydata()[curve.get_markevery()]]
    for line in find_artists(axes, "upper_bound"):
        if line.get_color() == curve.get_color():
            markers.extend(get_data_coordinates(line))
    return np.array([y for _, y in sorted(map(tuple, markers))])


def get_legend_labels(figure):
    return [text.get_text() for entries in figure.legends for text in entries.get_texts()]


def get_figure_texts(figure):
    """Returns the title and the notes, each on one line."""
    return [text.get_text().replace("\n", " ") for text in figure.texts]
