from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from earsight_models.gaze.quality import svr
from earsight_models.gaze.quality.tasks import probability
from tests.models.gaze.quality.crowds import noise

lengths = st.lists(st.integers(1, 12), max_size=3).map(lambda drawn: [*drawn, 6])


def concatenated(tasks, values, size):
    """The paper's windows, literally: none spans two recordings."""
    starts = [row for row in range(len(tasks) - size + 1) if tasks.recording[row] == tasks.recording[row + size - 1]]
    return np.array([values[row : row + size].ravel() for row in starts])


@given(lengths, lengths, st.integers(1, 6))
def test_sliding_sums_give_the_kernel_of_concatenated_windows(left_lengths, right_lengths, size):
    left, right = noise(left_lengths), noise(right_lengths, seed=1)
    kernel = svr.WindowKernel(left.reading, right.reading)(left.window_ends(size), right.window_ends(size), size)
    literal = rbf_kernel(*(concatenated(side, side.reading, size) for side in (left, right)), gamma=1 / size)
    np.testing.assert_allclose(kernel, literal, atol=1e-5)


@pytest.mark.parametrize("feature_set", svr.FEATURE_SETS)
def test_estimates_equal_scikit_learns_on_concatenated_features(feature_set, monkeypatch):
    monkeypatch.setattr(svr, "_CHUNK", 16)
    training, test = noise([40, 3, 60]), noise([30, 2, 25], seed=1)
    fitted = svr.fit_svr(training, feature_set, [1, 7, 20, 61])
    rates = fitted.rates(test)
    assert list(rates) == [1, 7, 20]
    for size, found in rates.items():
        x, new = (concatenated(t, fitted.standardise(svr.features(t, feature_set)), size) for t in (training, test))
        literal = SVR(gamma=1 / size, epsilon=svr.tube(size)).fit(
            x, concatenated(training, training.correct, size).mean(1)
        )
        np.testing.assert_allclose(found, literal.predict(new).clip(0, 1), atol=5e-3)


def test_a_served_svr_gives_the_same_rates_and_also_scores_short_recordings():
    fitted, test = svr.fit_svr(noise([50, 50]), "f1-f4", [10]), noise([3, 14], seed=1)
    served = probability(fitted.scores(test).state)
    np.testing.assert_allclose(served[test.window_ends(10)], fitted.rates(test)[10], atol=1e-5)
    assert np.all(np.abs(served[:3] - 0.5) < 0.3)


def test_what_a_failed_tracker_reported_is_ignored():
    fitted, failed = svr.fit_svr(noise([50, 50]), "f1-f4", [5]), noise([12], seed=1).untracked()
    np.testing.assert_array_equal(
        fitted.rates(failed)[5], fitted.rates(replace(failed, measures=0 * failed.measures))[5]
    )
