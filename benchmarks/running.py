"""Runs programs as users do, and measures them from outside."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

EARSIGHT = Path(__file__).parents[1] / ".venv" / "bin" / "earsight"


class Run(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    output: str


class Result(NamedTuple):
    job: str
    earsight: str
    peer: str = ""
    ratio: float | None = None


def run(*command: object) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{errors.read()}")
        return Run(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def earsight(data_dir: Path, *arguments: object) -> Run:
    return run(EARSIGHT, "--data-dir", data_dir, *arguments)


@contextmanager
def listening(data_dir: Path, role: str) -> Iterator[str]:
    """The URL of a running `earsight serve` or `gateway`."""
    command = [EARSIGHT, "--data-dir", data_dir, role, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(found[1] for line in process.stderr if (found := re.search(r"Listening on (\S+)", line)))
        finally:
            process.terminate()


def same(what: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        raise RuntimeError(f"The answers differ in {what}: {ours} and {theirs}")
