"""Executes a run in this process, or in the processes that `run(ranks=N)` launches with mpirun.

Launched processes execute this module. Rank 0 reads the request from a file and writes the result to the same
directory. The parent forwards a stop signal as one byte on rank 0's standard input. EOF counts as SIGINT.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import _core, decoders
from .keywords import JobSource

LogWriter = Callable[[bytes], None]

EXIT_INVALID_INPUT, EXIT_STOPPED = 2, 75  # exit statuses of the executable
SIGNAL_POLL_SECONDS = 0.05

# The user's environment overrides these.
DEFAULT_ENVIRONMENT = {
    # Each rank has one core.
    "OMP_NUM_THREADS": "1",
    # By default, Open MPI 4 and 5 reject more ranks than cores, and bind concurrent runs to the same cores.
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    # Notebooks in containers often run as root.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


@dataclass
class RunRequest:
    source: JobSource
    output: str
    time_limit: str | None
    checkpoint: str | None
    overwrite: bool
    use_progress_bar: bool


def run_in_process(request: RunRequest, write_log: LogWriter) -> _core.RunResult:
    return _core.run_job(
        request.source,
        request.output,
        request.time_limit,
        request.checkpoint,
        request.overwrite,
        write_log,
        request.use_progress_bar,
    )


def run_under_mpirun(request: RunRequest, ranks: int, write_log: LogWriter) -> _core.RunResult:
    serialized = decoders.serialize_decoders(_core.list_job_decoders(request.source))
    return _core.call_with_stop_signals(lambda: launch_ranks(request, serialized, ranks, write_log))


def launch_ranks(
    request: RunRequest, serialized: dict[str, bytes], ranks: int, write_log: LogWriter
) -> _core.RunResult:
    with tempfile.TemporaryDirectory(prefix="haarvest-") as directory:
        Path(directory, "request").write_bytes(pickle.dumps((request, serialized)))
        # Concurrent mpirun processes that share TMPDIR race to create their session directories.
        overrides = {"TMPDIR": directory, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        with subprocess.Popen(
            [_core.mpirun_path, "-n", str(ranks), sys.executable, "-P", "-m", __name__, directory],
            env=DEFAULT_ENVIRONMENT | os.environ | overrides,
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,  # SIGINT would make mpirun kill the ranks while they save
        ) as mpirun:
            stop_reason = supervise_mpirun(mpirun, write_log)
        result_path = Path(directory, "result")
        result: _core.RunResult | None = (
            pickle.loads(result_path.read_bytes()) if result_path.exists() else None
        )
    if stop_reason and (result is None or result["results"] is not None):
        message = f"Stopped by {stop_reason}.\nAny saved trials are in {request.output}"
        return {"status": EXIT_STOPPED, "message": message, "stop_reason": stop_reason, "results": None}
    if result is None:
        raise RuntimeError(
            f"mpirun exited with status {mpirun.returncode} and no result; see its stderr above"
        )
    return result


def supervise_mpirun(mpirun: subprocess.Popen[bytes], write_log: LogWriter) -> str:
    """Forwards stderr until EOF, and the first stop signal. Returns that signal's name, or an empty string.

    A later SIGINT terminates mpirun.
    """
    assert mpirun.stdin and mpirun.stderr
    stop_reason = ""
    poller = select.poll()
    poller.register(mpirun.stderr, select.POLLIN)
    while True:
        signal_name = _core.take_stop_reason()
        if signal_name and not stop_reason:
            stop_reason = signal_name
            with contextlib.suppress(BrokenPipeError):  # mpirun has exited
                mpirun.stdin.write(bytes([signal.Signals[signal_name]]))
        elif signal_name == "SIGINT":
            mpirun.terminate()
            raise KeyboardInterrupt
        if poller.poll(1000 * SIGNAL_POLL_SECONDS):
            if not (text := mpirun.stderr.read(4096)):
                return stop_reason
            write_log(text)


def raise_forwarded_signal() -> None:
    os.kill(os.getpid(), (os.read(0, 1) or [signal.SIGINT])[0])


def write_to_stderr(text: bytes) -> None:
    os.write(2, text)


def run_rank(directory: Path) -> None:
    is_root = _core.get_launch_info()[0] == 0
    request, serialized = pickle.loads(
        _core.broadcast((directory / "request").read_bytes() if is_root else b"")
    )
    decoders.deserialize_decoders(serialized)

    def run_and_store() -> None:
        if is_root:
            threading.Thread(target=raise_forwarded_signal, daemon=True).start()
        result = run_in_process(request, write_to_stderr)
        if is_root:
            (directory / "result").write_bytes(pickle.dumps(result))

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # for the exit, after the handlers are restored
    _core.call_with_stop_signals(run_and_store)


if __name__ == "__main__":
    run_rank(Path(sys.argv[1]))
