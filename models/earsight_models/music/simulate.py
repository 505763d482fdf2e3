"""Simulated listeners: long-tailed tastes with genres and scenes, played in sessions.

Everything follows from the population's seed. The listens of a population add up exactly to its play counts,
and no listener has two listens in one second, so none is a repeat.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from earsight_models.kernel import Ints, kernel

ALBUMS_PER_ARTIST = 8
TRACKS_PER_ALBUM = 12
_TRACKS_PER_ARTIST = ALBUMS_PER_ARTIST * TRACKS_PER_ALBUM
_SCENES_PER_GENRE = 4
_LISTENS_PER_SESSION = 12
_SHORTEST_TRACK_S, _LONGEST_TRACK_S = 150, 330
_RUN_ROWS = 1_000
_FIRST_WORDS = "Amber Brass Cinder Dusk Electric Feral Glass Hollow Iron Lunar Neon Paper Quiet Salt Velvet Wild"
_LAST_WORDS = "Anchors Bells Choir Drift Engines Foxes Garden Harbour Kites Lanterns Moths Orchard Radio Tides Union"


@dataclass(frozen=True)
class Population:
    """The shape of a simulated population. The figures per listener are means; the second is exact."""

    listeners: int = 300
    artists: int = 2_000
    artists_per_listener: int = 40
    listens_per_listener: int = 300
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.listeners, self.artists, self.artists_per_listener, self.listens_per_listener) < 1:
            raise ValueError("a population needs at least one listener, artist and listen")


LFM_1B = Population(listeners=120_175, artists=585_095, artists_per_listener=500, listens_per_listener=9_000)


class Listens(NamedTuple):
    """Columns in the order of `LFM-1b_LEs.txt`. Ids start at 0; an album or track belongs to one artist."""

    listener: Ints
    artist: Ints
    album: Ints
    track: Ints
    listened_at: Ints


def artist_names(population: Population) -> list[str]:
    """A distinct made-up name for each artist id."""
    names = [f"{first} {last}" for first, last in product(_FIRST_WORDS.split(), _LAST_WORDS.split())]
    rounds = (divmod(artist, len(names)) for artist in range(population.artists))
    return [f"{names[name]} {repeat + 1}" if repeat else names[name] for repeat, name in rounds]


def play_counts(population: Population) -> csr_array:
    """Plays by listener and artist, with sorted columns. Ids say nothing about popularity."""
    plays = _tastes(population)
    plays.sort_indices()
    return plays


def listens(
    population: Population,
    order: Literal["lfm", "time"] = "time",
    *,
    chunk_rows: int = 1_000_000,
    end_s: int = 1_700_000_000,
    days: int = 730,
) -> Iterator[Listens]:
    """Every listen of the `days` before `end_s`, in chunks of at most `chunk_rows`.

    In `lfm` order, listeners interleave in runs of 1,000 rows, newest first, as in LFM-1b's file.
    """
    tastes = _tastes(population)
    unplayed = np.add.reduceat(tastes.data, tastes.indptr[:-1], dtype=np.int64)
    span_s = days * 86_400
    if unplayed.max() >= span_s:
        raise ValueError(f"the busiest listener's {unplayed.max():,} listens do not fit in {days} days")
    rng = np.random.default_rng([population.seed, 1])
    elapsed_s = np.full(population.listeners, -1)

    def play(listeners: Ints, most: int, until_s: int) -> Ints:
        state = (tastes.indptr, tastes.indices, tastes.data, unplayed, elapsed_s)
        return _play(*state, listeners, most, until_s, span_s, rng)

    def chunks(listener: Ints, track: Ints, listened_at: Ints) -> Iterator[Listens]:
        columns = (listener, track // _TRACKS_PER_ARTIST, track // TRACKS_PER_ALBUM, track, listened_at)
        for start in range(0, len(track), chunk_rows):
            yield Listens(*(column[start : start + chunk_rows] for column in columns))

    if order == "time":
        windows = int(1.2 * unplayed.sum() / chunk_rows) + 1
        for until_s in np.linspace(0, span_s, windows + 1).astype(np.int64)[1:]:
            rows = play(np.flatnonzero(unplayed), span_s, until_s)
            listener, track, at_s = rows[:, np.argsort(rows[2], kind="stable")]
            yield from chunks(listener, track, end_s - span_s + at_s)
    else:
        runs = rng.permutation(np.repeat(np.arange(population.listeners), -(-unplayed // _RUN_ROWS)))
        for group in np.array_split(runs, -(-len(runs) * _RUN_ROWS // max(chunk_rows, _RUN_ROWS))):
            listener, track, at_s = play(group, _RUN_ROWS, span_s)
            yield from chunks(listener, track, end_s - at_s)


def _tastes(population: Population) -> csr_array:
    """Play counts with each row in the order drawn, which puts a listener's favourites early."""
    rng = np.random.default_rng([population.seed, 0])
    listeners, artists = population.listeners, population.artists

    activity = rng.lognormal(sigma=0.7, size=listeners)
    totals = 1 + rng.multinomial(listeners * (population.listens_per_listener - 1), activity / activity.sum())
    breadth = activity**0.6 * rng.lognormal(sigma=0.35, size=listeners)
    sizes = np.rint(population.artists_per_listener * breadth / breadth.mean()).astype(np.int64)
    sizes = np.clip(sizes, 1, np.minimum(totals, max(1, artists // 2)))
    starts = np.concatenate(([0], np.cumsum(sizes)))

    # `charts` lists all artists from most to least popular, then each genre's, then each scene's.
    genres = max(1, round(min(artists, 10 * listeners) ** 0.33 / 2))
    by_rank = rng.permutation(artists)
    scene = rng.integers(genres * _SCENES_PER_GENRE, size=artists)
    chart = np.concatenate((np.zeros_like(scene), 1 + scene // _SCENES_PER_GENRE, 1 + genres + scene))
    charts = np.tile(by_rank, 3)[np.argsort(chart, kind="stable")].astype(np.int32)
    chart_starts = np.concatenate(([0], np.cumsum(np.bincount(chart))))

    indices, plays = _draw_tastes(starts, totals, charts, chart_starts, scene, genres, rng)
    return csr_array((plays, indices, starts.astype(np.int32)), shape=(listeners, artists))


@kernel
def _draw_tastes(
    starts: Ints,
    totals: Ints,
    charts: NDArray[np.int32],
    chart_starts: Ints,
    scene: Ints,
    genres: int,
    rng: np.random.Generator,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    indices = np.empty(starts[-1], np.int32)
    plays = np.empty(starts[-1], np.int32)
    last_drawn_by = np.full(len(scene), -1, np.int32)
    for listener in range(len(totals)):
        start, size = starts[listener], starts[listener + 1] - starts[listener]
        mainstream = rng.beta(1.5, 3.0)
        favourites = scene[rng.integers(0, len(scene), 3)]
        weights = np.empty(size)
        drawn = 0
        while drawn < size:
            favourite = favourites[int(3 * rng.random() ** 2)]
            chart = 0
            if rng.random() > mainstream:
                chart = 1 + favourite // _SCENES_PER_GENRE if rng.random() < 0.4 else 1 + genres + favourite
            length = chart_starts[chart + 1] - chart_starts[chart]
            # Zipf-Mandelbrot by its inverse distribution; niche listeners dig deeper into each chart.
            head = 2 + size * (1 - mainstream) / 20
            rank = min(int(head * ((1 + length / head) ** rng.random() - 1)), length - 1)
            artist = charts[chart_starts[chart] + rank]
            if last_drawn_by[artist] != listener:
                last_drawn_by[artist] = listener
                indices[start + drawn] = artist
                weights[drawn] = np.exp(0.6 * rng.standard_normal() - 0.4 * mainstream * np.log1p(rank))
                weights[drawn] /= drawn + 3
                drawn += 1
        shares = (weights * ((totals[listener] - size) / weights.sum())).astype(np.int32) + 1
        shares[0] += totals[listener] - shares.sum()
        plays[start : start + size] = shares
    return indices, plays


@kernel
def _play(
    starts: NDArray[np.int32],
    artists: NDArray[np.int32],
    plays_left: NDArray[np.int32],
    unplayed: Ints,
    elapsed_s: Ints,
    listeners: Ints,
    most: int,
    until_s: int,
    span_s: int,
    rng: np.random.Generator,
) -> Ints:
    """Rows of listener, track and elapsed seconds, drawn without replacement from the plays left."""
    rows = []
    for listener in listeners:
        pair, track = -1, 0
        if elapsed_s[listener] < 0:
            elapsed_s[listener] = _pause_s(span_s, unplayed[listener], rng)
        for _ in range(min(most, unplayed[listener])):
            if elapsed_s[listener] >= until_s:
                break
            if pair < 0 or plays_left[pair] == 0 or rng.random() < 0.35:
                pair, ticket = starts[listener], int(rng.random() * unplayed[listener])
                while ticket >= plays_left[pair]:
                    ticket -= plays_left[pair]
                    pair += 1
                track = int(_TRACKS_PER_ARTIST * rng.random() ** 2)
            rows.append((listener, artists[pair] * _TRACKS_PER_ARTIST + track, elapsed_s[listener]))
            track = (track + 1) % _TRACKS_PER_ARTIST
            plays_left[pair] -= 1
            length_s = _SHORTEST_TRACK_S + int((_LONGEST_TRACK_S - _SHORTEST_TRACK_S) * rng.random())
            elapsed_s[listener] += min(length_s, (span_s - elapsed_s[listener]) // unplayed[listener])
            unplayed[listener] -= 1
            if rng.random() < 1 / _LISTENS_PER_SESSION:
                elapsed_s[listener] += _pause_s(span_s - elapsed_s[listener], unplayed[listener], rng)
                pair = -1
    columns = np.empty((3, len(rows)), np.int64)
    for row, (listener, track, at_s) in enumerate(rows):
        columns[0, row], columns[1, row], columns[2, row] = listener, track, at_s
    return columns


@kernel
def _pause_s(left_s: int, unplayed: int, rng: np.random.Generator) -> int:
    """The wait for the first of the sessions to come, were they spread at random over the idle time left."""
    idle_s = max(0, left_s - unplayed * _LONGEST_TRACK_S)
    return int(idle_s * (1 - rng.random() ** (1 / (1 + unplayed / _LISTENS_PER_SESSION))))
