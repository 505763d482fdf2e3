from dataclasses import replace

import msgspec
import pytest
from kafka import KafkaConsumer

from earsight.gaze.quality import drift, queries
from earsight.gaze.quality.serving import QualityRow
from earsight.gaze.quality.simulated import recording_events
from earsight.gaze.quality.training import QualityJob
from earsight.gaze.queries import task_rows
from earsight.gaze.sending import forget_batches
from earsight.store.connection import open_store
from earsight.transport.topics import Topics
from earsight_models.gaze.quality.embedding import Network
from tests.streams.gaze.quality.models import copy_model, newcomer
from tests.streams.gaze.scripts import deliver, event, replay, send


def label(store, rows, truth):
    names = {"worker": rows[0].worker, "recording": rows[0].recording}
    send(store, [event("label", task=row.task, correct=bool(truth(row)), **names) for row in rows], per_commit=20)


def refit_requested(store):
    QualityJob().watch(store)
    return store.common.redis.hexists(store.common.key("refits"), "gaze")


def test_advice_reaches_its_kafka_topic_as_queries_give_it(trained, settings, kafka, cli, tmp_path):
    path = tmp_path / "recording.jsonl"
    path.write_bytes(msgspec.json.Encoder().encode_lines(list(recording_events(newcomer(tasks=35), label_every=6))))
    with open_store(replace(settings, kafka=kafka)) as store:
        copy_model(trained, store)
        cli.using(kafka=kafka)("replay", path)
        [expected] = queries.quality(store)
    consumer = KafkaConsumer(
        Topics(settings.namespace).named("advice"),
        bootstrap_servers=kafka,
        auto_offset_reset="earliest",
        consumer_timeout_ms=30_000,
    )
    published = ((record.key, msgspec.json.decode(record.value, type=QualityRow)) for record in consumer)
    assert (b"worker-100", expected) in published
    consumer.close()


@pytest.mark.parametrize("per_commit", [7, 1000])
def test_late_labels_feed_the_rolling_error_however_old_their_tasks(trained, store, per_commit):
    copy_model(trained, store)
    recording = newcomer(tasks=50)
    send(store, recording_events(recording, label_every=0), per_commit=per_commit)
    assert drift.live_error(store).rolling_error is None
    rows = task_rows(store)
    label(store, rows, lambda row: recording.correct[row.index])
    found = drift.live_error(store)
    expected = sum(abs(row.p_correct - recording.correct[row.index]) for row in rows) / 50
    assert (found.late_labels, found.rolling_error) == (50, pytest.approx(expected, abs=0.03))
    assert not found.drifted and not refit_requested(store)


def test_labels_that_contradict_the_model_bring_a_refit_forward_once(trained, store):
    copy_model(trained, store)
    send(store, recording_events(newcomer(tasks=120), label_every=0), per_commit=40)
    label(store, task_rows(store), lambda row: row.p_correct < 0.5)
    assert refit_requested(store)
    copy_model(trained, store)
    assert not drift.live_error(store).drifted


def test_practice_is_estimated_but_its_labels_judge_nothing(trained, store):
    copy_model(trained, store)
    start, *rest = recording_events(newcomer(), label_every=0)
    send(store, [msgspec.structs.replace(start, practice=True), *rest])
    label(store, task_rows(store)[:3], lambda row: True)
    [row] = queries.quality(store)
    assert (row.practice, row.known, row.version) == (True, 1, 1) and drift.late_labels(store) == 0


def test_another_process_finds_the_agents_readings_or_else_reads_the_images(trained, store, settings):
    def in_another_process():
        with open_store(settings) as other:
            return queries.timeline(other, "worker-100", "simulated-100")

    copy_model(trained, store)
    send(store, recording_events(newcomer(), label_every=0), per_commit=5)
    expected = [row.estimate for row in queries.timeline(store, "worker-100", "simulated-100")]
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Network, "read")
        assert [row.estimate for row in in_another_process()] == expected
    copy_model(trained, store)  # a new version, to which the stored readings do not belong
    assert [row.estimate for row in in_another_process()] == pytest.approx(expected, abs=1e-4)


def test_forgetting_a_worker_erases_their_predictions(trained, store):
    def kept():
        shard = store.shard_of("gaze", "worker-100")
        return [key for kind in ("predictions", "readings") for key in shard.redis.keys(shard.key(f"{kind}:*"))]

    copy_model(trained, store)
    replay(store, recording_events(newcomer()))
    assert len(kept()) == 2
    deliver(store, forget_batches(store, "worker-100"))
    assert not kept() and queries.quality(store) == []
