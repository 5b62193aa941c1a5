"""Every job in jobs/ is valid, and runs at a small size and plots with the manual's options."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from haarvest import figures
from haarvest.figures.command_line import parse_options

REPOSITORY_ROOT = Path(__file__).parents[2]
JOBS = sorted((REPOSITORY_ROOT / "jobs").glob("*.toml"))
MANUAL = (REPOSITORY_ROOT / "docs/figures.md").read_text()


def make_small_size_overrides(keys):
    overrides = ["trials=2", "iterations=4"]
    if "inputs" in keys:
        overrides.append("inputs=32")
    if "outputs" in keys:
        overrides.append(f"outputs={32 * keys['outputs'] // keys['inputs']}")
    # Two range axes indicate a heat map, which needs at least nine values on each.
    range_axes = [key for key, value in keys.items() if isinstance(value, dict) and "step" in value]
    if len(range_axes) == 2 and keys.get("trials") != 0:
        overrides += [
            f"{key}={{from={keys[key]['from']},to={keys[key]['to']},count=9}}" for key in range_axes
        ]
    return overrides


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.stem)
def test_job_runs_and_plots(haarvest, job):
    haarvest("run", job, *make_small_size_overrides(tomllib.loads(job.read_text())), "-o", "job.h5")

    results = haarvest.load_results()
    assert (results.trials == 2).all() and results.mse.notnull().all()
    commands = re.findall(rf"haarvest plot build/{job.stem}\.h5(.*)", MANUAL.replace("\\\n", ""))
    for arguments in commands or [""]:
        file, options = parse_options([str(haarvest.directory / "job.h5"), *shlex.split(arguments)])
        options.output = None
        gids = {
            artist.get_gid()
            for axes in figures.render_figure(file, options).axes
            for artist in axes.get_children()
        }
        assert gids & {"mse", "ber", "ser", "nmse", "mse_median"}


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.stem)
def test_job_and_its_figure_are_in_manual(job):
    assert f"jobs/{job.name}" in MANUAL and f"figures/{job.stem}.png" in MANUAL
    assert (REPOSITORY_ROOT / f"docs/figures/{job.stem}.png").is_file()


@pytest.mark.parametrize("page", ["baselines", "detectors", "learning", "phase_retrieval", "unknown_models"])
def test_manual_page_job_runs(haarvest, read_code_blocks, page):
    for text in read_code_blocks(f"docs/{page}.md", "toml"):
        (haarvest.directory / "job.toml").write_text(text)
        haarvest("run", "job.toml", "--overwrite", *make_small_size_overrides(tomllib.loads(text)))
    assert haarvest.load_results().mse.notnull().all()


def test_readme_matches_demo_job(read_code_blocks):
    assert read_code_blocks("README.md", "toml")[0] in (REPOSITORY_ROOT / "jobs/demo.toml").read_text()
