"""Records that could not be applied, with the reason. Each partition keeps its latest."""

import time

import msgspec

from earsight.store.connection import Redis, Shard

KEPT_PER_PARTITION = 200
EXCERPT_CHARS = 1000


class DeadLetter(msgspec.Struct, frozen=True):
    at: float
    reason: str
    owner: str | None
    excerpt: str


def add(shard: Shard, writes: Redis, reason: str, owner: str | None, excerpt: str) -> None:
    letter = DeadLetter(time.time(), reason[:EXCERPT_CHARS], owner, excerpt[:EXCERPT_CHARS])
    writes.lpush(shard.key("dead"), msgspec.msgpack.encode(letter))
    writes.ltrim(shard.key("dead"), 0, KEPT_PER_PARTITION - 1)


def latest(shards: list[Shard], limit: int = KEPT_PER_PARTITION) -> list[DeadLetter]:
    """Newest first."""
    stored = [letter for shard in shards for letter in shard.redis.lrange(shard.key("dead"), 0, limit - 1)]
    letters = [msgspec.msgpack.decode(letter, type=DeadLetter) for letter in stored]
    return sorted(letters, key=lambda letter: -letter.at)[:limit]
