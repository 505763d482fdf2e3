"""A partition's plays and listeners by artist: a base, and a log of changes that is folded into it now and then.

A commit then costs what it changes rather than the size of the catalogue, and readers follow the log.
"""

import os
from collections.abc import Sequence

import msgspec

from earsight.music.state import count_codec
from earsight.store.commit import Commit
from earsight.store.connection import Shard
from earsight_models.kernel import Ints
from earsight_models.music.counts import Counts, consolidate

_MOST_ENTRIES = 1024
_ENTRIES_KEPT_FOR_READERS = 128
_SMALL_LOG_BYTES = 2**18
_STAMP_BYTES = 8


class Head(msgspec.Struct, frozen=True, array_like=True):
    """Where the log stands. Each entry starts with the stamp before it, so a reader notices if Redis went back."""

    entry: int = 0
    stamp: bytes = bytes(_STAMP_BYTES)
    oldest: int = 1
    folded: int = 0
    base_bytes: int = 0
    log_bytes: int = 0

    @classmethod
    def of(cls, stored: bytes | None) -> "Head":
        return msgspec.msgpack.decode(stored, type=cls) if stored else cls()


def add(commit: Commit, gains: Ints) -> None:
    """`gains` has rows of artist, plays and listeners."""
    fields = commit.fields("totals")
    head = Head.of(fields.get(["head"])[0])
    entry = head.stamp + count_codec.encode(consolidate(Counts.single(gains)))[0]
    head = msgspec.structs.replace(
        head, entry=head.entry + 1, stamp=os.urandom(_STAMP_BYTES), log_bytes=head.log_bytes + len(entry)
    )
    fields.put({"head": msgspec.msgpack.encode(head), str(head.entry): entry})
    if head.log_bytes > max(head.base_bytes, _SMALL_LOG_BYTES):
        fold(commit)
    elif head.entry - head.folded >= _MOST_ENTRIES:
        fold(commit, keep=_ENTRIES_KEPT_FOR_READERS)


def fold(commit: Commit, keep: int = 0) -> Ints:
    """Returns the partition's totals."""
    fields = commit.fields("totals")
    head = Head.of(fields.get(["head"])[0])
    base, *entries = fields.get(["base", *_numbers(head.folded, head.entry)])
    totals = summed([base or b"", *_bodies(entries)])
    base = count_codec.encode(Counts.single(totals))[0]
    fields.delete(_numbers(head.oldest - 1, head.entry - keep))
    head = Head(head.entry, head.stamp, head.entry - keep + 1, head.entry, len(base), 0)
    fields.put({"head": msgspec.msgpack.encode(head), "base": base})
    return totals


def summed(parts: Sequence[bytes]) -> Ints:
    return consolidate(Counts.single(count_codec.decode(parts, columns=3).table)).table


def read_all(shard: Shard) -> tuple[Head, list[bytes]]:
    """Parts for `summed`."""
    stored = {field.decode(): value for field, value in shard.redis.hgetall(shard.key("totals")).items()}
    head = Head.of(stored.get("head"))
    return head, [stored.get("base", b""), *_bodies([stored[n] for n in _numbers(head.folded, head.entry)])]


def read_since(shard: Shard, known: Head) -> tuple[Head, list[bytes]] | None:
    """The parts added after `known`, or None if the log no longer leads on from there."""
    head = Head.of(shard.redis.hget(shard.key("totals"), "head"))
    if head.stamp == known.stamp:
        return head, []
    if not head.oldest - 1 <= known.entry < head.entry:
        return None
    entries = shard.redis.hmget(shard.key("totals"), _numbers(known.entry, head.entry))
    return (head, _bodies(entries)) if all(entries) and entries[0].startswith(known.stamp) else None


def _numbers(after: int, last: int) -> list[str]:
    return [str(number) for number in range(after + 1, last + 1)]


def _bodies(entries: Sequence[bytes | None]) -> list[bytes]:
    return [entry[_STAMP_BYTES:] for entry in entries if entry]
