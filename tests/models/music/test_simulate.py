import numpy as np
import pytest
from scipy.sparse import coo_array

from earsight_models.music import simulate
from earsight_models.music.simulate import Listens, Population

BUSY = Population(listeners=12, artists=900, artists_per_listener=60, listens_per_listener=2_500)


def all_listens(population, order, **options):
    return Listens(*map(np.concatenate, zip(*simulate.listens(population, order, **options), strict=True)))


@pytest.mark.parametrize("order", ["lfm", "time"])
@pytest.mark.parametrize("population", [BUSY, Population(), Population(1, 1, 1, 1), Population(5, 3, 9, 2)])
def test_listens_add_up_to_the_play_counts_and_never_repeat(population, order):
    listens = all_listens(population, order, chunk_rows=7_000, end_s=10**9, days=3)
    plays = simulate.play_counts(population)

    counted = coo_array((np.ones_like(listens.artist), (listens.listener, listens.artist)), shape=plays.shape)
    assert (counted.tocsr() != plays).nnz == 0
    assert len(listens.artist) == population.listeners * population.listens_per_listener
    assert len(np.unique(listens.listener << 32 | listens.listened_at)) == len(listens.artist)
    assert 10**9 - 3 * 86_400 <= listens.listened_at.min() <= listens.listened_at.max() <= 10**9


def test_time_order_is_sorted_across_bounded_chunks():
    chunks = list(simulate.listens(BUSY, "time", chunk_rows=2_000))
    assert max(len(chunk.artist) for chunk in chunks) <= 2_000
    assert np.all(np.diff(np.concatenate([chunk.listened_at for chunk in chunks])) >= 0)


def test_lfm_order_interleaves_long_runs_newest_first():
    listens = all_listens(BUSY, "lfm")
    assert BUSY.listeners < np.count_nonzero(np.diff(listens.listener)) < len(listens.listener) / 500
    gaps_s = -np.diff(listens.listened_at[listens.listener == 3])
    assert gaps_s.min() >= 150
    assert np.median(gaps_s) < 330 < 3_600 < gaps_s.max()


def test_tastes_are_long_tailed_and_follow_the_seed():
    plays = simulate.play_counts(Population())
    by_artist = np.sort(plays.sum(axis=0))
    assert by_artist[-200:].sum() > 0.5 * by_artist.sum()
    assert (plays != simulate.play_counts(Population())).nnz == 0
    assert (plays != simulate.play_counts(Population(seed=1))).nnz > 0


def test_artist_names_are_distinct():
    assert len(set(simulate.artist_names(Population()))) == Population().artists
