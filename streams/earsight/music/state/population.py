"""The whole population's artist frequencies: the sum of the partitions' totals, as a snapshot in memory."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import xxhash

from earsight.music.batches import PIPELINE
from earsight.music.state import catalogue, totals
from earsight.store.connection import Store
from earsight.store.following import Following
from earsight_models.kernel import Floats, Ints
from earsight_models.music import counts
from earsight_models.music.counts import Counts, KeyIndex, consolidate
from earsight_models.music.mainstreamness import Population, score_profiles


class _Aliases:
    """A name also finds the data set's artist of that name. The names are loaded only once one is looked up."""

    def __init__(self, store: Store, revision: int) -> None:
        self._store, self.revision = store, revision

    def resolve(self, table: Counts) -> Counts:
        named = np.flatnonzero(table.table[:, 0] < 0) if self.revision else np.zeros(0, np.int64)
        if not len(named):
            return table
        index, ids = self._ids_by_name
        found, resolved = index.find(table.table[named, 0]), table.table.copy()
        resolved[named[found >= 0], 0] = ids[found[found >= 0]]
        return consolidate(Counts(table.starts, resolved))

    @cached_property
    def _ids_by_name(self) -> tuple[KeyIndex, Ints]:
        name_keys, ids = catalogue.ids_by_name(self._store)
        return KeyIndex(name_keys), ids


@dataclass(frozen=True, eq=False)
class Snapshot:
    version: str
    artists: Ints  # keys, ascending
    plays: Ints
    listeners: Ints
    index: KeyIndex
    summary: Population
    _heads: list[totals.Head]
    _aliases: _Aliases

    def resolve(self, profiles: Counts) -> Counts:
        """Stored profiles, with the keys that this snapshot uses."""
        return self._aliases.resolve(profiles)

    @cached_property
    def by_plays(self) -> Ints:
        """Positions, most played first; ties go by key."""
        return np.argsort(-self.plays, kind="stable")

    def plays_of(self, artists: Ints) -> Ints:
        positions = self.index.find(artists)
        return np.where(positions < 0, 0, self.plays[positions]) if len(self.plays) else np.zeros_like(positions)

    def scores(self, profiles: Counts) -> Floats:
        """By listener, scope and measure. Plays too recent for the snapshot are taken as part of the population."""
        starts, table = self.resolve(profiles)
        plays, known = np.ascontiguousarray(table[:, 1]), self.plays_of(table[:, 0])
        reference, summary = np.maximum(known, plays), self.summary
        if recent := int((reference - known).sum()):
            unseen = len(np.unique(table[known == 0, 0]))
            summary = summary._replace(plays=summary.plays + recent, artists=summary.artists + unseen)
        return score_profiles(starts, np.arange(len(plays)), plays, reference, summary)


def following(store: Store) -> Following[Snapshot]:
    return store.shared(_follow)


def _follow(store: Store) -> Following[Snapshot]:
    return Following(partial(_refresh, store))


def version(store: Store) -> str:
    """Changes whenever any profile or name does. Cheaper than a snapshot."""
    stored = [shard.redis.hget(shard.key("totals"), "head") for shard in store.shards(PIPELINE)]
    return _version([totals.Head.of(head) for head in stored], _name_revision(store))


def _version(heads: list[totals.Head], name_revision: int) -> str:
    return xxhash.xxh3_64_hexdigest(b"".join(head.stamp for head in heads) + b"%d" % name_revision)


def _name_revision(store: Store) -> int:
    return sum(int(s.redis.hget(s.key("meta"), catalogue.REVISIONS) or 0) for s in store.shards(PIPELINE))


def _refresh(store: Store, previous: Snapshot | None) -> Snapshot:
    shards, revision = store.shards(PIPELINE), _name_revision(store)
    aliases = previous._aliases if previous and previous._aliases.revision == revision else _Aliases(store, revision)
    if previous and aliases is previous._aliases:
        news = [totals.read_since(shard, head) for shard, head in zip(shards, previous._heads, strict=True)]
        if len(logs := [log for log in news if log]) == len(shards):
            if not any(parts for _, parts in logs):
                return previous
            known = np.column_stack([previous.artists, previous.plays, previous.listeners])
            return _snapshot(known, logs, aliases, previous)
    return _snapshot(np.zeros((0, 3), np.int64), [totals.read_all(shard) for shard in shards], aliases, previous)


def _snapshot(
    known: Ints, logs: list[tuple[totals.Head, list[bytes]]], aliases: _Aliases, previous: Snapshot | None
) -> Snapshot:
    change = aliases.resolve(Counts.single(totals.summed([part for _, parts in logs for part in parts])))
    artists, plays, listeners = np.ascontiguousarray(counts.add(Counts.single(known), change)[0].table.T)
    index = previous.index if previous and np.array_equal(artists, previous.artists) else KeyIndex(artists)
    heads = [head for head, _ in logs]
    summary = Population.of(plays)
    return Snapshot(_version(heads, aliases.revision), artists, plays, listeners, index, summary, heads, aliases)
