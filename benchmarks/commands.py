"""Every command on the public data sets, as a user runs it: a new process, beside a running `serve`."""

import os
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.running import EARSIGHT, Result, earsight, listening, run

DATA = Path(os.environ.get("EARSIGHT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
_JOBS = ("music train", "gaze train", "music evaluate", "gaze evaluate")
_QUERIES = (
    "status",
    "music top",
    "music scores --csv",
    "music scores --weight listeners --csv",
    "music listener 2",
    "music recommend 2",
    "music recommend --csv",
    "gaze quality --csv",
    "gaze tasks --csv",
    "gaze fixations --csv",
)


def command_speed(scratch: Path) -> Iterator[Result]:
    earsight(scratch / "warm", "demo")  # compiles the kernels
    yield Result("earsight --help", f"{statistics.median(run(EARSIGHT, '--help').wall_s for _ in range(5)):.2f} s")
    yield Result("earsight demo", f"{earsight(scratch / 'demo', 'demo').wall_s:.1f} s")
    for folder in ("music/hetrec2011", "gaze/webqamgaze"):
        yield Result(f"earsight replay {folder}", f"{earsight(scratch, 'replay', DATA / folder).wall_s:.1f} s")
    for job in _JOBS:
        yield Result(f"earsight {job}", f"{earsight(scratch, *job.split()).wall_s:.1f} s")
    with listening(scratch, "serve"):
        for query in _QUERIES:
            median_s = statistics.median(earsight(scratch, *query.split()).wall_s for _ in range(5))
            yield Result(f"earsight {query}", f"{median_s:.2f} s")
