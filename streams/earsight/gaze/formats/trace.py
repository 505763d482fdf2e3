"""What a tracker's file is read into: stretches of samples, and the cues that divide them into tasks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from earsight.files.options import ReadOptions
from earsight.files.sources import Source
from earsight.files.values import text
from earsight.gaze.events import Areas
from earsight.gaze.formats.eyes import Floats, Screen

NO_SAMPLES = np.empty((3, 0))


@dataclass(frozen=True)
class Origin:
    """Whose recording a stretch belongs to, as far as the file says. `part` tells apart unnamed ones."""

    worker: str | None = None
    name: str | None = None
    part: int = 0
    screen: Screen | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Cue:
    """From `t_ms` on, `task` is under way; or none is. The rest is what is known about that task."""

    t_ms: float
    task: str | None
    areas: Areas | None = None
    answer: str | None = None
    confidence: float | None = None
    correct: bool | None = None


@dataclass(frozen=True)
class Stretch:
    """`samples` has the rows t_ms, x and y, with NaN for what is missing. A `cue` comes before them.

    A file that names each sample's task has no end markers, so there a task `ends_at_last_sample`.
    """

    origin: Origin
    samples: Floats
    cue: Cue | None = None
    ends_at_last_sample: bool = False


def by_task(origin: Origin, samples: Floats, tasks: pa.ChunkedArray | None) -> Iterator[Stretch]:
    """Splits samples where a column of task names changes. Blank is no task, and null is no change."""
    if tasks is None:
        yield Stretch(origin, samples)
        return
    coded = pc.fill_null_forward(tasks).combine_chunks().dictionary_encode()
    codes = coded.indices.fill_null(-1).to_numpy()
    for start, stop in pairwise([*np.flatnonzero(np.diff(codes, prepend=-2)), len(codes)]):
        run = samples[:, start:stop]
        cue = None if codes[start] < 0 else Cue(np.fmin.reduce(run[0]), coded[start].as_py() or None)
        yield Stretch(origin, run, cue, ends_at_last_sample=True)


def by_recording(rows: pa.Table) -> Iterator[tuple[str | None, str | None, pa.Table]]:
    """The rows of each `worker` and `recording`, in order of first appearance."""
    absent = pa.chunked_array([pa.nulls(rows.num_rows, pa.string())])
    names = [text(rows[role]) if role in rows.column_names else absent for role in ("worker", "recording")]
    pairs = pc.binary_join_element_wise(*names, "\0", null_handling="replace").combine_chunks()
    codes = pairs.dictionary_encode().indices.to_numpy()
    order = np.argsort(codes, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(order) else ():
        yield names[0][members[0]].as_py(), names[1][members[0]].as_py(), rows.take(members)


def required_screen(source: Source, options: ReadOptions) -> Screen:
    if options.screen is None:
        raise source.error(
            "gives gaze as shares of the screen, but not the screen's size. Pass it, as in --screen 1920x1080"
        )
    return options.screen
