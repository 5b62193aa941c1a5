"""Help, usage errors and `list`."""

import re

import pytest

COMMANDS = ["run", "show", "plot", "merge", "replay", "list"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(haarvest, command):
    assert re.search(rf"(?is)example.*haarvest {command}", haarvest(command, "--help").stdout)


def test_overview_lists_every_command(haarvest):
    overview = haarvest("--help").stdout
    assert all(re.search(rf"^ +{command} ", overview, re.MULTILINE) for command in COMMANDS)
    assert haarvest(expected_status=2).stderr == overview


def test_version_includes_commit(haarvest):
    assert re.match(r"haarvest \d+\.\d+\.\d+ \(commit \S+\)", haarvest("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["rnu", "job.toml"], '"rnu" is not a command: choose run, show'),
        (["run"], "job"),
        (["run", "job.toml", "--time-limit", "soon"], "--time-limit"),
        (["run", "job.toml", "--fast"], "--fast"),
        (["run", "job.toml", "--trials", "5"], "key=value"),
        (["merge", "a.h5", "-o", "all.csv"], "`haarvest show --csv`"),
        (["merge", "a.h5"], "--output"),
        (["replay", "a.h5", "-o", "b.h5", "--trial", "-1"], "--trial"),
        (["run", "missing.toml"], "missing.toml"),
    ],
)
def test_usage_error_reports_cause(haarvest, arguments, expected_message):
    result = haarvest(*arguments, expected_status=2)
    assert expected_message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(("argument", "expected_message"), [("--fast", "--fast"), ("trails=5", "`trials`")])
def test_usage_error_is_reported_once_under_mpi(haarvest, argument, expected_message):
    job = haarvest.write_job(matrix="wbes", prior="bpsk", inputs=16, beta=1, snr_db=3)
    assert haarvest("run", job, argument, ranks=3, expected_status=2).stderr.count(expected_message) == 1


def test_options_and_overrides_are_accepted_in_any_order(haarvest):
    job = haarvest.write_job("my.job.toml", matrix="wbes", prior="bpsk", inputs=16, beta=1, snr_db=3)
    haarvest("run", job, "snr_db=[-2,4]", "--time-limit", "1h", "trials=3")
    haarvest("run", "-o", "other.h5", job, "trials=2")
    assert haarvest.load_results("my.job.h5").trials.sel(snr_db=-2) == 3
    assert haarvest.load_results("other.h5").trials == 2


def test_stdout_write_error_exits_with_status_1(haarvest):
    with open("/dev/full", "w") as full_device:
        haarvest("--version", stdout=full_device, expected_status=1)


def test_list_shows_components_and_keys(haarvest):
    text = haarvest("list").stdout
    for name in ["wbes", "qam64", "quantizer", "turbo", "sparsity", "damping", "ebn0_db", "stop_at_errors"]:
        assert re.search(rf"^  {name} ", text, re.MULTILINE), name
    assert all(name in text for name in ("vamp", "assumed_prior", "assumed_sparsity"))
