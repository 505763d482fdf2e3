"""Fitting the estimator, with each group of signals trusted only as far as it helps on held-out workers."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
import scipy.optimize

from earsight_models.gaze.quality.estimator import (
    OWN_TERMS,
    SIGNALS,
    STATE_TERMS,
    Logistic,
    Ranking,
    Table,
    normal_scores,
    own_terms,
    raw_signals,
    rows_of,
    state_terms,
    typical_values,
)
from earsight_models.gaze.quality.tasks import CONFIDENCE, GAZE, TIMING, UNKNOWN_ID, Tasks, probability
from earsight_models.kernel import Bools, Floats, Ints

Priors = dict[str, float]
"""By group of weights, the standard deviation of their normal prior. An absent group is left out."""

LADDER: dict[str, dict[str, tuple[float, ...]]] = {
    "mean": {},
    "difficulty": {"task": (0.4, 1.0), "family": (0.5,)},
    "no-gaze": {"timing": (0.04, 0.12, 0.3), "confidence": (0.1, 0.4)},
    "combined": {"gaze": (0.02, 0.06, 0.2), "image": (0.05, 0.2)},
}
"""Each method adds groups to the one before, trying these priors for them."""

_SIGNAL_GROUPS = {"timing": TIMING, "confidence": CONFIDENCE, "gaze": GAZE, "image": ("image",)}
_LEVELS = (np.arange(40) + 0.5) / 40
_NORMAL_SCORES = np.array([NormalDist().inv_cdf(level) for level in _LEVELS])
_TERMS = OWN_TERMS + STATE_TERMS
_INTERCEPT_PRIOR = 3.0
_INNER_FOLDS = 4


class Regression:
    """The design matrix of one training set. Unlabelled tasks count towards what is typical."""

    def __init__(self, tasks: Tasks) -> None:
        raw = raw_signals(tasks)
        self._rankings = tuple(_ranking(column[~np.isnan(column)]) for column in raw.T)
        values = normal_scores(raw, self._rankings)
        self._totals, among_others = _totals(tasks.ids[:, 0], values)
        terms, shares = state_terms(tasks, values, among_others)
        weight = np.maximum(shares.sum(axis=0), 1e-9)
        self._centres = (terms * shares).sum(axis=0) / weight
        self._deviations = np.sqrt(((terms - self._centres) ** 2 * shares).sum(axis=0) / weight + 0.01)
        state = (terms - self._centres) * shares / self._deviations

        rows = np.flatnonzero(tasks.labelled)
        own = own_terms(values, among_others)
        self._dense = np.hstack([own[rows], state[tasks.block_end[rows]]]).reshape(-1, _TERMS * len(SIGNALS))
        self._correct = tasks.correct[rows]
        self._ids = np.setdiff1d(tasks.ids[rows], UNKNOWN_ID)
        self._id_rows = rows_of(tasks.ids[rows], self._ids)
        self._inner_fold = np.unique(tasks.worker[rows], return_inverse=True)[1] % _INNER_FOLDS

    def ladder(self) -> Iterator[tuple[str, Priors]]:
        """Choose each method's priors in turn, by cross-validation over the training workers alone."""
        priors: Priors = {}
        best = self._held_out_loss(priors)
        for method, groups in LADDER.items():
            for group, choices in groups.items():
                for prior in choices if self._has(group) else ():
                    if (loss := self._held_out_loss(priors | {group: prior})) >= best:
                        break
                    best, priors = loss, priors | {group: prior}
            yield method, priors

    def fit(self, priors: Priors) -> Logistic:
        intercept, weights, ease = self._solve(priors, np.ones(len(self._correct), dtype=bool))
        own, state = np.split(weights.reshape(_TERMS, -1), [OWN_TERMS])
        return Logistic(
            intercept=intercept,
            ease=Table(self._ids, ease),
            rankings=self._rankings,
            totals=self._totals,
            own_weights=own,
            state_centres=self._centres,
            state_weights=state / self._deviations,
        )

    def _has(self, group: str) -> bool:
        dense, ids = self._scales({group: 1})
        return bool(ids.any() or np.ptp(self._dense[:, dense > 0], axis=0).any())

    def _scales(self, priors: Priors) -> tuple[Floats, Floats]:
        by_signal = {name: priors.get(group, 0.0) for group, names in _SIGNAL_GROUPS.items() for name in names}
        ids = np.zeros(len(self._ids) + 1)
        ids[self._id_rows[:, 1:]] = priors.get("family", 0)
        ids[self._id_rows[:, 0]] = priors.get("task", 0)
        ids[-1] = 0
        return np.tile([by_signal[name] for name in SIGNALS], _TERMS), ids

    def _held_out_loss(self, priors: Priors) -> float:
        loss = 0.0
        for fold in np.unique(self._inner_fold):
            held = self._inner_fold == fold
            intercept, weights, ease = self._solve(priors, ~held)
            log_odds = intercept + self._dense[held] @ weights + ease[self._id_rows[held]].sum(axis=1)
            loss += _log_loss(log_odds, self._correct[held])
        return loss

    def _solve(self, priors: Priors, rows: Bools) -> tuple[float, Floats, Floats]:
        """The posterior mode: the intercept, the weights of the terms, and the ease of each id."""
        dense_scales, id_scales = self._scales(priors)
        used = np.flatnonzero(dense_scales)
        dense = np.column_stack([np.ones(rows.sum()), self._dense[np.ix_(rows, used)]])
        correct, id_rows = self._correct[rows], np.ascontiguousarray(self._id_rows[rows].T)
        scales = np.concatenate([[_INTERCEPT_PRIOR], dense_scales[used], id_scales])
        split = dense.shape[1]

        def summed(by_term: Floats, by_row: Floats) -> Floats:
            return np.append(by_term, sum(np.bincount(ids, by_row, len(id_scales)) for ids in id_rows))

        # Steps are taken in units of each weight's rough curvature, so that L-BFGS starts well scaled.
        unit = 1 / np.sqrt(1 + scales**2 * summed((dense**2).sum(axis=0), np.ones(len(dense))) / 5)

        def objective(point: Floats) -> tuple[float, Floats]:
            standard = point * unit
            weights = standard * scales
            log_odds = dense @ weights[:split] + weights[split:][id_rows].sum(axis=0)
            errors = probability(log_odds) - correct
            gradient = summed(errors @ dense, errors) * scales + standard
            return _log_loss(log_odds, correct) + float(standard @ standard) / 2, gradient * unit

        found = scipy.optimize.minimize(
            objective, np.zeros(len(scales)), jac=True, method="L-BFGS-B", options={"ftol": 1e-6}
        )
        solution, weights = found.x * unit * scales, np.zeros(len(dense_scales))
        weights[used] = solution[1:split]
        return float(solution[0]), weights, solution[split:]


def _log_loss(log_odds: Floats, correct: Floats) -> float:
    return float(np.log1p(np.exp(log_odds.clip(max=700))).sum() - log_odds @ correct)


def _ranking(values: Floats) -> Ranking:
    quantiles, tie = np.unique(np.quantile(values if len(values) else [0.0], _LEVELS), return_inverse=True)
    return Ranking(quantiles, (np.bincount(tie, _NORMAL_SCORES) / np.bincount(tie)).round(9))


def _totals(ids: Ints, values: Floats) -> tuple[Table, Floats]:
    """Each task's sums and counts of values; and for each row, what is typical without that row."""
    known = np.setdiff1d(ids, UNKNOWN_ID)
    rows = rows_of(ids, known)
    each = np.stack([np.nan_to_num(values), ~np.isnan(values)], axis=1) * (ids != UNKNOWN_ID)[:, None, None]
    totals = np.zeros((len(known) + 1, *each.shape[1:]))
    np.add.at(totals, rows, each)
    return Table(known, totals), typical_values(totals[rows] - each)
