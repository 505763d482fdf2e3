import subprocess
import sys
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array

from earsight.packing import pack, unpack
from earsight_models.music.recommend import blend, fitting
from earsight_models.music.recommend.methods import Method
from earsight_models.music.recommend.pairs import row
from earsight_models.music.recommend.recommender import Recommender
from earsight_models.music.recommend.training import Validation, train
from earsight_models.music.simulate import Population, play_counts

GENRES, ARTISTS_PER_GENRE, LISTENERS = 4, 40, 141
KEYS = 7 * np.arange(GENRES * ARTISTS_PER_GENRE) - 2**62
PERSONAL = [Method.BLEND, Method.ALS, Method.NEIGHBOURS]


def arrays_of(model):
    if not is_dataclass(model):
        return [model]
    return [array for field in fields(model) for array in arrays_of(getattr(model, field.name))]


def genre_of(keys):
    return np.searchsorted(KEYS, keys) // ARTISTS_PER_GENRE


@pytest.fixture(scope="module")
def plays():
    """Each listener keeps to one genre, whose first artists are its stars."""
    rng = np.random.default_rng(0)
    at_home = (np.arange(LISTENERS) % GENRES)[:, None] == genre_of(KEYS)
    heard = rng.random(at_home.shape) < np.tile(np.linspace(0.7, 0.2, ARTISTS_PER_GENRE), GENRES)
    return csr_array(at_home * heard * rng.integers(1, 200, at_home.shape))


@pytest.fixture(scope="module")
def trained(plays):
    return train(plays, KEYS)


@pytest.fixture(scope="module")
def recommender(trained):
    return trained[0]


@pytest.mark.parametrize("method", [None, *PERSONAL])
def test_a_new_listener_gets_their_genre_and_the_artists_that_led_to_it(recommender, method):
    own = KEYS[[81, 85, 90]]
    answer = recommender.recommend(own, np.array([9, 5, 2]), method=method, explain=True)
    assert genre_of(answer.artists).tolist() == [2] * 10
    assert all(len(reasons) > 0 and set(reasons) <= set(own) for reasons in answer.reasons)


@pytest.mark.parametrize("method", PERSONAL)
def test_reasons_tell_a_listeners_tastes_apart(recommender, method):
    own = KEYS[[0, 1, 2, 120, 121, 122]]
    answer = recommender.recommend(own, np.full(6, 5), count=30, method=method, explain=True)
    assert set(genre_of(answer.artists)) == {0, 3}
    assert genre_of([reasons[0] for reasons in answer.reasons]).tolist() == genre_of(answer.artists).tolist()


def test_a_listener_of_unknown_artists_gets_the_most_popular(recommender, plays):
    answer = recommender.recommend(np.array([12345]), np.array([3]), count=3, explain=True)
    audiences = (plays > 0).sum(axis=0)
    assert answer.method is Method.POPULAR
    assert audiences[np.searchsorted(KEYS, answer.artists)].tolist() == sorted(audiences, reverse=True)[:3]
    assert [len(reasons) for reasons in answer.reasons] == [0, 0, 0]


@pytest.mark.parametrize("method", PERSONAL)
def test_niche_trades_audience_for_discovery(recommender, plays, method):
    audiences = (plays > 0).sum(axis=0)

    def audience(niche):
        lists = [recommender.recommend(*row(plays, u, KEYS), method=method, niche=niche).artists for u in range(20)]
        return audiences[np.searchsorted(KEYS, lists)].mean()

    assert audience(0) > audience(0.5) > audience(1)


@pytest.mark.parametrize("name", ["als", "neighbours"])
def test_contributions_add_up_to_the_scores(recommender, plays, name):
    ranker, taste = getattr(recommender.rankers, name), recommender.rankers.catalogue.taste(*row(plays, 5, KEYS), 0)
    parts = ranker.contributions(taste, np.arange(len(KEYS)))
    np.testing.assert_allclose(parts.sum(axis=1), ranker.scores(taste), atol=1e-4)


def test_folding_in_solves_the_weighted_least_squares_of_als(recommender, plays):
    als, taste = recommender.rankers.als, recommender.rankers.catalogue.taste(*row(plays, 5, KEYS), 0)
    liked, confidences = np.zeros(len(KEYS)), np.ones(len(KEYS))
    liked[taste.artists], confidences[taste.artists] = 1, als.confidence * taste.weights
    normal = als.factors.T * confidences @ als.factors + (als.gram - als.factors.T @ als.factors)
    expected = np.linalg.solve(normal, als.factors.T @ (confidences * liked))
    np.testing.assert_allclose(als.fold_in(taste), expected, atol=1e-4)


def test_the_blends_gradients_equal_finite_differences():
    rng = np.random.default_rng(0)
    network = blend.Blend(0, 1, rng.normal(0, 0.2, (blend.FEATURES + 1, 32)), rng.normal(0, 0.2, 32))
    features, gains = rng.normal(size=(3, 5, blend.FEATURES)), rng.random((3, 5))

    def loss(**weights):
        logits = replace(network, **weights).logits(features)
        return -(gains * (logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))).sum()

    gradients = blend._gradients(network, features, features[..., 0], gains)
    for name, gradient in zip(("hidden", "output"), gradients, strict=True):
        nudge = 1e-7 * rng.normal(size=gradient.shape)
        change = loss(**{name: getattr(network, name) + nudge}) - loss()
        assert change == pytest.approx((gradient * nudge).sum(), rel=1e-4)


def test_each_tertile_gets_its_best_method_unless_it_has_few_trials():
    tertiles = np.repeat([0, 1, 2], [300, 100, 5])
    validation = Validation(tertiles, np.eye(len(Method))[np.array([1, 4, 3])[tertiles]])
    assert [validation.best(tertile) for tertile in (0, 1, 2, -1)] == [1, 4, 1, 1]


def test_validation_finds_the_personal_methods_better_than_popularity(trained):
    by_method = dict(zip(Method, trained[1].ndcg.mean(axis=0), strict=True))
    assert min(by_method[method] for method in PERSONAL) > 2 * by_method[Method.POPULAR]


def test_a_model_is_plain_arrays_with_nothing_per_listener(recommender, plays):
    assert not any(LISTENERS in array.shape for array in arrays_of(recommender))
    restored = unpack(pack(recommender, finite=True), Recommender)
    for method in Method:
        before, after = (
            model.recommend(*row(plays, 0, KEYS), 1, method=method).artists.tolist()
            for model in (recommender, restored)
        )
        assert before == after


def test_past_the_limits_only_the_top_artists_count_but_none_played_is_recommended(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_ARTISTS", 100)
    monkeypatch.setattr(fitting, "_TASTE_SIZES", (5, 5))
    plays, keys = play_counts(Population(listeners=20, artists=400)), np.arange(400)
    recommender, _ = train(plays)
    catalogue = recommender.rankers.catalogue
    played, counts = row(plays, 0, keys)

    assert len(catalogue.keys) == 100
    assert sorted(catalogue.taste(played, counts, 0).plays) == sorted(counts[np.isin(played, catalogue.keys)])[-5:]
    assert set(recommender.recommend(played, counts, count=400).artists) == set(catalogue.keys) - set(played)


@settings(max_examples=40)
@given(arrays(int, st.tuples(st.integers(1, 5), st.integers(1, 6)), elements=st.sampled_from([0, 1, 2, 10**9])))
@pytest.mark.filterwarnings("error")
def test_any_tiny_population_is_offered_every_artist_it_has_not_played(counts):
    counts[0, 0] += 1
    recommender, _ = train(csr_array(counts))
    assert all(np.isfinite(array).all() for array in arrays_of(recommender))
    for method in Method:
        for own in counts:
            answer = recommender.recommend(np.flatnonzero(own), own[own > 0], method=method, explain=True)
            assert sorted(answer.artists) == np.flatnonzero(counts.any(axis=0) & (own == 0)).tolist()


def test_serving_imports_numpy_alone():
    code = "import sys, earsight_models.music.recommend.recommender; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"implicit", "numba", "scipy", "sklearn"} & set(loaded.split())
