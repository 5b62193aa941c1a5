"""`haarvest.run`."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from . import _core, decoders
from .keywords import FilePath, make_job_source
from .mpi_launcher import EXIT_INVALID_INPUT, EXIT_STOPPED, RunRequest, run_in_process, run_under_mpirun

if TYPE_CHECKING:
    import xarray


def run(
    job: FilePath | None = None,
    /,
    *,
    output: FilePath | None = None,
    ranks: int | None = None,
    overwrite: bool = False,
    time_limit: float | str | None = None,
    checkpoint: float | str | None = None,
    **keys: Any,
) -> xarray.Dataset:
    """Runs or resumes a job, and returns its results. Each axis of the job is a dimension.

    Under mpirun or srun, every rank calls it and gets the results.

    Args:
        job: a job file. Keywords replace its keys, and None removes one.
        output: the result file, which is resumed if it exists. Without it, no file is kept.
        ranks: the number of processes to launch with mpirun.
        overwrite: replaces `output` instead of resuming it.
        time_limit: the maximum run time, in seconds or as a string such as "90m".
        checkpoint: the interval between checkpoints; one minute by default.
        keys: job keys. `H` is a matrix (outputs, inputs) or a dataset (matrices, outputs, inputs).

    Raises:
        ValueError: the job is invalid. No trial has run.
        RuntimeError: a trial failed. Completed trials are saved, as in the next two cases.
        KeyboardInterrupt: after Ctrl-C.
        SystemExit: with status 75, after another signal or at the time limit.

    >>> haarvest.run(matrix="wbes", prior="bpsk", inputs=64, beta=1.1, ebn0_db=range(9)).ber.shape
    (9,)
    """
    rank, process_count = _core.get_launch_info()
    if ranks is not None and (not isinstance(ranks, Integral) or ranks < 1):
        raise ValueError(f"`ranks` must be an integer of at least 1, not {ranks!r}")
    if process_count != 1 and ranks not in (None, process_count):
        raise ValueError(f"`ranks` is {ranks}, but a launcher has already started the ranks: omit `ranks`")

    source = make_job_source(job, keys, "" if output is None or overwrite or rank > 0 else os.fspath(output))
    directory = tempfile.mkdtemp(prefix="haarvest-") if output is None else ""
    request = RunRequest(
        source,
        os.path.join(directory, "results.h5") if output is None else os.fspath(output),
        None if time_limit is None else str(time_limit),
        None if checkpoint is None else str(checkpoint),
        bool(overwrite),
        use_progress_bar=supports_progress_bar(),
    )
    revision_note = ""
    try:
        with decoders.activate_decoders():
            # On rank 0 alone, an exception would leave the other ranks waiting. The run reports it instead.
            with contextlib.suppress(ValueError):
                revision_note = decoders.describe_undigested_decoders(source) if rank == 0 else ""
            if output is not None:
                write_log(revision_note.encode())
            in_process = ranks in (None, 1) or process_count != 1
            result = (
                run_in_process(request, write_log)
                if in_process
                else run_under_mpirun(request, ranks or 1, write_log)
            )
        if result["results"] is None:
            if revision_note and "revision" in result["message"]:
                result["message"] += f"\n{revision_note.rstrip()}"
            raise_run_error(result, is_root=rank == 0)
        if output is None:
            Path(request.output).unlink(missing_ok=True)
    finally:
        # rmdir fails if the directory holds the checkpoint of an interrupted run, which must be kept.
        with contextlib.suppress(OSError):
            os.rmdir(directory)

    if output is not None and rank == 0:
        write_log(f"{result['message']}\n".encode())
    from .datasets import make_dataset

    return make_dataset(result["results"])


def raise_run_error(result: _core.RunResult, is_root: bool) -> NoReturn:
    message = result["message"]
    if result["status"] == EXIT_STOPPED:
        if is_root:
            write_log(
                f"{message}; to continue, run again with that `output` and without `overwrite`.\n".encode()
            )
        if result["stop_reason"] == "SIGINT":
            raise KeyboardInterrupt
        raise SystemExit(EXIT_STOPPED)
    if result["status"] == EXIT_INVALID_INPUT:
        raise ValueError(message)
    # An exception raised in this process is chained as the cause, so remove its duplicate traceback.
    for cause, traceback in decoders.get_failures():
        if traceback in message:
            raise RuntimeError(message.replace(traceback, "")) from cause
    raise RuntimeError(message)


def is_in_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def supports_progress_bar() -> bool:
    return is_in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


def write_log(text: bytes) -> None:
    """Writes to stderr. Write errors, such as a closed stream or a full disk, must not abort the run."""
    if is_in_notebook():  # Jupyter does not support the erase-line escape sequence
        text = text.replace(b"\r\033[K", b"\r" + 79 * b" " + b"\r")
    with contextlib.suppress(OSError, ValueError):
        print(text.decode(errors="replace"), end="", file=sys.stderr, flush=True)
