"""The Python module and the program work after the system's libstdc++ is loaded, which may predate C++23."""

from pathlib import Path

import pytest

# toml++ throws the parse error, and Boost.Serialization writes to the module's streams. Both use the system's
# libstdc++, while the module uses its own.
STUDY_SCRIPT = """
    import pathlib, sys
    import haarvest

    assert "{library}" in pathlib.Path("/proc/self/maps").read_text()

    @haarvest.decoder("failing")
    def fail(H, y, noise_variance):
        raise KeyError("from the decoder")

    job = dict(matrix="gaussian", size="8x4", prior="qpsk", snr_db=[3, 6], decoder="lmmse", trials=200)
    results = haarvest.run(**job, output="study.h5", **{options})
    assert results.ranks == {rank_count} and (results.trials == 200).all() and (results.bit_errors > 0).all()

    for arguments, keys, exception, message in [
        (["malformed.toml"], dict(), ValueError, "malformed.toml"),
        ([], job | dict(decoder="failing") | {options}, Exception, "from the decoder"),
    ]:
        try:
            haarvest.run(*arguments, **keys)
        except exception as error:
            assert message in str(error), error
        else:
            sys.exit("expected an exception")
"""


@pytest.fixture(autouse=True)
def preloaded_library(haarvest, build):
    """Preloads the oldest libstdc++ of the system, and its libgcc_s, into every process of the test."""
    libraries = list(Path("/usr").glob("lib/*-linux-gnu/libstdc++.so.6.0.*[0-9]"))
    if not libraries or not build.cache["Boost_DIR"].startswith("/usr/lib"):
        pytest.skip("needs a build with the system's libraries; others may require a newer libstdc++")
    library = min(libraries, key=lambda path: int(path.suffix[1:]))
    haarvest.environment["LD_PRELOAD"] = f"{library} {library.with_name('libgcc_s.so.1')}"
    (haarvest.directory / "malformed.toml").write_text("inputs = [\n")
    return library


@pytest.mark.parametrize(("options", "rank_count"), [({}, 1), ({"ranks": 2}, 2)])
def test_module_runs_and_propagates_exceptions(haarvest, preloaded_library, options, rank_count):
    script = STUDY_SCRIPT.format(library=preloaded_library, options=options, rank_count=rank_count)

    process = haarvest.start_python(script)
    _, log = process.communicate(timeout=120)

    assert process.returncode == 0, log


def test_program_runs_and_reports_parse_errors(haarvest):
    job = haarvest.write_job(matrix="gaussian", size="8x4", prior="qpsk", snr_db=[3, 6], trials=200)

    haarvest("run", job, ranks=2)

    assert (haarvest.load_results().trials == 200).all()
    assert "malformed.toml" in haarvest("run", "malformed.toml", expected_status=2).stderr
