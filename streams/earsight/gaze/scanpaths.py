"""Reading where a worker looked: fixations, one task's scanpath, and everything held about a worker.

A task under way is included, worked out here from its raw samples. Its last fixation may yet grow.
"""

from collections.abc import Iterator
from itertools import count, islice, takewhile

import msgspec
import numpy as np

from earsight.errors import NotFound
from earsight.gaze import queries, stored
from earsight.gaze.batches import PIPELINE, unpack_samples
from earsight.gaze.queries import RecordingRow
from earsight.gaze.stored import Head
from earsight.gaze.task import Task, TaskSpan
from earsight.store.connection import Store
from earsight_models.gaze.measures import Detector, Screen, unpack_ink
from earsight_models.kernel import Floats


class FixationRow(msgspec.Struct, frozen=True, gc=False):
    worker: str
    recording: str
    task: str
    start_ms: float
    end_ms: float
    x: float
    y: float


class Scanpath(TaskSpan, frozen=True):
    screen: tuple[float, float] | None
    layouts: list[Screen]
    """The first sixteen at most."""
    fixations: list[list[float]]
    """`start_ms`, `end_ms`, `x`, `y`."""
    ink: list[list[int]]
    """The image that the CNN sees, by row: each pixel's colour is `(255, 255 - ink, 255 - ink)`."""


class RecordingExport(msgspec.Struct, frozen=True):
    recording: RecordingRow
    labels: dict[str, bool]
    tasks: list[dict[str, object]]
    scanpaths: list[Scanpath]
    raw_samples: list[list[float]]
    """Those still held, as `t_ms`, `x`, `y`."""


class _View:
    """One recording's tasks and fixations as they stand."""

    def __init__(self, store: Store, head: Head) -> None:
        self._head, self._shard = head, store.shard_of(PIPELINE, head.worker)
        reads = self._shard.redis.pipeline(transaction=True)
        reads.hgetall(self._key("tasks")).hgetall(self._key("fixations"))
        reads.hexists(self._shard.key(stored.OPEN), stored.recording_id(head.worker, head.recording))
        tasks, parts, is_open, snapshot, backlog = (
            reads.get(self._key("state")).lrange(self._key("backlog"), 0, -1).execute()
        )
        self.tasks = {int(index): stored.decode_task(task) for index, task in tasks.items()}
        self.raw_samples: list[list[float]] = []
        self._layouts: dict[int, list[Screen]] = {}
        self._parts: dict[tuple[int, int], Floats] = {}
        for key, rows in parts.items():
            index, part = map(int, key.split(b":"))
            self._parts[index, part] = np.frombuffer(rows).reshape(-1, 4)
        if is_open:
            self._preview(Detector(store.setting("detector") or Detector.AUTO), snapshot, backlog)

    def fixations(self, index: int) -> list[list[float]]:
        keys = takewhile(self._parts.__contains__, ((index, part) for part in count()))
        return [row for key in keys for row in self._parts[key].tolist()]

    def scanpath(self, index: int) -> Scanpath:
        task, layouts = self.tasks[index], self._layouts.get(index)
        ink = task.packed_ink
        if layouts is None:
            ink, shown = self._shard.reads().hget(self._key("ink"), index).hget(self._key("layouts"), index).execute()
            layouts = stored.decode_layouts(shown)
        return Scanpath(
            worker=task.worker,
            recording=task.recording,
            index=index,
            task=task.task,
            start_ms=task.start_ms,
            end_ms=task.end_ms,
            final=task.final,
            screen=self._head.screen,
            layouts=layouts,
            fixations=self.fixations(index),
            ink=unpack_ink(ink).tolist(),
        )

    def _preview(self, detector: Detector, snapshot: bytes | None, backlog: list[bytes]) -> None:
        from earsight.gaze.recording import Recording
        from earsight_models.gaze.segmentation import Findings

        recording, findings = Recording.resume(self._head.worker, self._head.recording, detector, snapshot), Findings()
        recording.catch_up(stored.decode_backlog(backlog), findings)
        recording.segmenter.report(findings, unfinished=True)
        for index, segment in findings.segments.items():
            self.tasks[index], self._layouts[index] = recording.task(segment), segment.screens
        self._parts |= findings.fixations
        self.raw_samples = unpack_samples(bytes(recording.segmenter.held)).tolist()

    def _key(self, kind: str) -> str:
        return stored.key_of(self._shard, self._head, kind)


def fixations(
    store: Store,
    worker: str | None = None,
    recording: str | None = None,
    *,
    offset: int = 0,
    limit: int | None = None,
) -> Iterator[FixationRow]:
    views = (_View(store, head) for head in queries.heads(store, worker, recording))
    rows = (
        FixationRow(task.worker, task.recording, task.task, *fixation)
        for view in views
        for index, task in sorted(view.tasks.items())
        for fixation in view.fixations(index)
    )
    return islice(rows, offset, None if limit is None else offset + limit)


def scanpath(store: Store, worker: str, recording: str, index: int | None = None) -> Scanpath:
    """Of the recording's task number `index`, or of its latest, which may be under way."""
    view = _View(store, queries.heads(store, worker, recording)[0])
    index = max(view.tasks, default=0) if index is None else index
    if index not in view.tasks:
        raise NotFound(f"Recording {recording!r} has no task number {index}.")
    return view.scanpath(index)


def export(store: Store, worker: str) -> Iterator[RecordingExport]:
    """All that is held about a worker, ready for JSON, one recording at a time."""
    shard = store.shard_of(PIPELINE, worker)
    for head in sorted(stored.heads_of(shard, worker), key=lambda head: head.recording):
        view = _View(store, head)
        yield RecordingExport(
            recording=queries.recording_row(head),
            labels=stored.decode_labels(shard.redis.hgetall(stored.key_of(shard, head, "labels"))),
            tasks=[_by_name(task) for task in queries.tasks(store, worker, head.recording)] if head.events else [],
            scanpaths=[view.scanpath(index) for index in sorted(view.tasks)],
            raw_samples=view.raw_samples,
        )


def _by_name(task: Task) -> dict[str, object]:
    fields = msgspec.structs.asdict(task)
    del fields["packed_ink"]
    return fields | {"gaze": msgspec.structs.asdict(task.gaze)}
