"""Reading gaze state, for the command line, the HTTP API and the trainer.

Recordings come in the order of their workers' names and then their own; tasks and fixations in the order in
which they happened. `offset` and `limit` page through that order. A named worker or recording that does not
exist raises `NotFound`.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec

from earsight.errors import NotFound
from earsight.gaze import stored
from earsight.gaze.batches import PIPELINE
from earsight.gaze.stored import Head
from earsight.gaze.task import Task
from earsight.gaze.truth import with_truth
from earsight.names import natural_order
from earsight.store.commit import counters
from earsight.store.connection import Shard, Store

_TASKS_PER_READ = 1000


class RecordingRow(msgspec.Struct, frozen=True):
    worker: str
    recording: str
    tasks: int
    events: int
    closed: bool
    """Its `recording_end` has come."""
    practice: bool
    screen: tuple[float, float] | None
    tracker: str | None
    active_at: float
    """When its latest event was applied, in Unix seconds."""


class TaskRow(msgspec.Struct, frozen=True):
    worker: str
    recording: str
    task: str
    f1: int
    f2: int
    f3: int
    f4: int
    f5: float
    f6: float | None
    correct: bool | None
    p_correct: float | None
    index: int
    start_ms: float
    end_ms: float
    final: bool
    samples: int
    fixations: int
    rate_hz: float | None
    loss: float
    noise_px: float | None
    off_screen: float | None


_MEASURED = [name for name in TaskRow.__struct_fields__ if name != "p_correct"]


class Totals(msgspec.Struct, frozen=True):
    workers: int
    recordings: int
    tasks: int
    detector: str | None


def totals(store: Store) -> Totals:
    counts = counters(store, PIPELINE)
    workers = sum(shard.redis.hlen(shard.key(stored.WORKERS)) for shard in store.shards(PIPELINE))
    return Totals(workers, counts[stored.RECORDINGS], counts[stored.TASKS], store.setting("detector"))


def revision(store: Store) -> str:
    """Changes whenever the tasks that models learn from, or their truth, do."""
    return str(counters(store, PIPELINE)[stored.REVISION])


def recordings(
    store: Store, worker: str | None = None, *, offset: int = 0, limit: int | None = None
) -> list[RecordingRow]:
    return [recording_row(head) for head in heads(store, worker)[offset:][:limit]]


def recording_row(head: Head) -> RecordingRow:
    return msgspec.convert(head, RecordingRow, from_attributes=True)


def acknowledged_seq(store: Store, worker: str, recording: str) -> int | None:
    """Every event up to this `seq` has been applied, so a sender resumes after it. None: start again."""
    head = _head(store, worker, recording)
    return head.unbroken_seq if head else None


def count_tasks(store: Store, worker: str | None = None, recording: str | None = None) -> int:
    return sum(head.tasks for head in heads(store, worker, recording))


def tasks(
    store: Store,
    worker: str | None = None,
    recording: str | None = None,
    *,
    images: bool = False,
    last: int | None = None,
    offset: int = 0,
    limit: int | None = None,
) -> Iterator[Task]:
    """Tasks with their truth, practice included. With `last`, only that many from the end of each recording."""
    wanted = _page(heads(store, worker, recording), last, offset, limit)
    return read_tasks(store, wanted, images)


def task_rows(
    store: Store,
    worker: str | None = None,
    recording: str | None = None,
    *,
    offset: int = 0,
    limit: int | None = None,
) -> list[TaskRow]:
    """Tasks with their estimates, for which the whole of each recording on the page is read."""
    from earsight.gaze.quality.queries import p_correct

    page = _page(heads(store, worker, recording), None, offset, limit)
    whole = list(read_tasks(store, [(head, range(head.tasks)) for head, _ in page], images=False))
    rows = map(_task_row, whole, p_correct(store, whole))
    return list(islice(rows, page[0][1].start if page else 0, None))[:limit]


def heads(store: Store, worker: str | None = None, recording: str | None = None) -> list[Head]:
    if worker is None:
        shards = store.shards(PIPELINE)
        found = [stored.decode_head(head) for shard in shards for head in shard.redis.hvals(shard.key(stored.HEADS))]
    elif recording is None:
        found = stored.heads_of(store.shard_of(PIPELINE, worker), worker)
    else:
        found = [head] if (head := _head(store, worker, recording)) else []
    found = [head for head in found if head.events and recording in (None, head.recording)]
    if not found and (worker, recording) != (None, None):
        names = [
            f"{kind} {name!r}" for kind, name in (("recording", recording), ("worker", worker)) if name is not None
        ]
        raise NotFound(f"There is no {' of '.join(names)}.")
    return sorted(found, key=lambda head: (natural_order(head.worker), natural_order(head.recording)))


def _head(store: Store, worker: str, recording: str) -> Head | None:
    shard = store.shard_of(PIPELINE, worker)
    head = shard.redis.hget(shard.key(stored.HEADS), stored.recording_id(worker, recording))
    return stored.decode_head(head) if head else None


def _page(found: list[Head], last: int | None, offset: int, limit: int | None) -> list[tuple[Head, range]]:
    page = []
    for head in found:
        indexes = range(head.tasks)[0 if last is None else max(head.tasks - last, 0) :]
        if chosen := indexes[offset:][:limit]:
            page.append((head, chosen))
        offset = max(offset - len(indexes), 0)
        limit = limit and limit - len(chosen)
    return page


def read_tasks(store: Store, wanted: Sequence[tuple[Head, range]], images: bool) -> Iterator[Task]:
    """Those tasks of each recording, in a few round trips for each thousand tasks."""
    begin = count = 0
    for end, (_, indexes) in enumerate(wanted, 1):
        count += len(indexes)
        if count >= _TASKS_PER_READ or end == len(wanted):
            by_shard: dict[Shard, list[tuple[Head, range]]] = {}
            for each in wanted[begin:end]:
                by_shard.setdefault(store.shard_of(PIPELINE, each[0].worker), []).append(each)
            replies = {shard: _read_shard(shard, own, images) for shard, own in by_shard.items()}
            for head, _ in wanted[begin:end]:
                yield from next(replies[store.shard_of(PIPELINE, head.worker)])
            begin, count = end, 0


def _read_shard(shard: Shard, wanted: Sequence[tuple[Head, range]], images: bool) -> Iterator[list[Task]]:
    reads = shard.redis.pipeline(transaction=True)
    for head, indexes in wanted:
        reads.hgetall(stored.key_of(shard, head, "labels")).hmget(stored.key_of(shard, head, "tasks"), indexes)
        if images:
            reads.hmget(stored.key_of(shard, head, "ink"), indexes)
    replies, truth = iter(reads.execute()), []
    for _ in wanted:
        labels, records = stored.decode_labels(next(replies)), next(replies)
        found = [stored.decode_task(record) for record in records if record]
        if images:
            inks = filter(None, next(replies))
            found = [msgspec.structs.replace(task, packed_ink=ink) for task, ink in zip(found, inks, strict=True)]
        truth.append((found, labels))
    return iter(with_truth(shard, truth))


def _task_row(task: Task, p_correct: float | None) -> TaskRow:
    measured = {name: getattr(task.gaze if hasattr(task.gaze, name) else task, name) for name in _MEASURED}
    return TaskRow(**measured, p_correct=p_correct)
