"""A window's correct-answer rate with its 90% interval, given per-task log-odds and any known answers.

A worker is better or worse than their scores say by an offset in log-odds, normal with a measured spread.
Known answers update that offset by Bayes' rule. The number of other answers that are correct is then a
mixture, over the offset, of Poisson binomial distributions.
"""

from dataclasses import dataclass

import numpy as np

from earsight_models.gaze.quality.tasks import WINDOW, Tasks, probability
from earsight_models.kernel import Floats

LEVEL = 0.9

_OFFSETS = np.linspace(-4, 4, 33)
_PRIOR = np.exp(-(_OFFSETS**2) / 2) / np.exp(-(_OFFSETS**2) / 2).sum()
_ATTENUATION = 0.346  # a normal offset of variance v flattens log-odds by sqrt(1 + 0.346 v); Zeger et al. 1988
_MIN_SPREAD, _MAX_SPREAD = 0.3, 2.5
_BLIND_MARGIN = 0.7


@dataclass(frozen=True)
class Spread:
    """The offset's standard deviation after a window of tracked tasks, and with no gaze to go by."""

    sighted: float
    blind: float

    @classmethod
    def fit(cls, tasks: Tasks, sighted: Floats, blind: Floats) -> "Spread":
        """From held-out log-odds of labelled tasks. Missing gaze always widens, even where gaze adds little."""
        spread = _spread(tasks, sighted)
        return cls(spread, max(_spread(tasks, blind), float(np.hypot(spread, _BLIND_MARGIN))))

    def at(self, tasks: Tasks) -> Floats:
        """For the window ending at each task. Tasks not yet done count like tasks that were not tracked."""
        seen = tasks.trailing_sum(tasks.tracked) / WINDOW
        return np.sqrt(seen * self.sighted**2 + (1 - seen) * self.blind**2)


def _spread(tasks: Tasks, log_odds: Floats) -> float:
    """By the method of moments, from the covariance of errors between tasks of one block."""
    p = probability(log_odds)

    def over_pairs(values: Floats) -> float:
        return float((np.bincount(tasks.block_end, values) ** 2).sum() - (values**2).sum())

    slopes = over_pairs(p * (1 - p))
    if slopes < 1e-9:
        return _MAX_SPREAD
    flattened = max(over_pairs(tasks.correct - p) / slopes, 0)
    variance = flattened / max(1 - _ATTENUATION * flattened, 1e-9)
    return float(np.clip(np.sqrt(variance), _MIN_SPREAD, _MAX_SPREAD))


def rate_intervals(log_odds: Floats, correct: Floats, size: int, spread: Floats) -> Floats:
    """Estimate, low and high for each row, whose first `size` tasks are the window.

    `correct` is NaN where the answer is not known. Known answers after the first `size` inform the offset only.
    """
    p = _given_offset(log_odds, spread)
    right, wrong = (correct == 1)[:, None], (correct == 0)[:, None]
    evidence = np.log(np.where(right, p, np.where(wrong, 1 - p, 1))).sum(axis=2)
    posterior = _PRIOR * np.exp(evidence - evidence.max(axis=1, keepdims=True))
    posterior /= posterior.sum(axis=1, keepdims=True)

    unknown = np.isnan(correct[:, :size])
    mass = (posterior[:, :, None] * _poisson_binomial(p[:, :, :size] * unknown[:, None])).sum(axis=1)
    mean = mass @ np.arange(size + 1)
    low = np.minimum(_quantile(mass, (1 - LEVEL) / 2), mean)
    high = np.maximum(_quantile(mass, (1 + LEVEL) / 2), mean)
    counts = np.clip([mean, low, high], 0, unknown.sum(axis=1))
    rates: Floats = (counts + np.nansum(correct[:, :size], axis=1)).T / size
    return rates


def _given_offset(log_odds: Floats, spread: Floats) -> Floats:
    """Rows x offsets x tasks, centred so that a wider spread leaves each task's mean probability alone."""
    log_odds, spread = log_odds.clip(-6, 6)[:, None, :], spread[:, None, None]
    shifted = log_odds * np.sqrt(1 + _ATTENUATION * spread**2) + spread * _OFFSETS[:, None]
    p = probability(shifted)
    newton_step = (probability(log_odds[:, 0]) - _PRIOR @ p) / (_PRIOR @ (p * (1 - p)))
    return probability(shifted + newton_step[:, None]).clip(1e-12, 1 - 1e-12)


def _poisson_binomial(p: Floats) -> Floats:
    """The distribution of the number of successes along the last axis."""
    size = p.shape[-1]
    if size > 32:
        halves = (_poisson_binomial(half) for half in np.array_split(p, 2, axis=-1))
        first, second = (np.fft.rfft(half, size + 1) for half in halves)
        return np.fft.irfft(first * second, size + 1).clip(0)
    mass = np.zeros((size + 1, *p.shape[:-1]))
    mass[0] = 1
    for done, chance in enumerate(np.moveaxis(p, -1, 0), start=1):
        moved = mass[:done] * chance
        mass[:done] -= moved
        mass[1 : done + 1] += moved
    return np.moveaxis(mass, 0, -1)


def _quantile(mass: Floats, level: float) -> Floats:
    """Each count's mass is spread over half a count either side, or 90% intervals would cover about 96%."""
    below = np.cumsum(mass, axis=1)
    rows, count = np.arange(len(mass)), (below < level).sum(axis=1)
    quantile: Floats = count + 0.5 - (below[rows, count] - level) / mass[rows, count]
    return quantile
