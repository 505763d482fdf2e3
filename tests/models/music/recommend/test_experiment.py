import numpy as np
import pytest
from msgspec.structs import astuple
from scipy.sparse import csr_array
from sklearn.metrics import ndcg_score

from earsight_models.music.mainstreamness import mainstreamness
from earsight_models.music.recommend.experiment import filtered, folds, ranking_quality, rating_errors
from earsight_models.music.recommend.methods import Scaling
from earsight_models.music.recommend.metrics import interval, ndcg, recall
from earsight_models.music.recommend.svd import fit_svd, ratings_of
from earsight_models.music.simulate import Population, play_counts
from earsight_models.music.tertiles import tertiles

PLAYS = play_counts(Population(listeners=60, artists=300))


def test_ndcg_equals_scikit_learns():
    rng = np.random.default_rng(0)
    for size in range(1, 20):
        scores, relevant = rng.random(30), rng.choice(30, size, replace=False)
        expected = ndcg_score([np.isin(np.arange(30), relevant)], [scores], k=10)
        assert ndcg(np.argsort(-scores), relevant) == pytest.approx(expected)


def test_recall_and_intervals():
    assert recall(np.arange(20), np.array([0, 9, 10, 50])) == 0.5
    assert interval(np.array([1.0, 3.0])) == pytest.approx((2, 0.04, 3.96))


def test_folds_test_each_pair_once():
    splits = list(folds(PLAYS))
    assert all((known + hidden != PLAYS).nnz == 0 for known, hidden in splits)
    assert (sum(hidden for _, hidden in splits) != PLAYS).nnz == 0


def test_a_row_of_the_table_equals_a_literal_computation():
    by_fold = []
    for (plays, _), (known, hidden) in zip(folds(PLAYS), folds(ratings_of(PLAYS, Scaling.MAX)), strict=True):
        low = np.flatnonzero(tertiles(mainstreamness(plays)[:, 1]) == 0)
        rows, artists = hidden[low].nonzero()
        means = np.array([own[own > 0].mean() for own in known[low].toarray()])
        guesses = fit_svd(known[low]).predict(rows, artists), fit_svd(known).predict(low[rows], artists), means[rows]
        errors = [guess - hidden[low].data for guess in guesses]
        by_fold.append([figure for e in errors for figure in (np.sqrt(np.mean(e**2)), np.mean(np.abs(e)))])

    table = {(row.measure, row.group): row for row in rating_errors(PLAYS, Scaling.MAX)}

    assert len(table) == 13
    assert astuple(table["rank", "low"])[3:] == pytest.approx(np.mean(by_fold, axis=0))
    thirds = [table["rank", group].rmse for group in ("low", "mid", "high")]
    assert table["rank", "average"].rmse == pytest.approx(np.mean(thirds))
    assert table["complete", "all"].pairs == PLAYS.nnz


def test_groups_that_nobody_is_in_have_no_errors():
    table = {(row.measure, row.group): row for row in rating_errors(csr_array(np.eye(6, dtype=int)))}
    assert table["rank", "low"].pairs == 0
    assert np.isnan(table["rank", "average"].rmse)


def test_ranking_figures_by_tertile():
    rows = {(row.group, row.model): row for row in ranking_quality(*next(folds(PLAYS)))}
    default, popular = rows["all", "default"], rows["all", "popular"]
    assert 50 < sum(rows[group, "default"].listeners for group in ("low", "mid", "high")) <= default.listeners
    assert default.ndcg_low < default.ndcg < default.ndcg_high
    assert default.ndcg > rows["all", "svd"].ndcg
    assert default.coverage > popular.coverage
    assert default.popularity_bias < popular.popularity_bias


def test_filters_drop_rare_artists_and_then_narrow_listeners():
    plays = csr_array([[1, 2, 0, 0], [3, 4, 5, 0], [6, 0, 0, 7]])
    assert filtered(plays, min_listeners=2, min_artists=2).toarray().tolist() == [[1, 2, 0, 0], [3, 4, 0, 0]]
