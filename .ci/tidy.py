#!/usr/bin/env python3
"""Runs clang-tidy on the sources of a configured build: all of them, or those under the given paths.

    .ci/tidy.py build [PATH ...]

Most of the time goes into parsing Eigen and the standard library, again for every file. So the files of a
whole directory are joined and checked as one. Those that do not compile there, as when two of them use one
private name, are joined and checked again without the others. `./bootstrap tools` installs clang-tidy.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# From version 22 on, clang-tidy skips the libraries' headers, which makes it four times as fast here.
TIDY_COMMAND = [f"{ROOT}/build-tools/bin/clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy"]


def has_unused_using(source: str) -> bool:
    """Among joined files, another file's use of the name would hide this."""
    text = (ROOT / source).read_text()
    return any(text.count(name) == 1 for name in re.findall(r"(?m)^using [\w:]+::(\w+);", text))


def get_group(source: str) -> str:
    """Files of one group are joined."""
    parts = Path(source).parts
    return source if has_unused_using(source) else "/".join(parts[: 2 if parts[0] == "tests" else 1])


def join_sources(sources: list[str]) -> list[tuple[str, str]]:
    """Each line, and its source location. The includes come first, and only once for all files."""
    includes: list[tuple[str, str]] = []
    code: list[tuple[str, str]] = []
    for source in sources:
        included = {line for line, _ in includes}
        for line_number, line in enumerate((ROOT / source).read_text().splitlines(), 1):
            if line not in included:
                (includes if line.startswith("#include") else code).append((line, f"{source}:{line_number}"))
            included.discard(line)
    return includes + code


def run_clang_tidy(sources: list[str], flags: list[str]) -> list[str]:
    """The diagnostics for the joined files, each with its notes."""
    lines = join_sources(sources)
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as file:
        print(*(line for line, _ in lines), sep="\n", file=file, flush=True)
        command = [*TIDY_COMMAND, file.name, "--", *flags, "-w", "-ferror-limit=0"]
        result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode < 0 or (result.returncode > 0 and not result.stdout):
        sys.exit(f"clang-tidy failed:\n{result.stderr}")
    text = re.sub(re.escape(file.name) + r":(\d+)", lambda match: lines[int(match[1]) - 1][1], result.stdout)
    return [diagnostic for diagnostic in re.split(r"(?m)^(?=\S+:\d+:\d+: error: )", text) if diagnostic]


def find_source(diagnostic: str) -> str | None:
    """The first source file that it names. A diagnostic in a header may name none."""
    match = re.search(r"(?m)^(\S+\.cpp):\d+:\d+: ", diagnostic)
    return match[1] if match else None


def collect_diagnostics(sources: list[str], flags: list[str]) -> list[str]:
    diagnostics = run_clang_tidy(sources, flags)
    failed_sources = {find_source(text) for text in diagnostics if "[clang-diagnostic-error]" in text}
    if not failed_sources or len(sources) == 1:
        return diagnostics
    retry_sources = [source for source in sources if source in failed_sources]
    if None in failed_sources or retry_sources == sources:
        half = len(sources) // 2
        return collect_diagnostics(sources[:half], flags) + collect_diagnostics(sources[half:], flags)
    return [text for text in diagnostics if find_source(text) not in failed_sources] + collect_diagnostics(
        retry_sources, flags
    )


@cache
def get_standard_library_flags(compiler: str) -> list[str]:
    """Selects the libstdc++ headers of `compiler`. By itself, clang-tidy takes those of the system's GCC."""
    command = [compiler, "-E", "-v", "-x", "c++", os.devnull]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return ["-nostdinc++", *(f"-isystem{path}" for path in re.findall(r"(?m)^ (/\S*/c\+\+\S*)$", log))]


def main(build_directory: str, *paths: str) -> int:
    commands = {
        Path(entry["file"]).resolve(): entry["command"]
        for entry in json.loads(Path(build_directory, "compile_commands.json").read_text())
    }
    sources: dict[str, list[str]] = defaultdict(list)
    flags: dict[str, list[str]] = defaultdict(list)
    for source in subprocess.check_output(
        ["git", "ls-files", "--", *paths], cwd=ROOT, text=True
    ).splitlines():
        if command := commands.get(ROOT / source):
            group = get_group(source)
            arguments = shlex.split(command.replace(" -isystem ", " -isystem"))
            sources[group].append(source)
            source_flags = arguments[1 : arguments.index("-o")] + get_standard_library_flags(arguments[0])
            flags[group] += [flag for flag in source_flags if flag not in flags[group]]
        elif source.endswith(".cpp"):
            print(f"not checked, since {build_directory} does not compile it: {source}")

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        diagnostics = dict.fromkeys(
            chain.from_iterable(pool.map(collect_diagnostics, sources.values(), flags.values()))
        )
    print(*diagnostics, sep="", end="")
    return int(bool(diagnostics))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
