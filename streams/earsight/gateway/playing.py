"""What each listener is playing now. It expires, and is never a play."""

import contextlib

import msgspec

from earsight.music.events import Listen
from earsight.names import fingerprint
from earsight.store.connection import Store

_USUAL_S = 600
_LONGEST_S = 24 * 3600


def put(store: Store, listener: str, listen: Listen) -> None:
    store.common.redis.set(_key(store, listener), msgspec.json.encode(listen), ex=_duration_s(listen))


def get(store: Store, listener: str) -> Listen | None:
    stored = store.common.redis.get(_key(store, listener))
    return None if stored is None else msgspec.json.decode(stored, type=Listen)


def erase(store: Store, listener: str) -> None:
    """`listener` is a key, as everywhere here."""
    store.common.redis.delete(_key(store, listener))


def _key(store: Store, listener: str) -> str:
    return store.common.key(f"playing:{fingerprint(listener)}")


def _duration_s(listen: Listen) -> int:
    for field, per_second in (("duration", 1), ("duration_ms", 1000)):
        with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError):
            if (seconds := round(float((listen.details or {})[field]) / per_second)) > 0:
                return min(seconds, _LONGEST_S)
    return _USUAL_S
