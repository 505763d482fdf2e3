"""Each listener's stored scores, and the sweep that brings them all up to date as the population moves."""

import time
from collections.abc import Iterable
from functools import partial

import numpy as np

from earsight.music.batches import PIPELINE
from earsight.music.state import count_codec, population
from earsight.music.state.population import Snapshot
from earsight.store.commit import Commit, commit
from earsight.store.connection import Shard, Store
from earsight_models.kernel import Floats, in_parallel
from earsight_models.music.counts import Counts

ARTISTS, PLAYS, SCORES = 0, 1, slice(2, 8)  # the columns of a record; scores are by scope, then measure
_COLUMNS = 8
_ATTEMPTS = 3
_LISTENERS_PER_COMMIT = 512


def records(snapshot: Snapshot, profiles: Counts) -> Floats:
    resolved = snapshot.resolve(profiles)
    return np.column_stack([np.diff(resolved.starts), resolved.sums(), snapshot.scores(resolved).reshape(-1, 6)])


def write(commit: Commit, snapshot: Snapshot, listeners: list[str], profiles: Counts) -> None:
    rows = zip(listeners, records(snapshot, profiles).astype("<f8"), np.diff(profiles.starts), strict=True)
    commit.fields("scores").put({listener: record.tobytes() for listener, record, artists in rows if artists})


def drop(commit: Commit, listeners: list[str]) -> None:
    commit.fields("scores").delete(listeners)


def read(store: Store) -> dict[str, bytes]:
    """Everyone's record, for `table`."""
    stored = (shard.redis.hgetall(shard.key("scores")) for shard in store.shards(PIPELINE))
    return {listener.decode(): record for part in stored for listener, record in part.items()}


def table(stored: Iterable[bytes]) -> Floats:
    return np.frombuffer(b"".join(stored), "<f8").reshape(-1, _COLUMNS)


def is_swept(shard: Shard, version: str) -> bool:
    return bool(shard.redis.hget(shard.key("sweep"), "state") == f"done {version}".encode())


def sweep_all(store: Store) -> None:
    """If the stream is quiet, the stored scores then equal those of a batch computation."""
    version = population.version(store)
    stale = [shard for shard in store.shards(PIPELINE) if not is_swept(shard, version)]

    def sweep_one(position: int, _: int) -> None:
        for _attempt in range(_ATTEMPTS):  # only a moving population can take a sweep over again and again
            if sweep(stale[position], population.following(store).current()):
                return

    in_parallel(sweep_one, len(stale), grain=1)


def sweep(shard: Shard, snapshot: Snapshot, share: float = 1.0) -> bool:
    """Rescore a partition, in commits short enough for live listens to get in between, for `share` of the time.

    Returns False if a sweep against another version of the population began meanwhile, and took over.
    """
    begun, done = f"begun {snapshot.version}".encode(), f"done {snapshot.version}".encode()

    def step(pending: Commit, listeners: list[str], state: bytes, first: bool) -> bool:
        held = pending.fields("sweep").get(["state"])[0]
        if not first and held not in (begun, done):
            return False
        if held != done:
            write(pending, snapshot, listeners, count_codec.decode(pending.fields("profiles").get(listeners)))
            pending.fields("sweep").put({"state": state})
        return True

    everyone = [listener.decode() for listener in shard.redis.hkeys(shard.key("profiles"))]
    for low in range(0, len(everyone) or 1, _LISTENERS_PER_COMMIT):
        high = low + _LISTENERS_PER_COMMIT
        state = done if high >= len(everyone) else begun
        began_s = time.thread_time()
        if not commit(shard, partial(step, listeners=everyone[low:high], state=state, first=low == 0)):
            return False
        time.sleep((time.thread_time() - began_s) * (1 / share - 1))
    return True
