"""An HDF5 that cannot open a file without its lock is rejected before anything is compiled."""

import subprocess

import pytest

FIND_MODULE_STUB = """
set(HDF5_VERSION {version})
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(HDF5 REQUIRED_VARS HDF5_VERSION VERSION_VAR HDF5_VERSION)
"""


@pytest.mark.parametrize("version", ["1.10.6", "1.12.0"])
def test_rejects_hdf5_without_h5pset_file_locking(build, repository_root, tmp_path, version):
    (tmp_path / "FindHDF5.cmake").write_text(FIND_MODULE_STUB.format(version=version))
    command = [
        build.cache["CMAKE_COMMAND"],
        "-S",
        repository_root,
        "-B",
        tmp_path / "build",
        *build.get_tool_options(),
    ]

    result = subprocess.run([*command, f"-DCMAKE_MODULE_PATH={tmp_path}"], capture_output=True, text=True)

    assert result.returncode != 0
    assert "1.10.7" in result.stderr
