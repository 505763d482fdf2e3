import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import binom

from earsight_models.gaze.quality.intervals import Spread, rate_intervals
from earsight_models.gaze.quality.tasks import probability
from tests.models.gaze.quality.crowds import noise

UNKNOWN = np.nan


def interval(p, correct, size=None, spread=1.0):
    log_odds = logit(np.broadcast_to(p, len(correct)))[None]
    return rate_intervals(log_odds, np.array([correct], dtype=float), size or len(correct), np.array([spread]))[0]


def crowd(workers, size, spread, seed=0):
    """Labels drawn from the model, and the log-odds that a calibrated estimator would give them."""
    rng = np.random.default_rng(seed)
    ease = rng.normal(0.3, 1, (workers, size))
    correct = rng.random(ease.shape) < expit(ease + rng.normal(0, spread, (workers, 1)))
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    return logit(expit(ease[..., None] + spread * nodes) @ weights / weights.sum()), correct.astype(float)


@pytest.mark.parametrize("size", [10, 33, 500])
def test_with_no_offset_the_interval_is_the_binomials(size):
    estimate, *bounds = interval(0.7, [UNKNOWN] * size, spread=0)
    assert estimate == pytest.approx(0.7)
    np.testing.assert_allclose(np.array(bounds) * size, binom.ppf([0.05, 0.95], size, 0.7), atol=0.5)


@pytest.mark.parametrize(("size", "gold"), [(10, 0), (10, 4), (40, 0), (40, 10)])
def test_nine_intervals_in_ten_hold_the_truth(size, gold):
    log_odds, correct = crowd(1500, size, spread=0.8)
    known = np.where(np.arange(size) < gold, correct, UNKNOWN)
    _, low, high = rate_intervals(log_odds, known, size, np.full(1500, 0.8)).T
    truth = correct.sum(axis=1) / size
    assert 0.87 < np.mean((low <= truth) & (truth <= high)) < 0.95


def test_a_window_that_is_all_known_is_its_own_rate():
    assert interval(0.9, [1, 0, 0, 1, 0]).tolist() == [0.4, 0.4, 0.4]


def test_known_answers_before_the_window_move_and_narrow_the_estimate():
    plain, after_right, after_wrong = (interval(0.5, [UNKNOWN] * 10 + [y] * 10, size=10) for y in (UNKNOWN, 1, 0))
    assert after_wrong[0] < 0.3 and after_right[0] > 0.7
    assert np.ptp(after_right) < np.ptp(plain)


@pytest.mark.parametrize("p", [0.05, 0.5, 0.8])
def test_a_wider_spread_widens_the_interval_and_leaves_the_estimate(p):
    narrow, wide = (interval(p, [UNKNOWN] * 10, spread=spread) for spread in (0.3, 2.0))
    assert wide[0] == pytest.approx(narrow[0], abs=1e-3)
    assert np.ptp(wide) > np.ptp(narrow)


def test_the_spread_is_recovered_and_grows_without_gaze_or_history():
    log_odds, correct = crowd(2000, 10, spread=0.9)
    tasks = noise([10] * 2000)
    tasks.correct[:] = correct.ravel()
    spread = Spread.fit(tasks, log_odds.ravel(), log_odds.ravel())
    assert spread.sighted == pytest.approx(0.9, abs=0.1)
    assert spread.at(tasks)[9] < min(spread.at(tasks)[2], spread.at(tasks.untracked())[9])


def test_probability_is_the_logistic_function_without_overflow():
    log_odds = np.array([-1e6, -3, 0, 2, 1e6])
    np.testing.assert_allclose(probability(log_odds), expit(log_odds), atol=1e-12)
