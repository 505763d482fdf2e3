"""What a namespace holds in the end, what an undisturbed run holds, and what Kafka's log says was sent."""

from collections import Counter
from contextlib import closing
from itertools import islice

import msgspec
from kafka import KafkaConsumer, TopicPartition

from earsight.errors import BadInput
from earsight.files.options import ReadOptions
from earsight.gaze import queries, scanpaths
from earsight.gaze.batches import Bundle, Entry
from earsight.music import listeners, listens
from earsight.music.batches import CountSlice, Listens, Scrobbles
from earsight.music.state import scores
from earsight.pipelines import PIPELINES, open_transport
from earsight.replay import applying, reading
from earsight.transport.batch import Forwarded, unseal
from tests.chaos import load
from tests.chaos.deployment import PARTITIONS
from tests.streams.music.sending import chart, plays


def holdings(store):
    everyone = listeners.everyone(store)
    return {
        "plays": plays(store),
        "artist totals": chart(store),
        "listens": {key: list(listens.spelt_out(store, key, listens.plays_of(store, key))) for key in everyone},
        "scores": scores.read(store),
        "gaze totals": queries.totals(store),
        "recordings": [msgspec.structs.replace(row, active_at=0, events=0) for row in queries.recordings(store)],
        "tasks": list(queries.tasks(store, images=True)),
        "fixations": list(scanpaths.fixations(store)),
    }


def send_undisturbed(store, seed, steps, directory):
    """`steps` says how many were acknowledged on each way in."""
    music, gaze = (store.shared(PIPELINES[name]) for name in ("music", "gaze"))
    with open_transport(store, receipts=True) as transport:
        for way in ("gateway", "topic"):
            for step in islice(load.live(seed, way), steps.get(way, 0)):
                for batch in [*music.route(step.listens), *gaze.route(step.gaze)]:
                    transport.send(batch)
        assert not transport.drain().refused
    for file in islice(load.files(seed, directory), steps["file"]):
        applying.replay(store, reading.read([file.path], ReadOptions(source=file.source), None))
    scores.sweep_all(store)


def records_of(deployment, topic):
    partitions = [TopicPartition(topic, partition) for partition in range(PARTITIONS)]
    with closing(KafkaConsumer(bootstrap_servers=deployment.kafka.address, fetch_max_wait_ms=50)) as consumer:
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        ends = consumer.end_offsets(partitions)
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            yield from (record.value for records in consumer.poll(100).values() for record in records)


def logged(deployment, name):
    """The events in a batch topic, with those that senders repeated, and the records that cannot be read.

    Agents drop a repeated event by its content, but they count it. So only the offsets keep the counts equal to these.
    """
    pipeline, found, forwarded = deployment.store.shared(PIPELINES[name]), Counter(), set()
    for record in records_of(deployment, deployment.brokers.topics.batches(name)):
        try:
            if isinstance(content := unseal(record, PARTITIONS), Forwarded):
                forwarded.update((content.origin, offset) for offset, _ in content.bodies)
            else:
                found["events"] += _events_in(pipeline.decode(content))
        except (BadInput, msgspec.DecodeError):
            found["unreadable"] += 1
    return found + Counter(events=len(forwarded))


def _events_in(batch):
    match batch:
        case Scrobbles():
            return len(batch.listens())
        case Listens():
            return len(batch.rows)
        case CountSlice():
            return int(batch.table[:, 2].sum())
        case Bundle():
            return sum(isinstance(item, Entry) for item in batch.items)
        case _:
            return 0
