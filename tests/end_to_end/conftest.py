import pytest


@pytest.fixture(scope="session")
def sweep_file(make_program):
    """A read-only result file: two matrices at four unsorted values of `ebn0_db`, the highest error-free."""
    haarvest = make_program()
    keys = {"matrix": ["wbes", "gaussian"], "prior": "bpsk", "inputs": 64, "beta": 1.1, "trials": 20}
    haarvest("run", haarvest.write_job(**keys, ebn0_db=[4, 0, 2, 20]))
    return haarvest.directory / "job.h5"
