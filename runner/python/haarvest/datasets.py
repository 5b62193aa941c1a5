"""Results as xarray Datasets."""

from __future__ import annotations

import os
from typing import Any

import xarray

from . import _core
from .keywords import FilePath, make_job_source


def make_dataset(group: _core.Group) -> xarray.Dataset:
    """Stores the subgroups `curves` and `pooled` in the Dataset's `encoding`, where `plot` reads them."""
    attributes = dict(group["attributes"])
    coordinate = None if group["groups"] else attributes.pop("coordinates", None)
    dataset = xarray.Dataset(group["variables"], attrs=attributes)
    if coordinate:
        dataset = dataset.set_coords(coordinate)
    dataset.encoding.update({name: make_dataset(subgroup) for name, subgroup in group["groups"].items()})
    return dataset


def theory(job: FilePath | None = None, /, **keys: Any) -> xarray.Dataset:
    """Computes the theoretical predictions of a job, without trials. Needs no size and writes no file.

    The Dataset has the variables of `run`; the simulated ones are NaN.

    >>> haarvest.theory(matrix="wbes", prior="bpsk", beta=1.1, ebn0_db=[4, 6]).theory_ber.shape
    (2,)
    """
    return make_dataset(_core.compute_theory(make_job_source(job, keys | {"trials": 0})))


def open(path: FilePath) -> xarray.Dataset:
    """Loads a result file, even while its job runs. Variables missing from an older format are NaN.

    >>> haarvest.run(matrix="wbes", prior="bpsk", inputs=16, beta=1, snr_db=[3, 6], output="job.h5").ber.dims
    ('snr_db',)
    >>> haarvest.open("job.h5").ber_trace.dims
    ('snr_db', 'iteration')
    """
    dataset = make_dataset(_core.read_results(os.fspath(path)))
    # The stored attributes identify the build that wrote the file, and include user metadata.
    with xarray.open_dataset(path) as stored:
        dataset.attrs = stored.attrs
    dataset.encoding["source"] = os.path.abspath(path)
    return dataset
