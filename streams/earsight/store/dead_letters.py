"""Records that could not be applied, with the reason. Each partition keeps its latest."""

import json
import re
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


def erase(shards: list[Shard], name: str) -> int:
    """Drop, and count, the letters that belong to the person or that name them as a whole word."""
    spellings = "|".join(
        re.escape(text) for text in (name, json.dumps(name)[1:-1], json.dumps(name, ensure_ascii=False)[1:-1])
    )
    mention, dropped = re.compile(rf"(?<!\w)(?:{spellings})(?!\w)", re.IGNORECASE), 0
    for shard in shards:
        for stored in shard.redis.lrange(shard.key("dead"), 0, -1):
            letter = msgspec.msgpack.decode(stored, type=DeadLetter)
            if mention.search(f"{letter.owner or ''} {letter.reason} {letter.excerpt}"):
                dropped += shard.redis.lrem(shard.key("dead"), 0, stored)
    return dropped


def latest(shards: list[Shard], limit: int = KEPT_PER_PARTITION) -> list[DeadLetter]:
    """Newest first."""
    stored = [letter for shard in shards for letter in shard.redis.lrange(shard.key("dead"), 0, limit - 1)]
    letters = [msgspec.msgpack.decode(letter, type=DeadLetter) for letter in stored]
    return sorted(letters, key=lambda letter: -letter.at)[:limit]
