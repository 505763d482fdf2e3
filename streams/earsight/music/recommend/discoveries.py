"""A sample of the artists that listeners have just played for the first time, waiting to be judged.

Agents only note them, so that they never load a model. The queue is short: when it is full, they note no more.
"""

import msgspec
import numpy as np

from earsight.music.recommend.model import MODEL
from earsight.music.state import count_codec
from earsight.music.state.profiles import Changed
from earsight.packing import pack, unpack
from earsight.store.commit import Commit
from earsight.store.connection import Shard
from earsight.training import registry
from earsight_models.music.counts import Counts

MOST_WAITING = 64  # in each partition
_MOST_AT_ONCE = 30  # more new artists than this is an import, which ten recommendations could not foresee
_QUEUE = "discoveries"


class Discovery(msgspec.Struct, frozen=True, array_like=True):
    """A profile before and after, with no name."""

    version: int  # of the model that was serving
    before: bytes
    after: bytes


def note(commit: Commit, changed: Changed) -> None:
    known = np.diff(changed.before.starts)
    new = np.diff(changed.after.starts) - known
    discoverers = np.flatnonzero((known > 0) & (new > 0) & (new <= _MOST_AT_ONCE))
    if not len(discoverers) or (serving := registry.latest(commit.shard.store, MODEL)) is None:
        return
    room = max(0, MOST_WAITING - commit.shard.redis.llen(commit.key(_QUEUE)))
    for owner in discoverers[:room]:
        before, after = (count_codec.encode(Counts.single(c.of(owner)))[0] for c in (changed.before, changed.after))
        commit.writes.rpush(commit.key(_QUEUE), pack(Discovery(serving.version, before, after)))


def erase(commit: Commit) -> None:
    """All of the partition's, since nothing says which came from the listener being erased."""
    commit.writes.delete(commit.key(_QUEUE))


def take(shard: Shard, most: int) -> list[Discovery]:
    return [unpack(packed, Discovery) for packed in shard.redis.lpop(shard.key(_QUEUE), most) or []]
