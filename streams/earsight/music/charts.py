"""The population's most played artists, and its size."""

import msgspec
import numpy as np

from earsight.music import listeners
from earsight.music.batches import PIPELINE
from earsight.music.state import catalogue, population, profiles
from earsight.music.state.population import Snapshot
from earsight.store.commit import counters
from earsight.store.connection import Store


class TopArtist(msgspec.Struct, frozen=True):
    artist_id: str
    artist: str | None
    plays: int
    listeners: int


class TailPoint(msgspec.Struct, frozen=True):
    position: int
    plays: int
    share: float  # of all plays, that the artists up to here have


class Totals(msgspec.Struct, frozen=True):
    listens: int
    listeners: int
    artists: int


def top(store: Store, snapshot: Snapshot, limit: int | None, offset: int = 0) -> list[TopArtist]:
    chosen = snapshot.by_plays[offset : None if limit is None else offset + limit]
    labels = catalogue.labels(store, snapshot.artists[chosen])
    rows = zip(labels, snapshot.plays[chosen].tolist(), snapshot.listeners[chosen].tolist(), strict=True)
    return [TopArtist(label.artist_id, label.artist, plays, fans) for label, plays, fans in rows]


def long_tail(snapshot: Snapshot, points: int = 200) -> list[TailPoint]:
    """Plays by position in the chart, at positions evenly spaced on a logarithmic axis."""
    if not len(plays := np.sort(snapshot.plays)[::-1]):
        return []
    positions, shares = np.unique(np.geomspace(1, len(plays), points).round().astype(int)), plays.cumsum() / plays.sum()
    return [TailPoint(int(p), int(plays[p - 1]), float(shares[p - 1])) for p in positions]


def totals(store: Store) -> Totals:
    if not (listens := counters(store, PIPELINE)[profiles.PLAYS]):
        return Totals(0, 0, 0)
    return Totals(listens, listeners.count(store), len(population.following(store).recent().artists))
