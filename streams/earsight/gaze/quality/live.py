"""What the gaze agent does, within its commit, as a task closes or a late label arrives."""

import msgspec

from earsight.gaze import stored
from earsight.gaze.quality import drift
from earsight.gaze.quality.readings import readings_key
from earsight.gaze.quality.serving import assessor
from earsight.gaze.task import Task, Update
from earsight.store.commit import Commit
from earsight.store.connection import Store


class LiveQuality:
    """Publishes each recording's estimate and advice, and keeps each task's prediction for its label to judge."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def update(self, commit: Commit, updates: list[Update]) -> None:
        serving = assessor(self._store)
        if self._store.settings.kafka:
            recent = [task for update in updates for task in update.recent]
            table = serving.columns(recent)
            for row in serving.rows(recent, table, table.last_rows):
                commit.publish("advice", row.worker, msgspec.json.encode(row))
        if serving.version is not None:
            at_hand = [(update, _at_hand(update)) for update in updates if not update.recent[-1].practice]
            predictions = iter(serving.p_correct(serving.columns([task for _, own in at_hand for task in own])))
            for update, tasks in at_hand:
                errors = _judge(commit, update, {task.index: next(predictions) for task in tasks})
                drift.record(commit, serving.version, errors)
                if serving.readings:
                    serving.readings.save(commit, update.changed)

    def forget(self, commit: Commit, worker: str, recordings: list[str]) -> None:
        for recording in recordings:
            commit.writes.delete(
                _predictions_key(commit, worker, recording), readings_key(commit.shard, worker, recording)
            )


def _at_hand(update: Update) -> list[Task]:
    """A replay may close more tasks in one commit than count as recent."""
    return [task for task in update.changed if task.index < update.recent[0].index] + update.recent


def _judge(commit: Commit, update: Update, predictions: dict[int, float | None]) -> list[float]:
    """Store the closing tasks' predictions, and give the errors of those whose label has just come."""
    key = _predictions_key(commit, update.worker, update.recording)
    if update.changed:
        commit.writes.hset(key, mapping={task.index: predictions[task.index] for task in update.changed})
    said = dict(predictions)
    if older := [task.index for task in update.labelled if task.index not in said]:
        said.update(zip(older, commit.shard.redis.hmget(key, older), strict=True))
    judged = ((said[task.index], task.correct) for task in update.labelled)
    return [abs(float(p) - correct) for p, correct in judged if p is not None and correct is not None]


def _predictions_key(commit: Commit, worker: str, recording: str) -> str:
    return commit.key(f"predictions:{stored.recording_id(worker, recording)}")
