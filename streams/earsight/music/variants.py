"""Mainstreamness beyond the stored scores: by listener counts, by country, over a time range, month by month."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from earsight.errors import BadInput
from earsight.music import board, keys
from earsight.music.batches import PIPELINE
from earsight.music.board import Board
from earsight.music.gathering import regroup
from earsight.music.lens import Against, Lens, Weight
from earsight.music.matrix import Plays, load_plays, to_matrix
from earsight.music.state import countries, history, population
from earsight.store.connection import Store
from earsight_models.kernel import Ints
from earsight_models.music.counts import Counts
from earsight_models.music.history import TIME, months, plays_by_period
from earsight_models.music.mainstreamness import mainstreamness


def scores(store: Store, lens: Lens) -> Board:
    if lens.is_stored:
        return board.current(store, lens.scope)
    if not lens.is_timed:
        return _score(store, load_plays(store), lens)
    empty = Board([], np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, 3)), 0)
    return next((_score(store, plays, lens) for _, plays in _periods(store, lens, np.zeros_like)), empty)


def monthly(store: Store, lens: Lens) -> Iterator[tuple[str, Board]]:
    """Each month's listens against that month's population. Months are UTC's."""
    for month, plays in _periods(store, lens, months):
        yield str(np.datetime64(month, "M")), _score(store, plays, lens)


def _periods(store: Store, lens: Lens, period_of: Callable[[Ints], Ints]) -> Iterator[tuple[int, Plays]]:
    snapshot = population.following(store).current()
    found: defaultdict[int, list[tuple[list[str], Ints, Ints]]] = defaultdict(list)
    for shard in store.shards(PIPELINE):
        for listeners, histories in history.scan(shard):
            times = histories.rows[:, TIME]
            inside = (times >= (lens.since_s or 0)) & (times < (2**32 if lens.until_s is None else lens.until_s))
            for period, owners, counts in plays_by_period(histories, np.where(inside, period_of(times), -1)):
                starts, table = snapshot.resolve(counts)
                found[period].append(([listeners[owner] for owner in owners], np.diff(starts), table))
    for period in sorted(found):
        listeners, starts, table = regroup(found.pop(period))
        matrix = to_matrix([Counts(starts, table)], snapshot.index, len(snapshot.artists))
        order = sorted(range(len(listeners)), key=lambda i: keys.listener_order(listeners[i]))
        yield period, Plays([listeners[i] for i in order], snapshot.artists, matrix[order])


def _score(store: Store, plays: Plays, lens: Lens) -> Board:
    matrix, scores = plays.matrix, np.full((len(plays.listeners), 3), np.nan)
    groups = _by_country(store, plays.listeners) if lens.against is Against.COUNTRY else [list(range(len(scores)))]
    for members in groups:
        group = matrix if len(members) == len(scores) else matrix[members]
        by_listeners = np.bincount(group.indices, minlength=group.shape[1]) if lens.weight is Weight.LISTENERS else None
        scores[members] = mainstreamness(group, lens.scope, by_listeners)
    return Board(plays.listeners, np.diff(matrix.indptr), matrix.sum(axis=1), scores, min(map(len, groups), default=0))


def _by_country(store: Store, listeners: list[str]) -> list[list[int]]:
    """Listeners without a country are in no group, and get no score."""
    if not (country_of := countries.read(store)):
        raise BadInput("No listener has a country. Replay LFM-1b_users.txt, or use `earsight music country`.")
    groups: defaultdict[str, list[int]] = defaultdict(list)
    for position, listener in enumerate(listeners):
        if listener in country_of:
            groups[country_of[listener]].append(position)
    return list(groups.values())
