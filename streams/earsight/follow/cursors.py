"""How far each followed account has been read. The rules need no clock and no network."""

from enum import IntEnum

import msgspec

from earsight.errors import NewerFormat
from earsight.music.events import MAX_FUTURE_S
from earsight.music.keys import listener_key
from earsight.names import fingerprint
from earsight.store.connection import Store

CURSOR_FORMAT = 1
RECHECK_EVERY_S = 3600
LATEST_ARRIVAL_S = 15 * 86_400  # Last.fm takes listens up to 14 days old
_POLL_OVERLAP_S = 3600  # a listen is dated by its start, and submitted near its end
_KEY = "follow-cursors"
_REPLACE = "return redis.call('hexists', KEYS[1], ARGV[1]) == 1 and redis.call('hset', KEYS[1], ARGV[1], ARGV[2])"


class Depth(IntEnum):
    POLL = 0
    RECHECK = 1
    WHOLE = 2


class Sweep(msgspec.Struct, frozen=True):
    """One pass from the newest listen back to `floor_s`.

    Its place is a time, which listens added or deleted meanwhile cannot shift as they shift a page number.
    `page` exceeds 1 only within a second that has more listens than a page holds.
    """

    depth: Depth
    started_s: int
    floor_s: int
    before_s: int
    page: int = 1

    def after(self, oldest_s: int) -> "Sweep":
        """The oldest second is asked for again, since the page may have ended inside it."""
        if oldest_s + 1 < self.before_s:
            return msgspec.structs.replace(self, before_s=oldest_s + 1, page=1)
        return msgspec.structs.replace(self, page=self.page + 1)


class Cursor(msgspec.Struct, frozen=True):
    read_s: tuple[int, ...] = (0, 0, 0)
    """By `Depth`: when the last finished sweep at least that deep began."""
    sweep: Sweep | None = None
    format: int = CURSOR_FORMAT

    def next_sweep(self, now_s: int, whole_every_s: float, at_least: Depth) -> Sweep:
        polled_s, rechecked_s, whole_s = self.read_s
        if at_least == Depth.WHOLE or not whole_s or now_s - whole_s >= whole_every_s:
            depth, floor_s = Depth.WHOLE, 0
        elif at_least == Depth.RECHECK or now_s - rechecked_s >= RECHECK_EVERY_S:
            depth, floor_s = Depth.RECHECK, rechecked_s - LATEST_ARRIVAL_S
        else:
            depth, floor_s = Depth.POLL, polled_s - _POLL_OVERLAP_S
        return Sweep(depth, now_s, floor_s, before_s=now_s + MAX_FUTURE_S)

    def finished(self, sweep: Sweep) -> "Cursor":
        return Cursor(tuple(sweep.started_s if depth <= sweep.depth else self.read_s[depth] for depth in Depth))


class StoredCursor:
    """One account's cursor in Redis. Once erased it stays so, which tells a running follower to stop."""

    def __init__(self, store: Store, listener: str, account_url: str) -> None:
        self._shard, self._key = store.common, store.common.key(_KEY)
        self._field = f"{fingerprint(account_url):x}:{listener_key(listener)}"

    def create(self) -> None:
        self._shard.redis.hsetnx(self._key, self._field, msgspec.json.encode(Cursor()))

    def read(self) -> Cursor | None:
        if (stored := self._shard.redis.hget(self._key, self._field)) is None:
            return None
        fields = msgspec.json.decode(stored)
        if fields["format"] > CURSOR_FORMAT:
            raise NewerFormat("A followed account's cursor", fields["format"], CURSOR_FORMAT)
        return msgspec.convert(fields, Cursor)

    def replace(self, cursor: Cursor) -> None:
        self._shard.redis.eval(_REPLACE, 1, self._key, self._field, msgspec.json.encode(cursor))


def erase(store: Store, listener: str) -> None:
    """Drop the cursors of the listener with this key. Do so before erasing the listens, to stop new ones first."""
    redis, key = store.common.redis, store.common.key(_KEY)
    if fields := [field for field in redis.hkeys(key) if field.decode().partition(":")[2] == listener]:
        redis.hdel(key, *fields)
