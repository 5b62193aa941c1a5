"""Runs docs/tutorial.md in an empty directory."""

import os
import re
import shlex
import subprocess
import sys

import pytest


@pytest.mark.slow
def test_tutorial_runs_as_written(haarvest, repository_root):
    page = (repository_root / "docs/tutorial.md").read_text()
    build = haarvest.path.parent
    # The test's own Python, and an mpirun that also works on one core.
    launcher = shlex.join(haarvest.make_command(ranks=2)[:-1])
    environment = haarvest.environment | {
        "PATH": f"{build}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(build / "python"),
    }

    output = ""
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if language == "sh":
            script = code.replace("python3", shlex.quote(sys.executable)).replace("mpirun -np 2", launcher)
            output += subprocess.check_output(
                ["sh", "-ec", script], cwd=haarvest.directory, env=environment, text=True, timeout=120
            )
        else:
            (haarvest.directory / code.split()[1]).write_text(code)

    assert all(
        (haarvest.directory / f"{name}.png").stat().st_size > 5000 for name in ("first", "channels", "ridge")
    )
    first = haarvest.load_results("first.h5")
    assert first.ber.shape == (2, 9) and (first.trials == 400).all() and (first.outputs_used == 465).all()
    ser = haarvest.load_results("channels.h5").ser.sel(snr_db=14)
    assert ser.sel(decoder="ep") < ser.sel(decoder="zf")
    ridge, lmmse = map(float, re.search(r"^ridge +(\S+).*\nlmmse +(\S+)", output, re.MULTILINE).groups())
    assert ridge == pytest.approx(lmmse, rel=1e-4)
