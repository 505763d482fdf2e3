import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from earsight_models.music.mainstreamness import mainstreamness
from earsight_models.music.tertiles import cuts, place, tertiles
from tests.models.music.literal_scores import literal_scores

EXAMPLE = [[5, 3, 1, 0], [1, 0, 2, 2], [9, 0, 0, 0]]
EXPECTED = {
    "own": [[9.571026, 0.816497, 0.698336], [1.521768, -0.816497, 0.283382], [13.452054, np.nan, 0.652174]],
    "catalog": [[7.075227, 0.912871, 0.523752], [1.553938, -0.4, 0.212536], [3.839252, 0.774597, 0.163043]],
}
counts = st.sampled_from([0, 0, 0, 1, 1, 2, 3, 300, 70_000, 10**7])
matrices = arrays(np.int64, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=counts)


@pytest.mark.parametrize("scope", EXPECTED)
def test_worked_example(scope):
    np.testing.assert_allclose(mainstreamness(EXAMPLE, scope), EXPECTED[scope], atol=1e-6)


@given(matrices, st.sampled_from(["own", "catalog"]), st.booleans())
def test_equals_the_literal_definitions(plays, scope, by_listeners):
    reference = (plays > 0).sum(0) if by_listeners else plays.sum(0)
    scores = mainstreamness(plays, scope, reference if by_listeners else None)
    expected = [literal_scores(row, reference, scope) for row in plays]
    np.testing.assert_allclose(scores, expected, rtol=1e-8, atol=1e-12)


def test_many_listeners_are_scored_in_pieces():
    plays = np.random.default_rng(0).poisson(0.5, (1100, 30))
    expected = [literal_scores(row, plays.sum(0)) for row in plays[::50]]
    np.testing.assert_allclose(mainstreamness(plays)[::50], expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("plays", [[[1, -1]], [[0.5, 1]]])
def test_refuses_what_cannot_be_plays(plays):
    with pytest.raises(ValueError, match="whole numbers"):
        mainstreamness(plays)


@given(st.lists(st.sampled_from([np.nan, 0.1, 0.2, 0.5, 0.9]), max_size=20))
def test_tertiles_are_even_and_ordered_with_ties_by_position(values):
    scores = np.array(values, float)
    groups = tertiles(scores)
    assert ((groups == -1) == np.isnan(scores)).all()
    assert np.ptp([(groups == group).sum() for group in range(3)]) <= 1
    ordered = sorted((score, i) for i, score in enumerate(values) if not np.isnan(score))
    assert [groups[i] for _, i in ordered] == sorted(groups[groups >= 0])


def test_newcomers_are_placed_by_the_cuts():
    boundaries = cuts(np.arange(9.0))
    assert place(np.array([-5, 2.9, 3, 6, 50, np.nan]), boundaries).tolist() == [0, 0, 1, 2, 2, -1]
