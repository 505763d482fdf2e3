"""The whole population as a sparse matrix of listeners by artists, for trainers and batch analyses."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from earsight.music import listeners as directory
from earsight.music.state import population, profiles
from earsight.store.connection import Store
from earsight_models.kernel import Ints
from earsight_models.music.counts import Counts, KeyIndex, starts_of

_LISTENERS_PER_READ = 4096


class Plays(NamedTuple):
    listeners: list[str]  # keys, in the order of ids
    artists: Ints  # keys, ascending
    matrix: csr_array


def load_plays(store: Store) -> Plays:
    """The columns are the artists known at the call; one first played during it is left for the next."""
    everyone, snapshot = directory.everyone(store), population.following(store).current()
    groups = (everyone[low : low + _LISTENERS_PER_READ] for low in range(0, len(everyone), _LISTENERS_PER_READ))
    parts = (snapshot.resolve(profiles.read(store, group)) for group in groups)
    return Plays(everyone, snapshot.artists, to_matrix(parts, snapshot.index, len(snapshot.artists)))


def to_matrix(parts: Iterable[Counts], artists: KeyIndex, width: int) -> csr_array:
    sizes, columns, plays = [np.zeros(0, np.int64)], [np.zeros(0, np.int32)], [np.zeros(0, np.int64)]
    for starts, table in parts:
        positions = artists.find(table[:, 0])
        known = positions >= 0
        sizes.append(np.diff(starts_of(known)[starts]))
        columns.append(positions[known].astype(np.int32))
        plays.append(table[known, 1])
    starts = starts_of(np.concatenate(sizes))
    indptr = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    return csr_array((np.concatenate(plays), np.concatenate(columns), indptr), shape=(len(starts) - 1, width))
