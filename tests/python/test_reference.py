"""Rows of tests/reference that need more trials than the unit tests have time for."""

import csv

import haarvest as hv


def test_ep_matches_reference_on_correlated_antennas(repository_root):
    with open(repository_root / "tests/reference/mimo.csv") as table:
        (row,) = (r for r in csv.DictReader(table) if r["decoder"] == "ep" and float(r["correlation"]) > 0)
    job = dict(matrix="kronecker", decoder="ep", prior=row["prior"], size="{outputs}x{inputs}".format(**row))
    job |= dict.fromkeys(["input_correlation", "output_correlation"], float(row["correlation"]))
    job |= dict(snr_db=float(row["snr_db"]), trials=80_000)

    assert hv.run(**job, iterations=10, damping=0.9).ber < 1.15 * float(row["ber"])
    assert hv.run(**job).ber_low < float(row["ber"])
