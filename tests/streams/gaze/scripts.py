"""Short ways to write the events of a recording."""

import msgspec
import numpy as np

from earsight.gaze.events import Samples, convert_event
from tests.models.gaze.traces import steady, wandering

AREAS = {"question": [[0, 0, 1000, 300]], "choices": [[0, 500, 400, 200], [600, 500, 400, 200]]}
QUESTION, MORE_QUESTION, CHOICE, OTHER_CHOICE, ELSEWHERE = (200, 100), (700, 100), (200, 600), (800, 600), (500, 400)


def event(kind, worker="w", recording="r", **fields):
    return convert_event({"type": kind, "worker": worker, "recording": recording, **fields})


def samples(rows, **names):
    t_ms, x, y = ([None if np.isnan(value) else value for value in row] for row in rows.tolist())
    return event("samples", t_ms=t_ms, x=x, y=y, **names)


def looks(start_ms, *points, **names):
    """200 ms on each point, at 50 Hz."""
    return samples(steady(*((*point, 10) for point in points), start_ms=start_ms), **names)


def session(seed=0, tasks=3, **names):
    """A whole recording of tasks of two seconds, each followed by a short pause."""
    rows = wandering(seed, 200 * tasks, 11.0, 3.0)
    events = [event("recording_start", screen=[1000, 800], **names)]
    for index in range(tasks):
        start_ms = 2200 * index
        events += [
            event("task_start", t_ms=start_ms, task=f"q{index}", **names),
            event("layout", t_ms=start_ms, areas=AREAS, **names),
            samples(rows[:, (start_ms <= rows[0]) & (rows[0] < start_ms + 2200)], **names),
            event("task_end", t_ms=start_ms + 2000, task=f"q{index}", answer="AB"[index % 2], **names),
        ]
    return [*events, event("recording_end", t_ms=2200 * tasks, **names)]


def rechunked(events, size):
    for each in events:
        if not isinstance(each, Samples):
            yield each
            continue
        for at in range(0, len(each.t_ms), size):
            columns = {name: getattr(each, name)[at : at + size] for name in ("t_ms", "x", "y")}
            yield msgspec.structs.replace(each, **columns)


def numbered(events):
    return [msgspec.structs.replace(each, seq=seq) for seq, each in enumerate(events)]
