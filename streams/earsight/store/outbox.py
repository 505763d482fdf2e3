"""Outgoing messages, stored with the commit that caused them so that a crash cannot lose one."""

from collections.abc import Callable

import msgspec

from earsight.store.connection import Redis, Shard


class Outgoing(msgspec.Struct, frozen=True, array_like=True):
    topic: str
    key: str
    value: bytes


def add(shard: Shard, writes: Redis, order: tuple[int, int], topic: str, key: str, value: bytes) -> None:
    field = "{:020}:{:08}".format(*order)
    writes.hset(shard.key("outbox"), field, msgspec.msgpack.encode(Outgoing(topic, key, value)))


def erase(shard: Shard, key: str) -> None:
    for field, stored in shard.redis.hgetall(shard.key("outbox")).items():
        if msgspec.msgpack.decode(stored, type=Outgoing).key == key:
            shard.redis.hdel(shard.key("outbox"), field)


def flush(shard: Shard, deliver: Callable[[list[Outgoing]], None]) -> None:
    """Hand over what waits, in order, and drop it once `deliver` returns."""
    if waiting := shard.redis.hgetall(shard.key("outbox")):
        deliver([msgspec.msgpack.decode(waiting[field], type=Outgoing) for field in sorted(waiting)])
        shard.redis.hdel(shard.key("outbox"), *waiting)
