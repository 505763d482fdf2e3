from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from earsight_models.gaze.quality.estimator import Estimator, state_terms
from earsight_models.gaze.quality.regression import LADDER, Regression
from earsight_models.gaze.quality.tasks import GAZE, MEASURES
from tests.models.gaze.quality.crowds import noise

EVERYTHING = dict.fromkeys(["task", "timing", "confidence", "gaze", "image"], 0.3)


@pytest.fixture(scope="module")
def estimator():
    tasks = noise([25] * 8)
    return Estimator(Regression(tasks).fit(EVERYTHING), Regression(tasks.unseen()).fit(EVERYTHING))


def log_odds(estimator, tasks):
    return estimator.scores(tasks).per_task(tasks)


def test_difficulty_alone_is_ridge_logistic_regression_on_task_ids():
    tasks = noise([30] * 10)
    design = np.column_stack([np.full(len(tasks), 3.0), 0.7 * np.eye(20)[tasks.ids[:, 0]]])
    literal = LogisticRegression(fit_intercept=False, tol=1e-8).fit(design, tasks.correct).decision_function(design)
    np.testing.assert_allclose(log_odds(Regression(tasks).fit({"task": 0.7}), tasks), literal, atol=5e-3)


def test_state_terms_are_the_statistics_of_the_last_ten_tasks():
    tasks, (values, typical) = noise([4, 25]), np.random.default_rng(0).normal(size=(2, 29, 1))
    terms, shares = state_terms(tasks, values, typical)
    x, y = values[12:22, 0], typical[12:22, 0]
    departure, _, unevenness, rhythm = terms[21, :, 0]
    assert (departure, unevenness) == pytest.approx(((x - y).mean(), (x - y).std()))
    assert rhythm == pytest.approx(np.corrcoef(x, y)[0, 1], rel=0.05)
    assert shares[4, :, 0].tolist() == [0.1, 0.1, 0, 0]


def test_a_window_is_scored_without_labels_later_tasks_or_other_recordings(estimator):
    tasks = noise([12, 30], seed=1)
    so_far = replace(tasks, correct=1 - tasks.correct)[12:35]
    np.testing.assert_allclose(
        estimator.scores(tasks).in_windows(np.array([34]), 23), estimator.scores(so_far).in_windows(np.array([22]), 23)
    )


def test_what_a_failed_tracker_reported_is_ignored(estimator):
    tasks = noise([12], seed=1)
    garbled = replace(tasks, measures=tasks.measures * ~np.isin(MEASURES, GAZE), reading=-tasks.reading)
    np.testing.assert_allclose(log_odds(estimator, garbled.untracked()), log_odds(estimator, tasks.untracked()))
    assert not np.allclose(log_odds(estimator, garbled), log_odds(estimator, tasks))


def test_new_tasks_get_the_weights_fitted_without_difficulty(estimator):
    tasks = noise([12], seed=1)
    tasks.ids[:, 0] += 100
    np.testing.assert_allclose(log_odds(estimator, tasks), log_odds(estimator.new, tasks.unseen()))


def test_the_ladder_takes_up_the_signal_that_is_there():
    tasks = noise([20] * 40)
    tasks.correct[:] = tasks.measures[:, MEASURES.index("f4")] < np.random.default_rng(1).lognormal(size=len(tasks))
    priors = dict(Regression(tasks).ladder())
    assert priors["mean"] == {} and "gaze" not in priors["no-gaze"]
    assert priors["combined"]["gaze"] == max(LADDER["combined"]["gaze"])
