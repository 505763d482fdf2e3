"""A small simulated namespace, and ways to look through all of it."""

from contextlib import closing

import msgspec
from kafka import KafkaProducer

from earsight.gaze.quality.simulated import events
from earsight.music.events import Listen
from earsight.pipelines import PIPELINES, open_transport
from earsight.store.connection import Shard
from earsight_models.gaze.simulate import Crowd

ZELDA, RARE = "Zelda-Quill", "Only Zelda Plays This"


def listens_of(listener, count=40, shift=0):
    return [
        Listen(listener, f"Artist {(n * n + shift) % 23}", f"Track {n}", 1_700_000_000 + 300 * n) for n in range(count)
    ]


def everyone_else():
    return [listen for number in range(12) for listen in listens_of(f"listener-{number}", shift=number)]


def zeldas_listens():
    return [*listens_of(ZELDA), Listen(ZELDA, RARE, "Song", 1_700_100_000, "Album", {"note": [ZELDA, 1]})]


def crowd(workers=2, tasks=3, seed=0, **renamed):
    simulated = events(Crowd(workers=workers, tasks_per_worker=tasks, rate_hz=30, seed=seed))
    return [msgspec.structs.replace(event, **renamed) for event in simulated]


def send(store, listens=(), gaze=()):
    with open_transport(store, receipts=True) as transport:
        for name, own in (("music", listens), ("gaze", gaze)):
            for batch in store.shared(PIPELINES[name]).route(list(own)):
                transport.send(batch)
        return transport.drain()


def produce(store, topic, values, **options):
    with closing(KafkaProducer(bootstrap_servers=store.settings.kafka, **options)) as producer:
        for sent in [producer.send(topic, value, partition=0) for value in values]:
            sent.get()


def contents(store):
    """Every lasting key's value, by shard and name."""
    found = {}
    for tag, name in store.scan():
        server, key = (shard := Shard(store, tag)).redis, shard.prefix.encode() + name
        read = {b"hash": server.hgetall, b"list": lambda key, s=server: s.lrange(key, 0, -1)}.get(
            server.type(key), server.get
        )
        if server.ttl(key) == -1:
            found[tag, name] = read(key)
    return found


def keys_naming(store, *texts):
    return [
        place
        for place, value in contents(store).items()
        if any(text.encode() in msgspec.msgpack.encode((place, value)) for text in texts)
    ]


def files_naming(directory, *texts):
    files = [path for path in directory.rglob("*") if path.is_file()]
    return [path.name for path in files if any(text.encode() in path.read_bytes() for text in texts)]


def wipe(store):
    """As if Redis had lost everything."""
    for tag, name in list(store.scan()):
        (shard := Shard(store, tag)).redis.delete(shard.prefix.encode() + name)
