"""The paper's Figure 5 with our methods added, and the choice of the method to serve."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.special
from sklearn.metrics import roc_auc_score

from earsight_models.gaze.quality.crossfit import METHODS, CrossFit
from earsight_models.gaze.quality.figures import (
    UNSEEN,
    CalibrationBin,
    Difference,
    Evaluation,
    Point,
    TrackerGroup,
    Verdict,
)
from earsight_models.gaze.quality.intervals import LEVEL
from earsight_models.gaze.quality.model import estimate_windows
from earsight_models.gaze.quality.svr import FEATURE_SETS
from earsight_models.gaze.quality.tasks import WINDOW, Scores, probability
from earsight_models.kernel import Floats, Ints

SIGNIFICANCE = 0.005
"""One-sided. It is strict because seven methods each get the chance to look good on noise."""

_RESAMPLES = 2_000
_COMPARISONS = (("difficulty", "mean"), ("no-gaze", "difficulty"), ("combined", "difficulty"), ("combined", "no-gaze"))
_UNAVAILABLE = {
    "f5": "unavailable: too few windows",
    "f1-f4": "unavailable: no tracked gaze",
    "f5+f6": "unavailable: no confidence",
    "f256": "unavailable: needs gaze from four labelled workers",
}


def evaluate(fitted: CrossFit) -> Evaluation:
    """Chooses the method with the least error among those with skill, or else the mean rate."""
    trials = {name: _Trial(fitted, name, held.scores) for name, held in fitted.methods.items()}
    verdicts = [trial.verdict(trials["mean"]) for trial in trials.values()]
    too_short = () if fitted.window == WINDOW else FEATURE_SETS  # such an SVR would ignore most of a window
    skilled = [verdict for verdict in verdicts if verdict.has_skill and verdict.method not in too_short]
    served = trials[min(skilled, key=lambda verdict: verdict.mae).method if skilled else "mean"]
    trials[UNSEEN] = _Trial(fitted, UNSEEN, fitted.unseen_scores)
    return Evaluation(
        method=served.name,
        window=fitted.window,
        workers=len(np.unique(fitted.labelled.worker)),
        folds=len(fitted.folds),
        tasks=len(fitted.tasks),
        labelled=len(fitted.labelled),
        curve=list(_curve(fitted, trials)),
        verdicts=[*verdicts, trials[UNSEEN].verdict(trials["mean"])],
        differences=[
            Difference(name, over, *bootstrap(trials[over].errors - trials[name].errors, served.workers))
            for name, over in _COMPARISONS
        ],
        constant_interval_score=best_constant_interval_score(served.truth),
        calibration=_calibration(
            trials["combined" if served.name in FEATURE_SETS else served.name].p, fitted.labelled.correct
        ),
        trackers=list(served.by_tracker()),
    )


def interval_score(low: Floats | float, high: Floats | float, truth: Floats) -> Floats:
    """Gneiting and Raftery (2007): the width, plus 2 / alpha times the distance by which the interval misses."""
    score: Floats = high - low + 2 / (1 - LEVEL) * np.abs(truth - truth.clip(low, high))
    return score


def best_constant_interval_score(truth: Floats) -> float:
    """Of the one interval that would have been best in hindsight, which lies between two quantiles."""
    low, high = np.quantile(truth, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], method="inverted_cdf")
    return float(interval_score(low, high, truth).mean())


def bootstrap(values: Floats, workers: Ints) -> tuple[float, float, float]:
    """The mean and its 95% interval, resampling workers, since one worker's windows are not independent."""
    sums, counts = _by_worker(values, workers)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=(_RESAMPLES // 10, len(sums))) for _ in range(10))
    means = [sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1) for drawn in draws]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(values.mean()), float(low), float(high)


def _by_worker(values: Floats, workers: Ints) -> tuple[Floats, Ints]:
    worker = np.unique(workers, return_inverse=True)[1]
    return np.bincount(worker, values).astype(np.float64), np.bincount(worker)


def _beyond_chance(gains: Floats, workers: Ints) -> bool:
    """Student's t over workers, which unlike the bootstrap can be trusted with a handful of them."""
    sums, counts = _by_worker(gains, workers)
    means = sums / counts
    critical = scipy.special.stdtrit(len(means) - 1, 1 - SIGNIFICANCE)
    return bool(means.mean() > critical * means.std(ddof=1) / np.sqrt(len(means)) + 1e-9)


class _Trial:
    """One method's held-out estimates at the window served, by the code that serves them."""

    def __init__(self, fitted: CrossFit, name: str, scores: Scores) -> None:
        self.name, self.scores, self._tasks, self._size = name, scores, fitted.labelled, fitted.window
        self._ends = self._tasks.window_ends(self._size)
        self.workers = self._tasks.worker[self._ends]
        self.truth = self._tasks.correct_rates(self._size)
        self.p = probability(scores.per_task(self._tasks))
        hidden = replace(self._tasks, correct=np.full(len(self._tasks), np.nan))
        spread = fitted.spread("combined" if name == UNSEEN else name)
        self._estimate, self._low, self._high = estimate_windows(hidden, scores, spread, self._ends, self._size).T
        self.errors = np.abs(self._estimate - self.truth)
        self._covered = (self._low <= self.truth) & (self.truth <= self._high)

    def verdict(self, mean: "_Trial") -> Verdict:
        correct, per_task = self._tasks.correct, self.name not in FEATURE_SETS
        gains = mean.errors - self.errors
        brier_gains = (mean.p - correct) ** 2 - (self.p - correct) ** 2
        real = _beyond_chance(gains, self.workers) or _beyond_chance(brier_gains, self._tasks.worker)
        ranks = per_task and self.name != "mean" and np.ptp(correct) > 0
        return Verdict(
            method=self.name,
            mae=float(self.errors.mean()),
            auroc=float(roc_auc_score(correct, self.p)) if ranks else None,
            coverage=float(self._covered.mean()),
            width=float((self._high - self._low).mean()),
            interval_score=float(interval_score(self._low, self._high, self.truth).mean()),
            has_skill=real and bool(gains.mean() > 0),
        )

    def by_tracker(self) -> Iterator[TrackerGroup]:
        tracked = self._tasks.trailing_sum(self._tasks.tracked, self._size)[self._ends] / self._size
        rate_hz = self._tasks.trailing_sum(np.nan_to_num(self._tasks.rate_hz), self._size)[self._ends] / self._size
        groups = {
            "failed in most tasks": tracked < 0.5,
            "failed in some tasks": (tracked >= 0.5) & (tracked < 1),
            "worked, under 25 Hz": (tracked == 1) & (rate_hz < 25),
            "worked, 25 Hz or more": (tracked == 1) & (rate_hz >= 25),
        }
        columns = np.array([self.errors, self._estimate - self.truth, self._covered, self._high - self._low])
        for name, rows in groups.items():
            if rows.any():
                yield TrackerGroup(name, int(rows.sum()), *columns[:, rows].mean(axis=1).tolist())


def _curve(fitted: CrossFit, trials: dict[str, _Trial]) -> Iterator[Point]:
    tasks = fitted.labelled

    def rates(name: str) -> dict[int, Floats]:
        if name in FEATURE_SETS:
            return fitted.svr_rates(name)
        windows = {size: trials[name].scores.in_windows(tasks.window_ends(size), size) for size in fitted.sizes}
        return {size: probability(log_odds).mean(axis=1) for size, log_odds in windows.items()}

    baseline = rates("mean")
    for name in (*METHODS, UNSEEN):
        if name not in trials:
            yield Point(name, fitted.window, 0, note=_UNAVAILABLE[name])
            continue
        for size, found in rates(name).items():
            truth = tasks.correct_rates(size)
            errors = np.abs(found - truth)
            gain = bootstrap(np.abs(baseline[size] - truth) - errors, tasks.worker[tasks.window_ends(size)])
            yield Point(name, size, len(truth), float(errors.mean()), *gain)


def _calibration(p: Floats, correct: Floats) -> list[CalibrationBin]:
    tenth = (p * 10).astype(int).clip(max=9)
    bins = (tenth == value for value in np.unique(tenth))
    return [CalibrationBin(float(p[rows].mean()), float(correct[rows].mean()), int(rows.sum())) for rows in bins]
