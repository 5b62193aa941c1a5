"""Which edits of a user's project change the revisions of its components. Nothing is compiled here."""

import re
import shutil

import pytest

PROJECT = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.25)
        project(study CXX)
        add_subdirectory(tools)
        add_subdirectory(program)
    """,
    "tools/CMakeLists.txt": """
        add_library(tools STATIC filter.cpp)
        target_include_directories(tools PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
    """,
    "tools/filter.cpp": "double filter(double x) { return x; }",
    "tools/include/shrink.hpp": '#include "detail/gain.hpp"',
    "tools/include/detail/gain.hpp": "const double gain = 1;",
    "tools/include/unused.hpp": "",
    "program/CMakeLists.txt": """
        find_package(haarvest REQUIRED COMPONENTS library)
        add_executable(study decoder.cpp twin.cpp prior.cpp)
        target_link_libraries(study PRIVATE haarvest::library "$<LINK_LIBRARY:WHOLE_ARCHIVE,tools>")
        target_compile_definitions(study PRIVATE STEPS=3 DATA="${CMAKE_SOURCE_DIR}/data")
    """,
    "program/decoder.cpp": "#include <shrink.hpp>\nconst Registration<Algorithm> decoder;",
    "program/twin.cpp": '#include "shrink.hpp"\nconst Registration<Algorithm> twin;',
    "program/prior.cpp": "#include <haarvest/priors/generic.hpp>\nconst Registration<Prior> prior;",
}
DECODERS = {"decoder.cpp", "twin.cpp"}
COMPONENTS = DECODERS | {"prior.cpp"}


def compute_revisions(project, build, prefix):
    build.build_project(project, prefix=prefix, target="study_revisions")
    text = (project / "build/CMakeFiles/haarvest/study_revisions.cpp").read_text()
    digests = dict(re.findall(r'R"\((.*)\)", "(\w+)"', text))
    return {name: digests[name] for name in COMPONENTS}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("my project")
    for name, text in PROJECT.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("program/prior.cpp", "prior;", "other;", {"prior.cpp"}),
        ("program/decoder.cpp", "decoder;", "other;", DECODERS),
        ("tools/include/detail/gain.hpp", "1", "2", DECODERS),
        ("tools/filter.cpp", "return x", "return -x", COMPONENTS),
        ("program/CMakeLists.txt", "STEPS=3", "STEPS=4", COMPONENTS),
        ("tools/include/unused.hpp", "", "int unused;", set()),
    ],
)
def test_edit_changes_only_dependent_revisions(project, build, prefix, file, old, new, changed):
    before = compute_revisions(project, build, prefix)
    (project / file).write_text(PROJECT[file].replace(old, new))
    after = compute_revisions(project, build, prefix)
    assert {name for name in COMPONENTS if after[name] != before[name]} == changed


def test_revisions_ignore_project_path_and_haarvest_sources(project, build, prefix, tmp_path):
    moved = shutil.copytree(project, tmp_path / "moved", ignore=shutil.ignore_patterns("build"))
    newer = shutil.copytree(prefix, tmp_path / "newer")
    with (newer / "include/haarvest/priors/generic.hpp").open("a") as header:
        header.write("// changed\n")
    assert compute_revisions(moved, build, newer) == compute_revisions(project, build, prefix)
