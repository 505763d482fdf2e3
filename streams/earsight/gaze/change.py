"""What one commit does to one recording.

Most messages are samples in the middle of a task. They only join the recording's backlog; its state is loaded,
and the backlog worked off, when an event could finish a task. The outcome is the same either way.
"""

import time
from functools import cached_property

import msgspec

from earsight.gaze import stored
from earsight.gaze.batches import Entry, Marker
from earsight.gaze.events import Label, Layout, RecordingEnd, RecordingStart
from earsight.gaze.ledger import Ledger
from earsight.gaze.recording import Recording
from earsight.gaze.stored import Head
from earsight.gaze.task import RECENT_TASKS, Task, Update
from earsight.gaze.truth import with_truth
from earsight.store.commit import Commit
from earsight_models.gaze.measures import Detector
from earsight_models.gaze.segmentation import Findings

MOST_BACKLOG_BYTES = 2**18


class RecordingChange:
    def __init__(self, commit: Commit, head: Head, detector: Detector, *, is_new: bool) -> None:
        self.head, self.id = head, stored.recording_id(head.worker, head.recording)
        self.holds_samples: bool | None = None
        """None while the commit has not changed that."""
        self._commit, self._detector, self._is_new = commit, detector, is_new
        self._ledger = Ledger(head, self._read_log)
        self._backlog: list[bytes] = []
        self._recording: Recording | None = None
        self._findings = Findings()
        self._new_labels: dict[str, bool] = {}

    def add(self, entry: Entry, replay: int) -> bool:
        """Whether the event was new. Raises `BadInput`."""
        if isinstance(entry.event, Label):
            if entry.digest:
                if self._ledger.unseen(entry, replay) is None:
                    return False
                self._ledger.note(entry, entry.event, replay)
            return self._label(entry.event)
        if (event := self._ledger.unseen(entry, replay)) is None:
            return False
        self._apply(event)
        self._ledger.note(entry, event, replay)
        if not self.head.events:
            self._commit.count(stored.RECORDINGS)
            self._commit.writes.hset(self._commit.key(stored.WORKERS), entry.worker, 1)
        self.head.events += 1
        self.head.active_at = time.time()
        self.holds_samples = not self.head.closed
        return True

    def pause(self) -> None:
        """A file without markers may lack an end marker too. Its one task shows, and may yet go on."""
        if self.head.events and not self.head.closed:
            segmenter = self._loaded().segmenter
            segmenter.report(self._findings, unfinished=not segmenter.marked_tasks)

    def close_idle(self) -> None:
        self._loaded().segmenter.close(self._findings)
        self.holds_samples = False

    def save(self) -> Update | None:
        """Queue all writes but that of the head, which the commit makes for all its recordings at once."""
        writes = self._commit.writes
        if self._is_new:
            writes.rpush(stored.worker_key(self._commit.shard, self.head.worker), self.id)
        for log, added in self._ledger.added.items():
            if added:
                writes.append(self._key(log), bytes(added))
        changed: list[Task] = []
        if self._recording:
            self._recording.segmenter.report(self._findings)
            self.head.awaits_samples = self._recording.segmenter.awaits_samples
            writes.delete(self._key("backlog"), self._key("state"))
            if not self.head.closed:
                writes.set(self._key("state"), self._recording.snapshot())
            changed = self._save_findings(self._recording)
        elif self._backlog:
            writes.rpush(self._key("backlog"), *self._backlog)
        if self._new_labels:
            writes.hset(self._key("labels"), mapping={task: int(ok) for task, ok in self._new_labels.items()})
        if not (self.head.tasks and (changed or self._new_labels)):
            return None
        self._commit.count(stored.REVISION, not self.head.practice)
        return self._update(changed)

    def _apply(self, event: Marker | bytes) -> None:
        head = self.head
        can_wait = not (self._recording or head.awaits_samples or head.backlog_bytes > MOST_BACKLOG_BYTES)
        if can_wait and isinstance(event, bytes | Layout):
            self._backlog.append(stored.encode(event))
            head.backlog_bytes += len(self._backlog[-1])
            return
        self._loaded().apply(event, self._findings)
        if isinstance(event, RecordingStart):
            head.screen, head.tracker, head.practice = event.screen, event.tracker, event.practice
        head.closed = isinstance(event, RecordingEnd)

    def _label(self, label: Label) -> bool:
        if self._labels.get(label.task) == label.correct:
            return False
        self._labels[label.task] = self._new_labels[label.task] = label.correct
        return True

    def _loaded(self) -> Recording:
        if self._recording is None:
            head, snapshot, backlog = self.head, None, []
            if not self._is_new:
                reads = self._commit.shard.reads().get(self._key("state"))
                snapshot, backlog = reads.lrange(self._key("backlog"), 0, -1).execute()
            self._recording = Recording.resume(head.worker, head.recording, self._detector, snapshot)
            self._recording.catch_up(stored.decode_backlog(backlog + self._backlog), self._findings)
            head.backlog_bytes = 0
        return self._recording

    def _save_findings(self, recording: Recording) -> list[Task]:
        writes, findings, before = self._commit.writes, self._findings, self.head.tasks
        if findings.withdrawn:
            writes.delete(*map(self._key, ("tasks", "ink", "layouts", "fixations")))
            self._commit.count(stored.REVISION, before)
            self.head.tasks = 0
        if findings.fixations:
            parts = {f"{index}:{part}": rows.tobytes() for (index, part), rows in findings.fixations.items()}
            writes.hset(self._key("fixations"), mapping=parts)
        tasks = [recording.task(findings.segments[index]) for index in sorted(findings.segments)]
        if tasks:
            bare = {task.index: stored.encode(msgspec.structs.replace(task, packed_ink=b"")) for task in tasks}
            writes.hset(self._key("tasks"), mapping=bare)
            writes.hset(self._key("ink"), mapping={task.index: task.packed_ink for task in tasks})
            layouts = {index: stored.encode(segment.screens) for index, segment in findings.segments.items()}
            writes.hset(self._key("layouts"), mapping=layouts)
            self.head.tasks = max(self.head.tasks, tasks[-1].index + 1)
        self._commit.count(stored.TASKS, self.head.tasks - before)
        return tasks

    def _update(self, changed: list[Task]) -> Update:
        """Reads do not see this commit's writes, so its own tasks are laid over the stored ones."""
        shard, head = self._commit.shard, self.head
        tasks = {task.index: task for task in changed}
        recent = range(max(head.tasks - RECENT_TASKS, 0), head.tasks)
        if missing := [index for index in recent if index not in tasks]:
            records, inks = shard.reads().hmget(self._key("tasks"), missing).hmget(self._key("ink"), missing).execute()
            for index, record, ink in zip(missing, records, inks, strict=True):
                tasks[index] = msgspec.structs.replace(stored.decode_task(record), packed_ink=ink)
        if self._new_labels and recent.start and not self._is_new:
            for task in map(stored.decode_task, shard.redis.hvals(self._key("tasks"))):
                if task.task in self._new_labels:
                    tasks.setdefault(task.index, task)
        [marked] = with_truth(shard, [([tasks[index] for index in sorted(tasks)], self._labels)])
        return Update(
            head.worker,
            head.recording,
            recent=marked[-len(recent) :],
            changed=[task for task in marked if task.index in self._findings.segments],
            labelled=[task for task in marked if task.task in self._new_labels],
        )

    @cached_property
    def _labels(self) -> dict[str, bool]:
        return {} if self._is_new else stored.decode_labels(self._commit.shard.redis.hgetall(self._key("labels")))

    def _read_log(self, log: str) -> bytes:
        return b"" if self._is_new else self._commit.shard.redis.get(self._key(log)) or b""

    def _key(self, kind: str) -> str:
        return self._commit.key(f"{kind}:{self.id}")
