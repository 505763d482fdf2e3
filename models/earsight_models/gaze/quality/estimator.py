"""Earsight's own estimator: a logistic regression on what a task is, and on how its worker went about it.

Each signal gives three terms of the task: its value, the value that other workers typically had on the same
task, and any marked shortfall from that. It gives four terms of the worker's state, over their latest tasks:
the mean departure from the typical, the mean shortfall, how unevenly they depart, and their rhythm, which is
the correlation of their values with the typical ones. Someone who slows down where everyone slows down is
reading; someone who keeps one pace whatever the task may not be.
"""

from dataclasses import dataclass

import numpy as np

from earsight_models.gaze.quality.tasks import MEASURES, UNKNOWN_ID, WINDOW, Scores, Tasks
from earsight_models.kernel import Floats, Ints

SIGNALS = (*MEASURES, "image")
OWN_TERMS, STATE_TERMS = 3, 4
_MARKED = 0.6
_MEAN_SHORTFALL = -0.1


@dataclass(frozen=True)
class Table:
    """A row of values for each id seen in training, in the order of the ids, then one for all other ids."""

    ids: Ints
    values: Floats

    def __getitem__(self, ids: Ints) -> Floats:
        return self.values[rows_of(ids, self.ids)]


def rows_of(ids: Ints, known: Ints) -> Ints:
    rows = np.searchsorted(known, ids)
    return np.where(np.append(known, UNKNOWN_ID)[rows] == ids, rows, len(known))


@dataclass(frozen=True)
class Ranking:
    """Turns a measure into a normal score by its rank in training, so that no unit or outlier matters."""

    quantiles: Floats
    scores: Floats

    def __call__(self, values: Floats) -> Floats:
        return np.interp(values, self.quantiles, self.scores)


def raw_signals(tasks: Tasks) -> Floats:
    image = tasks.trusted_reading(slice(1)) if tasks.reading.shape[1] else np.full(len(tasks), np.nan)
    return np.column_stack([tasks.trusted(MEASURES), image])


def normal_scores(raw: Floats, rankings: tuple[Ranking, ...]) -> Floats:
    scores = np.column_stack([ranking(column) for ranking, column in zip(rankings, raw.T, strict=True)])
    return np.where(np.isnan(raw), np.nan, scores)


def typical_values(totals: Floats) -> Floats:
    """From rows of sums and counts: the means, shrunk towards zero, and NaN for a task that nobody else did."""
    sums, counts = totals.swapaxes(0, 1)
    return np.where(counts > 0, sums / (counts + 1), np.nan)


def own_terms(values: Floats, typical: Floats) -> Floats:
    """Tasks x `OWN_TERMS` x signals. What is unknown is zero, the middle of the scale."""
    typical = np.where(np.isnan(values), np.nan, typical)
    shortfall = np.minimum(values - _or_zero(typical) + _MARKED, 0) - _MEAN_SHORTFALL
    return _or_zero(np.stack([values, typical, 2 * shortfall], axis=1))


def _or_zero(values: Floats) -> Floats:
    return np.where(np.isnan(values), 0, values)


def state_terms(tasks: Tasks, values: Floats, typical: Floats) -> tuple[Floats, Floats]:
    """Tasks x `STATE_TERMS` x signals, and for each term the share of a full window that it rests on."""
    value, usual, short = own_terms(values, typical).swapaxes(0, 1)
    compared = ~np.isnan(values + typical)
    paired = value * compared
    moments = [~np.isnan(values), value - usual, (value - usual) ** 2, short]
    moments += [compared, paired, usual, paired**2, usual**2, paired * usual]
    sums = tasks.trailing_sum(np.stack(moments, axis=1)).swapaxes(0, 1)
    count, pairs = sums[0], sums[4]
    departure, squared, shortfall = sums[1:4] / np.maximum(count, 1)
    x, y, xx, yy, xy = sums[5:] / np.maximum(pairs, 1)
    unevenness = np.sqrt(np.maximum(squared - departure**2, 0))
    rhythm = (xy - x * y) / np.sqrt((xx - x**2) * (yy - y**2) + 0.01)
    # A spread or a correlation of very few tasks is near zero whoever did them, so it counts for little.
    shares = np.stack([count, count, *(n * (n - 1) / (WINDOW - 1) for n in (count, pairs))], axis=1)
    return np.stack([departure, shortfall, unevenness, rhythm], axis=1), shares / WINDOW


@dataclass(frozen=True)
class Logistic:
    """With all weights zero this is the mean rate; with only `ease`, it is task difficulty alone."""

    intercept: float
    ease: Table
    rankings: tuple[Ranking, ...]
    totals: Table
    own_weights: Floats
    state_centres: Floats
    state_weights: Floats

    @property
    def reads_images(self) -> bool:
        return bool(self.own_weights[:, -1].any() or self.state_weights[:, -1].any())

    def scores(self, tasks: Tasks) -> Scores:
        values, typical = normal_scores(raw_signals(tasks), self.rankings), typical_values(self.totals[tasks.ids[:, 0]])
        own = (own_terms(values, typical) * self.own_weights).sum(axis=(1, 2))
        terms, shares = state_terms(tasks, values, typical)
        state = ((terms - self.state_centres) * shares * self.state_weights).sum(axis=(1, 2))
        return Scores(self.intercept + self.ease[tasks.ids].sum(axis=1) + own, state)


@dataclass(frozen=True)
class Estimator:
    """Weights that lean on a task's known difficulty mislead on a new task, so new tasks have their own."""

    familiar: Logistic
    new: Logistic

    @property
    def reads_images(self) -> bool:
        return self.familiar.reads_images or self.new.reads_images

    def scores(self, tasks: Tasks) -> Scores:
        """Uses no label of these tasks."""
        known = self.familiar.ease.ids
        is_familiar = rows_of(tasks.ids[:, 0], known) < len(known)
        if is_familiar.all():
            return self.familiar.scores(tasks)
        familiar, new = self.familiar.scores(tasks), self.new.scores(tasks.unseen())
        share = tasks.trailing_sum(is_familiar) / np.minimum(tasks.position + 1, WINDOW)
        return Scores(np.where(is_familiar, familiar.own, new.own), share * familiar.state + (1 - share) * new.state)
