"""Copies a namespace to a file and back, key by key, so that the two sides need not be the same kind of server."""

import itertools
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import redis

from earsight.errors import BadInput, EarsightError, NewerFormat, Unavailable
from earsight.pipelines import PIPELINES
from earsight.stewardship import archive
from earsight.stewardship.archive import Header, Piece
from earsight.store.commit import paused
from earsight.store.connection import RESTORING, STATE_FORMAT, Shard, Store
from earsight.training.lease import Lease

_ATTEMPTS = 10
_KEYS_PER_READ = 100
_FIELDS_PER_READ = 256
_LARGE_FIELDS_PER_READ = 2  # for a model's parts, which take megabytes each
_BYTES_PER_WRITE = 4 * 2**20
_COMMANDS_PER_WRITE = 1000
_LOCKS = (b"turn", b"lease:")


def backup(store: Store, path: Path) -> None:
    """Each shard is copied as it stood at one moment; its commits wait meanwhile."""
    if path.is_file() and path.stat().st_size and not archive.is_backup(path):
        raise BadInput(f"{path} exists and is not a backup, so it was left alone.")
    tags = {tag for tag, _ in store.scan()} - {store.common.tag}
    header = Header(store.settings.namespace, time.time(), STATE_FORMAT, store.partitions)
    with archive.writing(path, header) as file:
        # The common shard comes last: an erasure that a partition's copy has finished has then left the models too.
        for tag in [*sorted(tags), store.common.tag]:
            _copy(Shard(store, tag), file)


def restore(store: Store, path: Path) -> Header:
    """Into a namespace without data, or one whose restore was cut short. A failure leaves it empty."""
    header, settings = archive.verified_header(path), store.common.key("settings")
    if header.state_format > STATE_FORMAT:
        raise NewerFormat(f"The state in {path}", header.state_format, STATE_FORMAT)
    with Lease(store, RESTORING).taken(wait=True):
        _refuse_data(store)
        with paused([shard for pipeline in PIPELINES for shard in store.shards(pipeline)]):
            _refuse_data(store)
            store.common.redis.hset(settings, RESTORING, 1)
            try:
                _clear(store)
                _write(store, archive.pieces(path))
            except BaseException:
                with suppress(redis.RedisError):  # then the mark stays, and keeps other commands out
                    _clear(store)
                    store.common.redis.delete(settings)
                raise
            store.common.redis.hdel(settings, RESTORING)
    return header


def _refuse_data(store: Store) -> None:
    if not store.setting(RESTORING) and store.holds_data():
        raise EarsightError(f"Namespace {store.settings.namespace} holds data. Restore into another --namespace.")


def _copy(shard: Shard, file: IO[bytes]) -> None:
    def state() -> Any:
        # The third key is absent, so that a cluster refuses the read while it moves the shard.
        reads = shard.reads().hget(shard.key("meta"), "version").hgetall(shard.key("models"))
        return reads.exists(shard.key("absent")).execute()

    start = file.tell()
    with paused([shard]):
        for _attempt in range(_ATTEMPTS):
            before = state()
            for piece in _pieces(shard):
                archive.write_frame(file, piece)
            if state() == before:
                return
            file.truncate(file.seek(start))
    raise Unavailable(f"Shard {shard.tag} kept changing, so no backup was made.")


def _pieces(shard: Shard) -> Iterator[Piece]:
    prefix = len(shard.prefix)
    keys = [key for key in shard.scan() if not key[prefix:].startswith(_LOCKS)]
    for low in range(0, len(keys), _KEYS_PER_READ):
        group, reads = keys[low : low + _KEYS_PER_READ], shard.reads()
        for key in group:
            reads.type(key).pexpiretime(key)
        answers = reads.execute()
        for key, kind, expiry in zip(group, answers[::2], answers[1::2], strict=True):
            for values in _values(shard, key, kind):
                if values:
                    yield Piece(shard.tag, key[prefix:], kind.decode(), expiry if expiry > 0 else None, values)


def _values(shard: Shard, key: bytes, kind: bytes) -> Iterator[list[bytes]]:
    if kind == b"string":
        yield [] if (value := shard.redis.get(key)) is None else [value]
    elif kind == b"list":
        yield shard.redis.lrange(key, 0, -1)
    elif kind == b"hash":
        count = _LARGE_FIELDS_PER_READ if key.startswith(shard.key("model:").encode()) else _FIELDS_PER_READ
        cursor = None
        while cursor != 0:
            cursor, fields = shard.redis.hscan(key, cursor or 0, count=count)
            yield list(itertools.chain.from_iterable(fields.items()))
    elif kind != b"none":
        raise EarsightError(f"Key {key!r} is a {kind.decode()}, which Earsight never stores.")


def _write(store: Store, pieces: Iterable[Piece]) -> None:
    for tag, own in itertools.groupby(pieces, lambda piece: piece.shard):
        shard, size = Shard(store, tag), 0
        writes = shard.reads()
        for piece in own:
            key = shard.prefix.encode() + piece.name
            writes.execute_command({"string": "SET", "list": "RPUSH", "hash": "HSET"}[piece.kind], key, *piece.values)
            if piece.expires_at_ms:
                writes.pexpireat(key, piece.expires_at_ms)
            size += sum(map(len, piece.values))
            if size >= _BYTES_PER_WRITE or len(writes) >= _COMMANDS_PER_WRITE:
                writes.execute()
                size = 0
        writes.execute()


def _clear(store: Store) -> None:
    """All but the locks, and the mark that a restore is under way."""
    common = store.common
    for tag, name in store.scan():
        if not name.startswith(_LOCKS) and (tag, name) != (common.tag, b"settings"):
            shard = Shard(store, tag)
            shard.redis.delete(shard.prefix.encode() + name)
    if settings := set(common.redis.hkeys(common.key("settings"))) - {RESTORING.encode()}:
        common.redis.hdel(common.key("settings"), *settings)
