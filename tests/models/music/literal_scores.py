"""The three scores, computed as printed, on dense vectors."""

import numpy as np
from scipy.stats import kendalltau


def literal_scores(c, g, scope="own"):
    c, g = np.asarray(c, float), np.asarray(g, float)
    if not c.any():
        return [np.nan] * 3
    p, q = c / c.sum(), g / g.sum()
    over = c > 0 if scope == "own" else g > 0
    smooth = p if scope == "own" else (c + 1 / over.sum()) / (c.sum() + 1)
    c, g, p, q, smooth = (vector[over] for vector in (c, g, p, q, smooth))
    divergence = np.sum((smooth - q) * np.log(smooth / q))
    return [
        2 / divergence if divergence else np.nan,
        kendalltau(c, g).statistic if np.ptp(c) and np.ptp(g) else np.nan,
        1 - np.mean(np.abs(p - q) / np.maximum(p, q)),
    ]
