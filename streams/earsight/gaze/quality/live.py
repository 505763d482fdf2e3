"""What the gaze agent does, within its commit, as a task closes or a late label arrives."""

import msgspec

from earsight.gaze import stored
from earsight.gaze.quality import drift
from earsight.gaze.quality.serving import assessor
from earsight.gaze.task import Update
from earsight.store.commit import Commit
from earsight.store.connection import Store


class LiveQuality:
    """Publishes each recording's estimate and advice, and keeps each task's prediction for its label to judge."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def update(self, commit: Commit, updates: list[Update]) -> None:
        serving, has_topic = assessor(self._store), bool(self._store.settings.kafka)
        if serving.version is None and not has_topic:
            return
        tasks = [task for update in updates for task in update.recent]
        table = serving.columns(tasks)
        for row in serving.rows(tasks, table, table.last_rows) if has_topic else ():
            commit.publish("advice", row.worker, msgspec.json.encode(row))
        if serving.version is None:
            return
        predictions = iter(serving.p_correct(table))
        for update in updates:
            recent = {task.index: next(predictions) for task in update.recent}
            if not update.recent[-1].practice:
                drift.record(commit, serving.version, _errors(commit, update, recent))

    def forget(self, commit: Commit, worker: str, recordings: list[str]) -> None:
        for recording in recordings:
            commit.writes.delete(_predictions_key(commit, worker, recording))


def _errors(commit: Commit, update: Update, recent: dict[int, float | None]) -> list[float]:
    """Store the closing tasks' predictions, and give the errors of those that a label has just judged."""
    key = _predictions_key(commit, update.worker, update.recording)
    if closing := {task.index: recent[task.index] for task in update.changed if task.index in recent}:
        commit.writes.hset(key, mapping=closing)
    older = [task.index for task in update.labelled if task.index not in recent]
    said = recent | dict(zip(older, commit.shard.redis.hmget(key, older), strict=True)) if older else recent
    judged = ((said[task.index], task.correct) for task in update.labelled)
    return [abs(float(p) - correct) for p, correct in judged if p is not None and correct is not None]


def _predictions_key(commit: Commit, worker: str, recording: str) -> str:
    return commit.key(f"predictions:{stored.recording_id(worker, recording)}")
