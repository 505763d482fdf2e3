"""Notices that something changed, for live views. They carry no data, and a missed one is not repeated."""

import threading
from collections.abc import Iterable, Iterator

import msgspec

from earsight.store.connection import Redis, Store


class Change(msgspec.Struct, frozen=True):
    kind: str
    owners: list[str]  # the listeners, workers or models concerned; empty for a bulk change


def announce(store: Store, writes: Redis, kind: str, owners: Iterable[str]) -> None:
    writes.publish(store.common.key("changes"), msgspec.json.encode(Change(kind, list(owners))))


def changes(store: Store, stop: threading.Event) -> Iterator[Change]:
    with store.common.redis.pubsub(ignore_subscribe_messages=True) as subscription:
        subscription.subscribe(store.common.key("changes"))
        while not stop.is_set():
            if message := subscription.get_message(timeout=0.25):
                yield msgspec.json.decode(message["data"], type=Change)
