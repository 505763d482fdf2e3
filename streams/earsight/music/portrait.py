"""One listener: their scores, where they stand, the artists that pull each way, and their trend."""

import msgspec
import numpy as np

from earsight.music import listeners
from earsight.music.batches import PIPELINE
from earsight.music.board import Board, ScoreRow, defined, score_row
from earsight.music.keys import listener_name
from earsight.music.state import catalogue, countries, history, population, profiles
from earsight.music.state.population import Snapshot
from earsight.store.connection import Store
from earsight_models.music.counts import Counts, starts_of
from earsight_models.music.history import TIME, months, plays_by_period
from earsight_models.music.measures import Measure, Scope
from earsight_models.music.tertiles import place

_PULLING_ARTISTS = 5


class ArtistShare(msgspec.Struct, frozen=True):
    artist_id: str
    artist: str | None
    plays: int
    share: float  # of the listener's plays
    population_share: float
    pull: float  # positive towards the mainstream; see `_shares`


class MonthScores(msgspec.Struct, frozen=True):
    month: str
    artists: int
    plays: int
    distance: float | None
    rank: float | None
    fraction: float | None


class Portrait(msgspec.Struct, frozen=True):
    scores: ScoreRow
    percentiles: dict[Measure, float | None]  # of listeners with a lower score, counting ties as half
    country: str | None
    towards_mainstream: list[ArtistShare]
    towards_niche: list[ArtistShare]
    artists: list[ArtistShare]  # the most played
    trend: list[MonthScores]  # each month against everyone's plays of all time, so it moves only as they do
    caveat: str | None


def scores_of(store: Store, listener: str, scope: Scope, board: Board) -> ScoreRow:
    """Computed now, and placed among `board`, which may be a little older."""
    snapshot = population.following(store).recent()
    return _score_row(snapshot, listener, snapshot.resolve(profiles.read(store, [listener])), scope, board)


def portrait(store: Store, listener: str, scope: Scope, board: Board, artists: int = 200) -> Portrait:
    snapshot = population.following(store).recent()
    profile = snapshot.resolve(profiles.read(store, [listener]))
    row = _score_row(snapshot, listener, profile, scope, board)
    most_played, mainstream, niche = _shares(store, snapshot, profile, artists)
    percentiles = {measure: _percentile(board, measure, getattr(row, measure)) for measure in Measure}
    trend, caveat = _trend(store, snapshot, listener, scope), listeners.caveat(max(1, len(board)))
    return Portrait(row, percentiles, countries.of(store, listener), mainstream, niche, most_played, trend, caveat)


def _score_row(snapshot: Snapshot, listener: str, profile: Counts, scope: Scope, board: Board) -> ScoreRow:
    scores, position = snapshot.scores(profile)[0, scope.index_], board.position(listener)
    if position is not None and np.array_equal(board.scores[position], scores, equal_nan=True):
        groups = board.tertiles[position].tolist()  # ties at a cut go by id
    else:
        groups = [int(place(score, cuts)) for score, cuts in zip(scores, board.cuts, strict=True)]
    return score_row(listener_name(listener), len(profile.table), int(profile.sums()[0]), scores.tolist(), groups)


def _percentile(board: Board, measure: Measure, score: float | None) -> float | None:
    if score is None or not len(others := board.ascending[measure.index_]):
        return None
    return 50 * float(np.searchsorted(others, score, "left") + np.searchsorted(others, score, "right")) / len(others)


def _shares(store: Store, snapshot: Snapshot, profile: Counts, limit: int) -> list[list[ArtistShare]]:
    """The most played artists, and those that pull most towards the mainstream and away from it.

    An artist's pull is their share of the listener's plays, times how much more popular they are (in logarithms)
    than the artist of the listener's average play.
    """
    artists, plays = profile.table.T
    everyone = np.maximum(snapshot.plays_of(artists), plays)
    p, q = plays / plays.sum(), everyone / max(snapshot.summary.plays, everyone.sum())
    pull = (p * (np.log(q) - p @ np.log(q))).round(12)
    by_pull = np.argsort(-pull, kind="stable")
    groups = [
        np.argsort(-plays, kind="stable")[:limit],
        by_pull[pull[by_pull] > 0][:_PULLING_ARTISTS],
        by_pull[pull[by_pull] < 0][::-1][:_PULLING_ARTISTS],
    ]
    shown = np.concatenate(groups)
    labels = dict(zip(shown, catalogue.labels(store, artists[shown]), strict=True))
    return [
        [
            ArtistShare(labels[i].artist_id, labels[i].artist, int(plays[i]), float(p[i]), float(q[i]), float(pull[i]))
            for i in group
        ]
        for group in groups
    ]


def _trend(store: Store, snapshot: Snapshot, listener: str, scope: Scope) -> list[MonthScores]:
    own = history.read(store.shard_of(PIPELINE, listener), [listener])
    tables = {month: counts.table for month, _, counts in plays_by_period(own, months(own.rows[:, TIME]))}
    if not tables:
        return []
    starts = starts_of([len(table) for table in tables.values()])
    counts = snapshot.resolve(Counts(starts, np.concatenate(list(tables.values()))))
    columns = np.diff(counts.starts), counts.sums(), snapshot.scores(counts)[:, scope.index_]
    return [
        MonthScores(str(np.datetime64(month, "M")), artists, plays, *map(defined, scores))
        for month, artists, plays, scores in zip(tables, *(column.tolist() for column in columns), strict=True)
    ]
