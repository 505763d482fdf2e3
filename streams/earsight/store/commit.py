"""The one way that a partition's state changes: read, compute, then write everything or nothing.

Every commit raises the shard's `meta` version, under WATCH. If another commit came between the reads and the
writes, Redis discards the writes and the change runs again on the new state.
"""

import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

import redis

from earsight.store import dead_letters, feed, outbox
from earsight.store.connection import Redis, Shard, Store
from earsight.store.fields import Fields

ACCEPTED, DUPLICATES, REFUSED = "accepted", "duplicates", "refused"
_TURN_MS = 3000
_T = TypeVar("_T")


class Commit:
    """A change in the making. Read through `shard` and queue writes on `writes`, or do both through `fields`."""

    def __init__(self, shard: Shard, writes: Redis, version: int) -> None:
        self.shard = shard
        self.key = shard.key
        self.writes = writes
        self.version = version
        self.counts: Counter[str] = Counter()
        self.refused: Counter[str] = Counter()
        self.refusals: defaultdict[int, list[str]] = defaultdict(list)
        self._published = 0
        self._fields: dict[str, Fields] = {}

    def fields(self, name: str) -> Fields:
        """A hash of the shard. Unlike reads through `shard`, this sees what the commit has written to it."""
        if name not in self._fields:
            self._fields[name] = Fields(self.shard.redis, self.writes, self.key(name))
        return self._fields[name]

    def count(self, counter: str, amount: int = 1) -> None:
        """Add to a running total of the shard, such as `ACCEPTED` or `DUPLICATES`; `counters` reads them."""
        self.counts[counter] += int(amount)

    def refuse(self, batch: int, reason: str, *, owner: str | None = None, excerpt: str = "", events: int = 1) -> None:
        """Make a dead letter of events in the batch at that position. Senders group refusals by `reason`."""
        self.refusals[batch].append(reason)
        self.refused[reason] += events
        self.count(REFUSED, events)
        dead_letters.add(self.shard, self.writes, reason, owner, excerpt)

    def announce(self, kind: str, owners: Iterable[str]) -> None:
        """Tell the live feed whose data changed."""
        feed.announce(self.shard.store, self.writes, kind, owners)

    def publish(self, topic: str, key: str, value: bytes) -> None:
        """Send a message to an outgoing Kafka topic, at least once, after the commit. Nothing in local mode."""
        if self.shard.store.settings.kafka:
            outbox.add(self.shard, self.writes, (self.version, self._published), topic, key, value)
            self._published += 1


def commit(shard: Shard, change: Callable[[Commit], _T]) -> _T:
    """Run `change` and apply its writes atomically. It may run more than once, so it has no other effects.

    After a connection error the writes may or may not have been applied.
    """
    meta, turn, ticket = shard.key("meta"), shard.key("turn"), uuid.uuid4().bytes
    with shard.committing:
        while True:
            with shard.redis.pipeline(transaction=True) as writes:
                writes.watch(meta)
                version, holder = shard.reads().hget(meta, "version").get(turn).execute()
                if holder not in (None, ticket):
                    time.sleep(0.005)
                    continue
                writes.multi()
                pending = Commit(shard, writes, int(version or 0) + 1)
                try:
                    result = change(pending)
                    _execute(pending, holds_turn=holder is not None)
                    return result
                except redis.WatchError as error:
                    if isinstance(error.__context__, redis.ConnectionError | redis.TimeoutError):
                        raise error.__context__ from None
                except Exception:
                    if shard.redis.hget(meta, "version") == version:  # otherwise it merely read half a commit
                        raise
            # The loser of a conflict goes next, or a stream of small commits would starve a large one.
            shard.redis.set(turn, ticket, px=_TURN_MS)


@contextmanager
def paused(shards: Sequence[Shard]) -> Iterator[None]:
    """Make other commits wait. One under way may still land, and they all go on if this process dies."""
    ticket, done = uuid.uuid4().bytes, threading.Event()

    def hold() -> None:
        for shard in shards:
            shard.redis.set(shard.key("turn"), ticket, px=_TURN_MS)

    def keep_holding() -> None:
        while not done.wait(_TURN_MS / 5000):
            with suppress(redis.RedisError):
                hold()

    hold()
    (holder := threading.Thread(target=keep_holding, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        holder.join()
        with suppress(redis.RedisError):
            for shard in shards:
                shard.redis.delete(shard.key("turn"))


def _execute(pending: Commit, holds_turn: bool) -> None:
    writes, meta = pending.writes, pending.key("meta")
    for counter, amount in pending.counts.items():
        if amount:
            writes.hincrby(meta, counter, amount)
    if len(writes):
        writes.hset(meta, "version", pending.version)
    if holds_turn:
        writes.delete(pending.key("turn"))
    writes.execute()


def counters(store: Store, pipeline: str) -> Counter[str]:
    """A pipeline's running totals, over all partitions."""
    totals: Counter[str] = Counter()
    for shard in store.shards(pipeline):
        totals.update({name.decode(): int(n) for name, n in shard.redis.hgetall(shard.key("meta")).items()})
    return totals
