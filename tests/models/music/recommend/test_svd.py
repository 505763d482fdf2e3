import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from earsight_models.music.recommend import svd
from earsight_models.music.recommend.experiment import folds, listener_means
from earsight_models.music.recommend.methods import Scaling
from earsight_models.music.recommend.pairs import listeners_of
from earsight_models.music.recommend.svd import Diverged, SvdConfig, fit_svd, ratings_of

NOISE = 0.2


def planted():
    rng = np.random.default_rng(0)
    stars = 5 + 0.4 * rng.normal(size=(400, 3)) @ rng.normal(size=(3, 300)) + rng.normal(0, NOISE, (400, 300))
    return csr_array(stars.clip(1) * (rng.random(stars.shape) < 0.4))


def rmse(guesses, hidden):
    return np.sqrt(np.mean((guesses - hidden.data) ** 2))


@given(seed=st.integers(0, 1000), rank=st.integers(1, 40))
def test_an_epoch_equals_plain_gradient_descent(seed, rank):
    rng = np.random.default_rng(seed)
    pairs = csr_array(rng.random((5, 7)) < 0.5)
    targets = rng.choice([np.nan, -9, 0.5, 2], pairs.nnz).astype(np.float32)
    p, q = (rng.normal(0, 0.2, (size, rank)).astype(np.float32) for size in pairs.shape)
    order, step, decay = rng.permutation(5), np.float32(0.05), np.float32(0.99)

    slow_p, slow_q = p.copy(), q.copy()
    for u in order:
        for pair in range(pairs.indptr[u], pairs.indptr[u + 1]):
            if not np.isnan(targets[pair]):
                i = pairs.indices[pair]
                pull = step * np.clip(targets[pair] - slow_p[u] @ slow_q[i], -4, 4)
                slow_p[u], slow_q[i] = decay * slow_p[u] + pull * slow_q[i], decay * slow_q[i] + pull * slow_p[u]
    svd._descend(pairs.indptr, pairs.indices, targets, order, p, q, step, decay)

    np.testing.assert_allclose(p, slow_p, atol=1e-5)
    np.testing.assert_allclose(q, slow_q, atol=1e-5)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e6])
def test_planted_ratings_are_recovered_at_any_scale(scale):
    known, hidden = next(folds(planted() * scale))
    assert rmse(fit_svd(known).predict(listeners_of(hidden), hidden.indices), hidden) < 1.2 * NOISE * scale


def test_noise_is_not_mistaken_for_taste():
    ratings = planted()
    ratings.data = np.random.default_rng(1).lognormal(size=ratings.nnz)
    known, hidden = next(folds(ratings))
    guesses = fit_svd(known, SvdConfig(rank=100)).predict(listeners_of(hidden), hidden.indices)
    assert rmse(guesses, hidden) <= rmse(listener_means(known)[listeners_of(hidden)], hidden)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_divergence_is_an_error():
    with pytest.raises(Diverged):
        fit_svd(planted(), SvdConfig(step=50))


def test_unknown_listeners_and_artists_get_a_sensible_guess():
    model = fit_svd(csr_array([[4.0, 4.0, 0], [0, 0, 0]]))
    assert model.predict(np.array([0, 1, 1]), np.array([2, 0, 2])).tolist() == [4, 4, 4]


def test_scalings():
    plays = csr_array([[1, 0, 4], [0, 0, 0]])
    assert ratings_of(plays, Scaling.SUM).toarray().tolist() == [[200, 0, 800], [0, 0, 0]]
    assert ratings_of(plays, Scaling.MAX).toarray().tolist() == [[250, 0, 1000], [0, 0, 0]]
