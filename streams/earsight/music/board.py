"""Everyone's mainstreamness side by side, which is what tertiles and percentiles need."""

import bisect
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import msgspec
import numpy as np

from earsight.music import keys, listeners
from earsight.music.batches import PIPELINE
from earsight.music.state import scores as stored
from earsight.store.commit import counters
from earsight.store.connection import Store
from earsight.store.following import Following
from earsight_models.kernel import Floats, Ints
from earsight_models.music.measures import TERTILES, Measure, Scope
from earsight_models.music.tertiles import UNSCORED, cuts, tertiles

Order = Literal["listener", "artists", "plays", "distance", "rank", "fraction"]
_TERTILE_NAMES = {UNSCORED: None, **dict(enumerate(TERTILES))}
_BINS = 40
_PLACING_COST = 30  # of one listener, against that listener's share of a sort


class ScoreRow(msgspec.Struct, frozen=True):
    listener: str
    artists: int
    plays: int
    distance: float | None
    rank: float | None
    fraction: float | None
    distance_tertile: str | None
    rank_tertile: str | None
    fraction_tertile: str | None


class Distribution(msgspec.Struct, frozen=True):
    """A histogram of one score. The end bins take in the outer half per cent."""

    measure: Measure
    edges: list[float]
    listeners: list[int]
    cuts: list[float | None]  # where the mid and the high tertile begin


@dataclass(frozen=True, eq=False)
class Board:
    listeners: list[str]  # keys, in the order of ids
    artists: Ints
    plays: Ints
    scores: Floats  # by listener and measure
    smallest_population: int  # that any of them is compared with

    def __len__(self) -> int:
        return len(self.listeners)

    def rows(self, positions: Iterable[int] | None = None) -> Iterator[ScoreRow]:
        chosen = np.arange(len(self)) if positions is None else np.fromiter(positions, np.int64)
        columns = (self.artists, self.plays, self.scores, self.tertiles)
        for i, artists, plays, scores, groups in zip(chosen, *(c[chosen].tolist() for c in columns), strict=True):
            yield score_row(self.label(i), artists, plays, scores, groups)

    def position(self, listener: str) -> int | None:
        at = bisect.bisect_left(self.listeners, keys.listener_order(listener), key=keys.listener_order)
        return at if self.listeners[at : at + 1] == [listener] else None

    def label(self, position: int) -> str:
        return listeners.label(self.listeners[position], lambda key: self.position(key) is not None)

    def select(self, search: str = "", order: Order = "listener", descending: bool = False) -> Ints:
        """The positions of the listeners whose label contains `search`. Undefined scores come last."""
        positions, search = np.arange(len(self)), search.casefold()
        if search:
            positions = np.array([i for i, label in enumerate(self._searchable) if search in label], np.int64)
        by = {"listener": np.arange(len(self)), "artists": self.artists, "plays": self.plays}
        values = (by[order] if order in by else self.scores[:, Measure(order).index_])[positions]
        return positions[np.argsort(-values if descending else values, kind="stable")]

    def distribution(self, measure: Measure) -> Distribution:
        values = self.ascending[measure.index_]
        if len(values):
            values = values.clip(*np.quantile(values, [0.005, 0.995]))
        sizes, edges = np.histogram(values, _BINS)
        bounds = [cut if np.isfinite(cut) else None for cut in self.cuts[measure.index_].tolist()]
        return Distribution(measure, edges.tolist(), sizes.tolist(), bounds)

    @cached_property
    def labels(self) -> list[str]:
        return listeners.labels(self.listeners)

    @cached_property
    def tertiles(self) -> Ints:
        return np.column_stack([tertiles(column) for column in self.scores.T])

    @cached_property
    def cuts(self) -> list[Floats]:
        return [cuts(column) for column in self.ascending]

    @cached_property
    def ascending(self) -> list[Floats]:
        """Each measure's defined scores."""
        return [np.sort(column[~np.isnan(column)]) for column in self.scores.T]

    @cached_property
    def _searchable(self) -> list[str]:
        return [label.casefold() for label in self.labels]


def score_row(label: str, artists: int, plays: int, scores: list[float], groups: list[int]) -> ScoreRow:
    distance, rank, fraction = map(defined, scores)
    return ScoreRow(label, artists, plays, distance, rank, fraction, *(_TERTILE_NAMES[group] for group in groups))


def defined(score: float) -> float | None:
    return None if score != score else score


def current(store: Store, scope: Scope) -> Board:
    """Against the population as it is now, sweeping first if it has moved."""
    stored.sweep_all(store)
    return store.shared(_follow).current().by_scope[scope]


def recent(store: Store, scope: Scope) -> Board:
    """The stored scores as the agents keep them, for a server that must answer at once."""
    return store.shared(_follow).recent().by_scope[scope]


@dataclass(frozen=True)
class _Boards:
    commits: int
    by_scope: dict[Scope, Board]


def _follow(store: Store) -> Following[_Boards]:
    return Following(partial(_refresh, store))


def _refresh(store: Store, previous: _Boards | None) -> _Boards:
    commits = counters(store, PIPELINE)["version"]
    if previous and previous.commits == commits:
        return previous
    found = stored.read(store)
    listed = previous.by_scope[Scope.OWN].listeners if previous else []
    if len(listed) != len(found) or not all(map(found.__contains__, listed)):
        listed = _reordered(listed, found.keys())
    records = stored.table(map(found.__getitem__, listed))
    artists, plays = (records[:, column].astype(np.int64) for column in (stored.ARTISTS, stored.PLAYS))
    scores = records[:, stored.SCORES].reshape(-1, len(Scope), len(Measure))
    return _Boards(
        commits, {scope: Board(listed, artists, plays, scores[:, scope.index_], len(found)) for scope in Scope}
    )


def _reordered(ordered: list[str], present: Set[str]) -> list[str]:
    """Listeners mostly come a few at a time, and placing those is far quicker than sorting everyone."""
    if len(joined := present - set(ordered)) * _PLACING_COST > len(ordered):
        return sorted(present, key=keys.listener_order)
    ordered = [listener for listener in ordered if listener in present]
    for listener in joined:
        bisect.insort(ordered, listener, key=keys.listener_order)
    return ordered
