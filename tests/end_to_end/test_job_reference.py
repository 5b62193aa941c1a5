"""The examples of docs/jobs.md behave as documented."""

import re
import shlex

PAGE = "docs/jobs.md"


def test_commands_run(haarvest, read_code_blocks):
    (haarvest.directory / "ber.toml").write_text(read_code_blocks(PAGE, "toml")[0])
    for line in "".join(read_code_blocks(PAGE, "sh")).splitlines():
        launcher, arguments = line.split("haarvest ")
        haarvest(*shlex.split(arguments), ranks=2 if launcher else None)
    assert haarvest.load_results("all.h5").ebn0_db.size == 11


def test_prior_table_example_runs(haarvest, read_code_blocks):
    (haarvest.directory / "job.toml").write_text(read_code_blocks(PAGE, "toml")[1])
    haarvest("run", "job.toml")
    assert haarvest.load_results().mse < 0.01


def test_ranges_expand_to_documented_values(haarvest, repository_root):
    section = (repository_root / PAGE).read_text().split("## Lists and ranges")[1].split("\n## ")[0]
    rows = re.findall(r"(?m)^\| (`.*`) \| (.*?)(?:\. .*)? \|$", section)
    assert len(rows) > 5
    job = haarvest.write_job(matrix="wbes", prior="gaussian", inputs=8, beta=2, trials=0)
    for spellings, values in rows:
        for spelling in re.findall("`(.*?)`", spellings):
            haarvest("run", job, f"snr_db={spelling}", "--overwrite")
            assert haarvest.load_results().snr_db.values.tolist() == [
                float(value) for value in values.split(",")
            ]
