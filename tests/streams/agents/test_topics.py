"""Workers against real Kafka, when its topics are not what Redis remembers."""

import asyncio
from contextlib import closing
from dataclasses import replace

import aiokafka
import msgspec
import pytest
from kafka import KafkaAdminClient, TopicPartition

from earsight import roles
from earsight.agents.forwarding import forward_events
from earsight.agents.step import OffsetGap, Record
from earsight.errors import EarsightError
from earsight.music import charts
from earsight.pipelines import PIPELINES, open_transport
from earsight.store.commit import ACCEPTED, DUPLICATES, counters
from earsight.store.connection import open_store
from earsight.transport import continuity
from earsight.transport.brokers import Brokers
from tests.services import eventually
from tests.streams.stewardship import people


@pytest.fixture
def store(settings, kafka):
    with open_store(replace(settings, kafka=kafka)) as opened:
        yield opened


@pytest.fixture
def brokers(store):
    with closing(Brokers(store)) as connected:
        yield connected


@pytest.fixture
def admin(kafka):
    with closing(KafkaAdminClient(bootstrap_servers=kafka)) as client:
        yield client


def as_json(listener, count=5):
    return [msgspec.json.encode(listen) for listen in people.listens_of(listener, count)]


def await_listens(store, count, check):
    eventually(lambda: check() or charts.totals(store).listens == count)


def resume(store):
    with closing(Brokers(store, verify=False)) as brokers:
        breaks = list(continuity.breaks(store, brokers))
        for found in breaks:
            continuity.mend(store, brokers, found)
    return " ".join(found.description for found in breaks)


@pytest.mark.parametrize("kind", ["public", "batches"])
def test_a_recreated_topic_stops_a_running_worker_until_an_operator_resumes(store, brokers, admin, kind):
    topic, public = getattr(brokers.topics, kind)("music"), brokers.topics.public("music")
    people.produce(store, public, as_json("before"))
    with roles.worker(store) as check:
        await_listens(store, 5, check)
        admin.delete_topics([topic])
        eventually(lambda: topic not in admin.list_topics())
        admin.create_topics({topic: {"num_partitions": store.partitions}})
        with pytest.raises(EarsightError, match="Earsight has stopped"):
            eventually(check)
    with pytest.raises(EarsightError, match="deleted or recreated"):
        Brokers(store)
    assert "is a new topic" in resume(store)
    people.produce(store, public, as_json("after", 3))
    with roles.worker(store) as check:
        await_listens(store, 8, check)


def test_a_repartitioned_topic_stops_workers_and_resuming_loses_nothing(cli, store, brokers, admin):
    people.produce(store, brokers.topics.public("music"), as_json("waiting"))
    admin.create_partitions({brokers.topics.batches("music"): store.partitions + 2})
    eventually(lambda: brokers.identities()[brokers.topics.batches("music")].partitions > store.partitions)
    command = cli.using(kafka=store.settings.kafka)
    stopped = command("worker", check=False)
    assert (stopped.returncode, "was repartitioned" in stopped.stderr) == (1, True)
    assert "Nothing is lost" in command("resume", "--yes").stderr
    with roles.worker(store) as check:
        await_listens(store, 5, check)


def test_records_that_left_kafka_unapplied_stop_workers(store, brokers, admin):
    with open_transport(store) as transport:
        for listen in people.listens_of("ada", 5):
            [batch] = store.shared(PIPELINES["music"]).route([listen])
            transport.send(batch).result()
    admin.delete_records({TopicPartition(brokers.topics.batches("music"), batch.partition): 2})
    with roles.worker(store) as check, pytest.raises(EarsightError, match="Kafka holds only 2 to 5"):
        eventually(check)
    assert "2 records left Kafka" in resume(store)
    with roles.worker(store) as check:
        await_listens(store, 3, check)


def test_an_empty_redis_is_told_how_many_partitions_the_topics_have(store, brokers):
    people.wipe(store)
    with (
        open_store(replace(store.settings, partitions=8)) as wrong,
        pytest.raises(EarsightError, match="--partitions 3"),
    ):
        Brokers(wrong)
    with open_store(store.settings) as right:
        Brokers(right).close()


def test_public_records_that_the_consumer_skipped_are_noticed(store, brokers):
    place, values = (brokers.topics.public("music"), 0), as_json("ada")
    people.produce(store, place[0], values)
    with pytest.raises(OffsetGap):
        forward_events(brokers, place, store.shared(PIPELINES["music"]), [Record(n, values[n], None) for n in (0, 3)])


def test_producers_may_compress_and_use_transactions(store, brokers):
    async def produce(compression):
        options = {"compression_type": compression, "transactional_id": store.settings.namespace}
        async with aiokafka.AIOKafkaProducer(bootstrap_servers=store.settings.kafka, **options) as p, p.transaction():
            for value in as_json(compression):
                await p.send(brokers.topics.public("music"), value, partition=0)

    for compression in ("gzip", "snappy", "lz4", "zstd"):
        asyncio.run(produce(compression))
    with roles.worker(store) as check:
        eventually(lambda: check() or not any(brokers.lag().values()))
    assert (counters(store, "music")[ACCEPTED], counters(store, "music")[DUPLICATES]) == (20, 0)
