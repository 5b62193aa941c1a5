"""The tutorial's project, with the last commit of haarvest fetched by git."""

import pytest


# Each version of the tutorial would compile all of haarvest again.
@pytest.mark.parametrize("tutorial", ["released"], indirect=True)
def test_fetch_content_project_builds_and_runs(haarvest, build, tutorial, repository_root):
    fetch = tutorial["instead of find_package"]
    files = {name: tutorial[name] for name in ["soft_amp.cpp", "sparse.toml", "CMakeLists.txt"]}
    for name, text in files.items():
        (haarvest.directory / name).write_text(text.replace("find_package(haarvest REQUIRED)", fetch))
    fast_build_options = [
        "-DCMAKE_BUILD_TYPE=None",
        "-DHAARVEST_PRECOMPILE=ON",
        "-DCMAKE_CXX_COMPILER_LAUNCHER=",
    ]
    build.build_project(haarvest.directory, f"-DHAARVEST_URL={repository_root.as_uri()}", *fast_build_options)

    haarvest.path = haarvest.directory / "build/study"
    haarvest("run", "sparse.toml", "inputs=512", "snr_db=[20,30]", "trials=4", ranks=2)
    haarvest("plot", "sparse.h5", "-o", "sparse.png")
    results = haarvest.load_results("sparse.h5")
    assert (results.mse < 0.05).all()
    assert "soft_amp@source-" in str(results.revisions.values)
