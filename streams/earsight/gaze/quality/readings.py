"""What the CNN makes of each task's image, worked out once for a model version and then looked up.

The trainer's readings come with the model, and the agent stores those of later tasks. Whatever is in neither
place, such as a task that closed during the fit, is read from its image.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np
import xxhash

from earsight.errors import NotFound
from earsight.gaze import queries, stored
from earsight.gaze.batches import PIPELINE
from earsight.gaze.quality.columns import images
from earsight.gaze.task import Task
from earsight.store.commit import Commit
from earsight.store.connection import Shard, Store
from earsight_models.gaze.quality.model import QualityModel, read_images
from earsight_models.gaze.quality.tasks import Singles, Tasks
from earsight_models.kernel import Ints

MAX_REMEMBERED_VALUES = 1_000_000


class _Stored(msgspec.Struct, frozen=True, array_like=True):
    version: int
    key: int
    reading: bytes


def reading_key(task: Task) -> int:
    """Changes with the gaze, and so with the image, which a query need not fetch to find its reading."""
    return xxhash.xxh3_64_intdigest(msgspec.msgpack.encode((task.worker, task.start_ms, task.gaze))) >> 1


def readings_key(shard: Shard, worker: str, recording: str) -> str:
    return shard.key(f"readings:{stored.recording_id(worker, recording)}")


class Readings:
    def __init__(self, store: Store, model: QualityModel, version: int, keys: Ints, readings: Singles) -> None:
        self._store, self._model, self._version, self._width = store, model, version, model.reading_width
        self._trained = dict(zip(keys.tolist(), readings, strict=True))
        self._since: dict[int, Singles] = {}

    def of(self, tasks: Sequence[Task], table: Tasks) -> Singles:
        if len(self._since) * self._width > MAX_REMEMBERED_VALUES:
            self._since = {}
        trained, since = self._trained, self._since
        keys = {row: reading_key(tasks[row]) for row in np.flatnonzero(table.tracked).tolist()}
        unread = [row for row, key in keys.items() if key not in trained and key not in since]
        since.update(self._recall(tasks[row] for row in unread if not tasks[row].packed_ink))
        if unread := [row for row in unread if keys[row] not in since]:
            pictures, side = (
                self._with_images([tasks[row] for row in unread]),
                self._model.folds.side(table.worker[unread]),
            )
            found = read_images(self._model.networks, side, images(pictures), self._width)
            since.update(zip((keys[row] for row in unread), found, strict=True))
        reading = np.zeros((len(tasks), self._width), dtype=np.float32)
        if keys:
            reading[list(keys)] = [trained[key] if key in trained else since[key] for key in keys.values()]
        return reading

    def save(self, commit: Commit, tasks: Iterable[Task]) -> None:
        """For other processes, the readings that `of` has just worked out."""
        for task in tasks:
            if (reading := self._since.get(key := reading_key(task))) is not None:
                entry = msgspec.msgpack.encode(_Stored(self._version, key, reading.tobytes()))
                commit.writes.hset(readings_key(commit.shard, task.worker, task.recording), task.index, entry)

    def _recall(self, tasks: Iterable[Task]) -> dict[int, Singles]:
        reads = {}
        for (worker, recording), indexes in _by_recording(tasks).items():
            if (shard := self._store.shard_of(PIPELINE, worker)) not in reads:
                reads[shard] = shard.reads()
            reads[shard].hmget(readings_key(shard, worker, recording), indexes)
        entries = (entry for each in reads.values() for reply in each.execute() for entry in reply if entry)
        found = (msgspec.msgpack.decode(entry, type=_Stored) for entry in entries)
        return {each.key: np.frombuffer(each.reading, np.float32) for each in found if each.version == self._version}

    def _with_images(self, tasks: list[Task]) -> list[Task]:
        bare = _by_recording(task for task in tasks if not task.packed_ink)
        spans = [(stored.Head(*name), range(min(indexes), max(indexes) + 1)) for name, indexes in bare.items()]
        found = {(t.worker, t.recording, t.index): t for t in queries.read_tasks(self._store, spans, images=True)}
        try:
            return [task if task.packed_ink else found[task.worker, task.recording, task.index] for task in tasks]
        except KeyError:
            raise NotFound("A recording was erased while it was being read.") from None


def _by_recording(tasks: Iterable[Task]) -> dict[tuple[str, str], list[int]]:
    indexes = defaultdict(list)
    for task in tasks:
        indexes[task.worker, task.recording].append(task.index)
    return indexes
