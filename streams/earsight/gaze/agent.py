"""The gaze pipeline. It remembers nothing of a recording between commits: all of that is in Redis."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable
from functools import cached_property

import msgspec

from earsight.errors import BadInput
from earsight.gaze import stored
from earsight.gaze.batches import Answers, Bundle, Entry, Forget, Pause, entry_of, route
from earsight.gaze.change import RecordingChange
from earsight.gaze.events import GazeEvent, decode_event
from earsight.gaze.quality.live import LiveQuality
from earsight.gaze.sending import claim_detector
from earsight.gaze.stored import HEADS, OPEN, Head
from earsight.gaze.truth import ANSWER_KEY
from earsight.store.commit import ACCEPTED, DUPLICATES, Commit, commit
from earsight.store.connection import Shard, Store
from earsight.transport.batch import Batch
from earsight_models.gaze.measures import Detector

IDLE_S = 600.0
_SWEEP_S = 15.0
_CLOSES_PER_COMMIT = 100
_bundles = msgspec.msgpack.Decoder(Bundle)


class GazePipeline:
    def __init__(self, store: Store, clock: Callable[[], float] = time.time) -> None:
        self._store, self._clock = store, clock
        self._quality = LiveQuality(store)
        self._swept_at: dict[int, float] = {}

    def parse(self, record: bytes) -> GazeEvent:
        return decode_event(record)

    def route(self, events: list[GazeEvent]) -> Iterable[Batch]:
        return route(self._store, map(entry_of, events), self._detector) if events else []

    def decode(self, body: memoryview) -> Bundle:
        return _bundles.decode(body)

    def apply(self, commit: Commit, batches: list[Bundle]) -> None:
        items = [(at, item) for at, bundle in enumerate(batches) for item in bundle.items]
        # Reads do not see queued writes, so an erasure goes first, and takes the worker's earlier items with it.
        erased_at = {item.worker: place for place, (_, item) in enumerate(items) if isinstance(item, Forget)}
        for worker in erased_at:
            self._forget(commit, worker)
        _set_answers(commit, [item for _, item in items if isinstance(item, Answers)])
        kept = [
            (at, item)
            for place, (at, item) in enumerate(items)
            if isinstance(item, Entry | Pause) and place > erased_at.get(item.worker, -1)
        ]
        if not kept:
            return
        detector = next(bundle.detector for bundle in batches if bundle.detector)
        changes = _open_changes(commit, {(item.worker, item.recording) for _, item in kept}, detector, erased_at)
        refusals: Counter[tuple[int, str, str, str]] = Counter()
        for at, item in kept:
            change = changes[item.worker, item.recording]
            try:
                if isinstance(item, Pause):
                    change.pause()
                else:
                    commit.count(ACCEPTED if change.add(item, batches[at].replay) else DUPLICATES)
            except BadInput as error:
                refusals[at, item.worker, item.recording, str(error)] += 1
        for (at, worker, recording, reason), events in refusals.items():
            commit.refuse(at, reason, owner=worker, excerpt=f"recording {recording}", events=events)
        self._save(commit, changes.values())

    def upkeep(self, shards: list[Shard]) -> None:
        """Close idle recordings: finish their tasks and drop their raw samples."""
        for shard in shards:
            if self._clock() - self._swept_at.get(shard.partition, 0.0) >= _SWEEP_S:
                while self._idle(shard):
                    commit(shard, self._close_idle)
                self._swept_at[shard.partition] = self._clock()

    @cached_property
    def _detector(self) -> Detector:
        return claim_detector(self._store)

    def _idle(self, shard: Shard) -> list[bytes]:
        active = shard.redis.hgetall(shard.key(OPEN))
        return [name for name, at in active.items() if self._clock() - float(at) >= IDLE_S][:_CLOSES_PER_COMMIT]

    def _close_idle(self, commit: Commit) -> None:
        if idle := self._idle(commit.shard):
            heads = map(stored.decode_head, commit.shard.redis.hmget(commit.key(HEADS), idle))
            changes = [RecordingChange(commit, head, self._detector, is_new=False) for head in heads]
            for change in changes:
                change.close_idle()
            self._save(commit, changes)

    def _save(self, commit: Commit, changes: Collection[RecordingChange]) -> None:
        updates = [update for change in changes if (update := change.save())]
        writes = commit.writes
        writes.hset(commit.key(HEADS), mapping={change.id: stored.encode(change.head) for change in changes})
        if active := {change.id: change.head.active_at for change in changes if change.holds_samples}:
            writes.hset(commit.key(OPEN), mapping=active)
        if closed := [change.id for change in changes if change.holds_samples is False]:
            writes.hdel(commit.key(OPEN), *closed)
        if updates:
            self._quality.update(commit, updates)
            commit.announce("tasks", sorted({update.worker for update in updates}))

    def _forget(self, commit: Commit, worker: str) -> None:
        heads, writes = stored.heads_of(commit.shard, worker), commit.writes
        for head in heads:
            name = stored.recording_id(worker, head.recording)
            writes.delete(*(stored.key_of(commit.shard, head, kind) for kind in stored.RECORDING_KEYS))
            writes.hdel(commit.key(HEADS), name).hdel(commit.key(OPEN), name)
            commit.count(stored.TASKS, -head.tasks)
            commit.count(stored.RECORDINGS, -bool(head.events))
        writes.delete(stored.worker_key(commit.shard, worker)).hdel(commit.key(stored.WORKERS), worker)
        commit.count(stored.REVISION, bool(heads))
        self._quality.forget(commit, worker, [head.recording for head in heads])
        commit.announce("tasks", [worker])


def _open_changes(
    commit: Commit, names: Collection[tuple[str, str]], detector: Detector, erased: Container[str]
) -> dict[tuple[str, str], RecordingChange]:
    heads = commit.shard.redis.hmget(commit.key(HEADS), [stored.recording_id(*name) for name in names])
    if None in heads:  # after Redis has lost everything, the batches are all that knows the detector
        claim_detector(commit.shard.store, detector)
    changes = {}
    for (worker, recording), head in zip(names, heads, strict=True):
        is_new = head is None or worker in erased
        head = Head(worker, recording) if is_new else stored.decode_head(head)
        changes[worker, recording] = RecordingChange(commit, head, detector, is_new=is_new)
    return changes


def _set_answers(commit: Commit, parts: list[Answers]) -> None:
    accepted = {task: answers for part in parts for task, answers in part.accepted.items()}
    if accepted:
        encoded = {task: stored.encode(answers) for task, answers in accepted.items()}
        commit.count(stored.REVISION, commit.shard.redis.hmget(commit.key(ANSWER_KEY), encoded) != [*encoded.values()])
        commit.writes.hset(commit.key(ANSWER_KEY), mapping=encoded)
