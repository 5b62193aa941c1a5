"""An older compiler is rejected at configuration, by the source tree and by the installed package."""

import subprocess

import pytest


@pytest.mark.parametrize("use_installed_package", [False, True])
def test_rejects_gcc_15(build, prefix, repository_root, tmp_path, use_installed_package):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(study CXX)\nfind_package(haarvest REQUIRED)\n"
    )
    (tmp_path / "mock_version.cmake").write_text("set(CMAKE_CXX_COMPILER_VERSION 15.3.0)\n")
    source_directory = tmp_path if use_installed_package else repository_root
    command = [build.cache["CMAKE_COMMAND"], "-S", source_directory, "-B", tmp_path / "build"]
    options = [*build.get_tool_options(prefix), f"-DCMAKE_PROJECT_INCLUDE={tmp_path}/mock_version.cmake"]

    result = subprocess.run([*command, *options], capture_output=True, text=True)

    assert result.returncode != 0
    assert "requires GCC 16 or later" in result.stderr and "15.3.0" in result.stderr
