"""Listeners in three groups by a score."""

import numpy as np

from earsight_models.kernel import Floats, Ints

UNSCORED = -1


def tertiles(scores: Floats) -> Ints:
    """0, 1 or 2 (low, mid, high) for each score, or `UNSCORED` where it is NaN.

    Sizes differ by at most one, and ties go by position, so pass listeners in the order of their ids.

    >>> tertiles(np.array([0.9, np.nan, 0.1, 0.1, 0.5])).tolist()
    [2, -1, 0, 0, 1]
    """
    scored = np.count_nonzero(~np.isnan(scores))
    groups = np.full(len(scores), UNSCORED)
    for group, members in enumerate(np.array_split(np.argsort(scores, kind="stable")[:scored], 3)):
        groups[members] = group
    return groups


def cuts(scores: Floats) -> Floats:
    """The lowest score of the mid and of the high tertile; infinite where that tertile is empty."""
    groups = tertiles(scores)
    return np.array([scores[groups == group].min(initial=np.inf) for group in (1, 2)])


def place(scores: Floats, cuts: Floats) -> Ints:
    """The tertile of listeners who were not there when `cuts` were made."""
    return np.where(np.isnan(scores), UNSCORED, np.searchsorted(cuts, scores, side="right"))
