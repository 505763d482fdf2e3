"""Short ways to write the events of a recording, and to have an agent apply them."""

from functools import partial
from itertools import count

import msgspec
import numpy as np

from earsight.gaze.agent import GazePipeline
from earsight.gaze.events import Label, Samples, convert_event
from earsight.gaze.sending import GazeReplay
from earsight.store.commit import ACCEPTED, DUPLICATES, REFUSED, commit, counters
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
    seqs = count()
    return [each if isinstance(each, Label) else msgspec.structs.replace(each, seq=next(seqs)) for each in events]


def deliver(store, batches):
    """Apply the batches, each partition's in one commit, as an agent that has just started would."""
    pipeline, batches = GazePipeline(store), list(batches)
    for shard in store.shards("gaze"):
        if own := [pipeline.decode(memoryview(b.body)) for b in batches if b.partition == shard.partition]:
            commit(shard, partial(pipeline.apply, batches=own))


def outcome_of(store, *commits):
    """Deliver each lot of batches in turn, and count the events accepted, repeated and refused."""
    before = counters(store, "gaze")
    for batches in commits:
        deliver(store, batches)
    change = counters(store, "gaze") - before
    return change[ACCEPTED], change[DUPLICATES], change[REFUSED]


def send(store, events, per_commit=10_000):
    """As live events."""
    return outcome_of(store, *map(GazePipeline(store).route, _lots(events, per_commit)))


def replay(store, events, per_commit=10_000, detector=None, killed=False):
    run = GazeReplay(store, detector)
    lots = [list(run.batches(lot)) for lot in _lots(events, per_commit)]
    return outcome_of(store, *lots, [] if killed else run.finish())


def _lots(events, size):
    events = list(events)
    return [events[at : at + size] for at in range(0, len(events), size)]
