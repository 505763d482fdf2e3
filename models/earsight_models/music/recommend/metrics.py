"""How good a list of artists is. Relevance is binary: the listener turned out to play the artist, or did not."""

from typing import NamedTuple

import numpy as np

from earsight_models.kernel import Floats, Ints

DEPTH = 10
_DISCOUNTS = 1 / np.log2(np.arange(DEPTH) + 2)


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def hits(ranked: Ints, relevant: Ints) -> Floats:
    return np.asarray((ranked[:, None] == relevant).any(axis=1), float)


def discounted(gains: np.ndarray) -> float:
    return float(gains[:DEPTH] @ _DISCOUNTS[: len(gains)])


def ideal_gain(relevant: int) -> float:
    return float(_DISCOUNTS[:relevant].sum())


def ndcg(ranked: Ints, relevant: Ints) -> float:
    """Normalised discounted cumulative gain at 10 (Järvelin and Kekäläinen 2002).

    >>> round(ndcg(np.array([7, 3, 5]), np.array([3])), 4)
    0.6309
    """
    return discounted(hits(ranked, relevant)) / ideal_gain(len(relevant))


def recall(ranked: Ints, relevant: Ints) -> float:
    return float(hits(ranked[:DEPTH], relevant).sum()) / len(relevant)


def interval(values: Floats) -> Interval:
    """The mean over listeners with its normal 95% interval. Pass differences to compare two methods."""
    mean = float(values.mean())
    reach = 1.96 * float(values.std(ddof=1)) / len(values) ** 0.5 if len(values) > 1 else np.nan
    return Interval(mean, mean - reach, mean + reach)
