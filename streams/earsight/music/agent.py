"""The music agent: drops repeats, keeps artist frequencies, and keeps mainstreamness current."""

import itertools
import time
from collections.abc import Iterable
from typing import cast

import numpy as np

from earsight.music import scrobbles
from earsight.music.batches import Countries, CountSlice, Dataset, Erasure, Listens, MusicBatch, Names, Scrobbles
from earsight.music.events import Listen
from earsight.music.gathering import gather
from earsight.music.recommend import discoveries
from earsight.music.state import catalogue, countries, history, population, profiles, scores, tables, totals
from earsight.packing import unpack
from earsight.store.commit import ACCEPTED, DUPLICATES, Commit
from earsight.store.connection import Shard, Store
from earsight.transport.batch import Batch

_SNAPSHOT_AGE_S = 0.5
_SWEEP_WHILE_BUSY_S = 30.0
_SWEEP_SHARE = 0.15  # of the time, so that live listens do not wait behind it
_ROUND_S = 0.5


class MusicPipeline:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._population = population.following(store)
        self._version = ""  # of the population, at the last upkeep
        self._swept_at: dict[Shard, float] = {}

    def parse(self, record: bytes) -> Listen:
        return scrobbles.parse(record)

    def route(self, events: list[Listen]) -> Iterable[Batch]:
        return scrobbles.route(events, self._store.partitions)

    def decode(self, body: memoryview) -> MusicBatch:
        return unpack(body, cast(type[MusicBatch], MusicBatch))

    def apply(self, commit: Commit, batches: list[MusicBatch]) -> None:
        for are_listens, group in itertools.groupby(batches, lambda batch: isinstance(batch, Listens | Scrobbles)):
            if are_listens:
                self._add_listens(commit, cast(list[Listens | Scrobbles], list(group)))
                continue
            for batch in group:
                match batch:
                    case CountSlice():
                        _replace_counts(commit, batch)
                    case Names():
                        catalogue.add_names(commit, batch.names)
                    case Countries():
                        countries.write(commit, batch.countries)
                    case Dataset():
                        self._store.claim("dataset", batch.name)
                    case Erasure():
                        _erase(commit, batch.listener)

    def upkeep(self, shards: list[Shard]) -> None:
        """Sweep once the population has come to rest, and now and then while it does not. A round does a part."""
        began, earlier, self._version = time.monotonic(), self._version, population.version(self._store)
        for shard in sorted(shards, key=lambda shard: self._swept_at.setdefault(shard, began)):
            is_due = self._version == earlier or began - self._swept_at[shard] >= _SWEEP_WHILE_BUSY_S
            if is_due and time.monotonic() - began < _ROUND_S:
                if not scores.is_swept(shard, self._version):
                    scores.sweep(shard, self._population.current(), share=_SWEEP_SHARE)
                self._swept_at[shard] = time.monotonic()

    def _add_listens(self, commit: Commit, batches: list[Listens | Scrobbles]) -> None:
        listens = gather(batches)
        gained = history.add(commit, listens)
        accepted = int(gained.table[:, 1].sum())
        commit.count(ACCEPTED, accepted)
        commit.count(DUPLICATES, len(listens.rows) - accepted)
        if not len(gained.table):
            return
        catalogue.add_spellings(commit, listens.spellings)
        changed = profiles.add(commit, listens.listeners, gained)
        discoveries.note(commit, changed)
        if any(isinstance(batch, Scrobbles) for batch in batches):
            scores.write(commit, self._population.recent(_SNAPSHOT_AGE_S), changed.listeners, changed.after)
            commit.announce("listens", changed.listeners)
        else:
            commit.announce("listens", [])  # a replay leaves scoring to its final sweep


def _replace_counts(commit: Commit, piece: CountSlice) -> None:
    listeners, gained = tables.replace(commit, piece)
    if len(gained.table):
        catalogue.add_spellings(commit, piece.spellings)
        sizes = np.diff(profiles.add(commit, listeners, gained).after.starts)
        scores.drop(commit, [listeners[i] for i in np.flatnonzero(sizes == 0)])
        commit.announce("listens", [])


def _erase(commit: Commit, listener: str) -> None:
    artists = profiles.erase(commit, listener).table[:, 0]
    history.erase(commit, listener)
    tables.erase(commit, listener)
    discoveries.erase(commit)
    scores.drop(commit, [listener])
    countries.write(commit, {listener: None})
    still_played = totals.fold(commit)[:, 0]  # folded, since the log's entries spell out what they played
    catalogue.drop_spellings(commit, np.setdiff1d(artists, still_played).tolist())
    commit.announce("listens", [])
