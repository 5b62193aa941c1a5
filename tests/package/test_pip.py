"""The last commit of haarvest, installed by pip from a git URL into a fresh environment.

Nothing is downloaded: the Python libraries are the system's, and the build backend is that of
`./bootstrap tools`.
"""

import subprocess
import sys

# With these options and the same layout as the build under test, a compiler cache has most of the objects.
COPIED_OPTIONS = [
    "CMAKE_C_COMPILER",
    "CMAKE_CXX_COMPILER",
    "CMAKE_CXX_COMPILER_LAUNCHER",
    "CMAKE_COMPILE_WARNING_AS_ERROR",
    "CMAKE_PREFIX_PATH",
    "HAARVEST_ARCH",
]


def test_pip_installs_package_and_program(
    haarvest, build, repository_root, check_python_package, tmp_path_factory
):
    environment, backend, scratch = map(tmp_path_factory.mktemp, ["environment", "backend", "scratch"])
    subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", environment], check=True)
    for name in ["scikit_build_core", "packaging", "pathspec"]:
        paths = repository_root.glob(f"build-tools/lib/*/site-packages/{name}*")
        for package in {path.resolve() for path in paths}:
            (backend / package.name).symlink_to(package)

    options = [f"cmake.define.{name}={build.cache[name]}" for name in COPIED_OPTIONS if name in build.cache]
    settings = [f"--config-settings={option}" for option in ["build-dir=build", *options]]
    offline = ["--no-index", "--no-build-isolation"]
    variables = {
        "PYTHONPATH": str(backend),
        "TMPDIR": str(scratch),
        "CCACHE_BASEDIR": str(scratch),
        "CMAKE_EXECUTABLE": build.cache["CMAKE_COMMAND"],
    }
    subprocess.run(
        [environment / "bin/pip", "install", *offline, *settings, f"git+{repository_root.as_uri()}"],
        env=haarvest.environment | variables,
        check=True,
    )

    check_python_package(environment / "bin/python", {"PYTHONPATH": ""})
    haarvest.path = environment / "bin/haarvest"
    haarvest("run", repository_root / "jobs/demo.toml", "trials=4", ranks=2)
    haarvest("plot", "demo.h5", "-o", "demo.png")
    assert (haarvest.load_results("demo.h5").trials == 4).all()
    assert (haarvest.directory / "demo.png").exists()
