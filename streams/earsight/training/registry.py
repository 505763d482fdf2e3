"""Published models. A version appears whole, with its held-out figures, and replaces the one before."""

import math
import threading
import time
import uuid
from typing import Any, Generic, TypeVar

import msgspec

from earsight.errors import EarsightError, NewerFormat
from earsight.packing import pack, unpack
from earsight.store import feed
from earsight.store.connection import Redis, Store
from earsight.training.lease import Lease

MODEL_FORMAT = 1
_PART_BYTES = 4 * 2**20  # small enough not to hold up other clients of Redis
_UPLOAD_TTL_S = 3600
_Model = TypeVar("_Model")


class CalledOff(EarsightError):
    """A fit was not published, through no fault of its own."""


class ModelVersion(msgspec.Struct, frozen=True):
    name: str
    version: int
    trained_at: float
    revision: str  # of the data that it was fitted to
    figures: dict[str, Any]
    upload: str
    parts: int
    format: int = MODEL_FORMAT


def latest(store: Store, name: str) -> ModelVersion | None:
    stored = store.common.redis.hget(store.common.key("models"), name)
    return None if stored is None else msgspec.json.decode(stored, type=ModelVersion)


def versions(store: Store) -> list[ModelVersion]:
    """The serving version of every model."""
    stored = store.common.redis.hgetall(store.common.key("models"))
    return [msgspec.json.decode(stored[name], type=ModelVersion) for name in sorted(stored)]


def publish(store: Store, lease: Lease, revision: str, model: object, figures: object) -> ModelVersion:
    """Store a model (anything `pack` takes) under the lease's name, if it is finite and the lease still holds."""
    common, name, upload = store.common, lease.name, uuid.uuid4().hex
    try:
        packed = memoryview(pack(model, finite=True))
    except ValueError as error:
        raise EarsightError(f"The {name} model diverged and was not published: {error}.") from error
    blob, parts = common.key(f"model:{upload}"), math.ceil(len(packed) / _PART_BYTES)
    called_off = CalledOff(f"The {name} model was not published: its training was taken over or called off.")
    common.redis.rpush(common.key(f"uploads:{name}"), upload)  # so that one which is abandoned can be deleted
    for part in range(parts):
        if not lease.held():
            raise called_off
        piece = packed[part * _PART_BYTES : (part + 1) * _PART_BYTES]
        common.redis.pipeline().hset(blob, part, piece).expire(blob, _UPLOAD_TTL_S).execute()
    number = common.redis.hincrby(common.key("model-numbers"), name)
    summary = msgspec.json.decode(msgspec.json.encode(figures))
    version = ModelVersion(name, number, time.time(), revision, summary, upload, parts)

    def switch(writes: Redis) -> None:
        if not lease.held() or common.redis.hlen(blob) != parts:
            common.redis.delete(blob)
            raise called_off
        writes.multi()
        _drop(store, writes, name, keep=upload)
        writes.persist(blob).hset(common.key("models"), name, msgspec.json.encode(version))

    common.redis.transaction(switch, lease.key, blob, common.key("models"))
    return version


def retire(store: Store, name: str) -> None:
    """Delete the model, and call off a fit that is under way."""

    def drop(writes: Redis) -> None:
        writes.multi()
        writes.delete(Lease(store, name).key)
        _drop(store, writes, name)

    store.common.redis.transaction(drop, store.common.key("models"), store.common.key(f"uploads:{name}"))


def _drop(store: Store, writes: Redis, name: str, keep: str | None = None) -> None:
    common = store.common
    for upload in map(bytes.decode, common.redis.lrange(common.key(f"uploads:{name}"), 0, -1)):
        if upload != keep:
            writes.unlink(common.key(f"model:{upload}")).lrem(common.key(f"uploads:{name}"), 0, upload)
    writes.hdel(common.key("models"), name)
    feed.announce(store, writes, "model", [name])


class Serving(Generic[_Model]):
    """The latest version of one model, loaded once and reloaded when another is published."""

    def __init__(self, store: Store, name: str, kind: type[_Model]) -> None:
        self._store, self._name, self._kind = store, name, kind
        self._loaded: tuple[ModelVersion, _Model] | None = None
        self._loading = threading.Lock()

    def get(self) -> tuple[ModelVersion, _Model] | None:
        with self._loading:
            while (version := latest(self._store, self._name)) is not None:
                if self._loaded and self._loaded[0].upload == version.upload:
                    return self._loaded
                self._load(version)
            self._loaded = None
            return None

    def _load(self, version: ModelVersion) -> None:
        if version.format > MODEL_FORMAT:
            raise NewerFormat(f"The {version.name} model", version.format, MODEL_FORMAT)
        common, packed = self._store.common, bytearray()
        unreadable = EarsightError(f"The stored {version.name} model cannot be read. Train it again.")
        for part in range(version.parts):
            if (piece := common.redis.hget(common.key(f"model:{version.upload}"), part)) is None:
                if latest(self._store, self._name) == version:
                    raise unreadable
                return  # replaced while it was being read
            packed += piece
        try:
            self._loaded = version, unpack(packed, self._kind)
        except (msgspec.DecodeError, ValueError) as error:  # or an agent would blame the events in hand
            raise unreadable from error
