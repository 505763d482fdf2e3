"""Each listener's artist frequencies: the plays in their history, plus those that play-count tables give them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from earsight.music.batches import PIPELINE
from earsight.music.state import count_codec, totals
from earsight.store.commit import Commit
from earsight.store.connection import Shard, Store
from earsight.store.fields import Fields
from earsight_models.music import counts
from earsight_models.music.counts import Counts

PLAYS = "plays"  # the shard's counter


class Changed(NamedTuple):
    listeners: list[str]
    before: Counts
    after: Counts


def add(commit: Commit, listeners: list[str], gained: Counts) -> Changed:
    """Apply consolidated gains or losses, to the profiles and to the partition's totals alike."""
    before = count_codec.decode(commit.fields("profiles").get(listeners))
    after, gains = counts.add(before, gained)
    if len(gains):
        write_counts(commit.fields("profiles"), listeners, after)
        totals.add(commit, gains)
        commit.count(PLAYS, gains[:, 1].sum())
    return Changed(listeners, before, after)


def erase(commit: Commit, listener: str) -> Counts:
    """Returns what the profile held."""
    held = count_codec.decode(commit.fields("profiles").get([listener]))
    add(commit, [listener], held.negated())
    return held


def write_counts(fields: Fields, listeners: list[str], values: Counts) -> None:
    """Write those that differ. A listener without rows has no field."""
    changes = zip(listeners, fields.get(listeners), count_codec.encode(values), strict=True)
    changed = {listener: new for listener, old, new in changes if new != (old or b"")}
    fields.put({listener: new for listener, new in changed.items() if new})
    fields.delete([listener for listener, new in changed.items() if not new])


def read(store: Store, listeners: Sequence[str]) -> Counts:
    """Profiles as stored, before names are resolved to a data set's ids. An unknown listener's is empty."""
    by_shard: defaultdict[Shard, list[str]] = defaultdict(list)
    for listener in listeners:
        by_shard[store.shard_of(PIPELINE, listener)].append(listener)
    found: dict[str, bytes | None] = {}
    for shard, own in by_shard.items():
        found.update(zip(own, shard.redis.hmget(shard.key("profiles"), own), strict=True))
    return count_codec.decode([found[listener] for listener in listeners])
