"""Support vector regression on windows of concatenated task features (Islam et al., section 3.1).

The squared distance between two windows is the sum of the distances between their tasks, place by place.
So running sums along the diagonals of one task-by-task matrix give the RBF kernel for every window size,
and a window's features (26,112 at size 102) are never built.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earsight_models.gaze.quality.tasks import Scores, Singles, Tasks
from earsight_models.kernel import Floats, Ints

FEATURE_SETS = {"f5": ("f5",), "f1-f4": ("f1", "f2", "f3", "f4"), "f5+f6": ("f5", "f6"), "f256": ()}
_CHUNK = 2048


def features(tasks: Tasks, feature_set: str) -> Floats:
    """Counts and times are on a log scale, so that one task of ten hours does not flatten the rest."""
    if names := FEATURE_SETS[feature_set]:
        return np.log1p(tasks.trusted(names))
    return tasks.trusted_reading(slice(1, None))


@dataclass(frozen=True)
class Standardiser:
    """Scales features so that the kernel's width is scikit-learn's `scale`. The unknown become the mean."""

    mean: Floats
    factor: Floats

    @classmethod
    def fit(cls, values: Floats, same_units: bool) -> "Standardiser":
        known = np.maximum((~np.isnan(values)).sum(axis=0), 1)
        mean = np.nansum(values, axis=0) / known
        deviation = np.sqrt(np.nansum((values - mean) ** 2, axis=0) / known)
        if same_units:
            deviation[:] = np.sqrt((deviation**2).mean())
        varies = deviation > 1e-9
        return cls(mean, varies / np.where(varies, deviation * np.sqrt(varies.sum()), 1))

    def __call__(self, values: Floats) -> Singles:
        return np.nan_to_num((values - self.mean) * self.factor).astype(np.float32)


class WindowKernel:
    """The RBF kernel between windows over two sequences of tasks. A window is named by its last row."""

    def __init__(self, left: Singles, right: Singles) -> None:
        self._sums = np.zeros((len(left) + 1, len(right) + 1))
        left_norms, right_norms = (left**2).sum(axis=1), (right**2).sum(axis=1)
        for row, products in enumerate(left @ right.T):
            distances = left_norms[row] + right_norms - 2 * products
            np.add(self._sums[row, :-1], distances, out=self._sums[row + 1, 1:])

    def __call__(self, left_ends: Ints, right_ends: Ints, size: int) -> Floats:
        kernel = np.empty((len(left_ends), len(right_ends)))
        starts = right_ends + 1 - size
        for row, end in zip(kernel, left_ends + 1, strict=True):
            (self._sums[end - size, :-size] - self._sums[end, size:]).take(starts, out=row, mode="clip")
        kernel /= size
        return np.exp(kernel, out=kernel)


@dataclass(frozen=True)
class Solution:
    """The support windows of one size, and their dual coefficients."""

    size: int
    ends: Ints
    weights: Floats
    intercept: float


@dataclass(frozen=True)
class WindowSvr:
    """One regression for each window size, sharing the training tasks. The first size is the one served."""

    feature_set: str
    standardise: Standardiser
    training: Singles
    solutions: tuple[Solution, ...]

    def rates(self, tasks: Tasks) -> dict[int, Floats]:
        """By size, the estimated correct-answer rate of every full window."""
        values = self.standardise(features(tasks, self.feature_set))
        return self._predict(values, {each.size: tasks.window_ends(each.size) for each in self.solutions})

    def scores(self, tasks: Tasks) -> Scores:
        """The rate of the window ending at each task. Average tasks fill a window that is not yet full."""
        size = self.solutions[0].size
        rows = np.arange(len(tasks)) + (size - 1) * np.cumsum(tasks.position == 0)
        padded = np.zeros((rows.max(initial=0) + 1, self.training.shape[1]), dtype=np.float32)
        padded[rows] = self.standardise(features(tasks, self.feature_set))
        rate = self._predict(padded, {size: rows})[size].clip(0.02, 0.98)
        return Scores(own=np.zeros(len(tasks)), state=np.log(rate / (1 - rate)))

    def _predict(self, values: Singles, ends: dict[int, Ints]) -> dict[int, Floats]:
        rates = {size: np.empty(len(rows)) for size, rows in ends.items()}
        for low in range(0, len(values), _CHUNK):
            first = max(0, low - max(ends))
            kernel = WindowKernel(values[first : low + _CHUNK], self.training)
            for solution in (each for each in self.solutions if each.size in ends):
                part = slice(*np.searchsorted(ends[solution.size], [low, low + _CHUNK]))
                similarity = kernel(ends[solution.size][part] - first, solution.ends, solution.size)
                rates[solution.size][part] = (similarity @ solution.weights + solution.intercept).clip(0, 1)
        return rates


def tube(size: int) -> float:
    """The error that costs nothing: libsvm's default for one task, narrowing as a rate's own noise does."""
    return float(0.1 / np.sqrt(size))


def fit_svr(tasks: Tasks, feature_set: str, sizes: Sequence[int]) -> WindowSvr:
    """Fit to labelled tasks, at each size that has a window. The paper names no settings."""
    import sklearn.svm  # serving a fitted model must not pay for this import

    values = features(tasks, feature_set)
    standardise = Standardiser.fit(values, same_units=feature_set == "f256")
    training = standardise(values)
    kernel = WindowKernel(training, training)
    solutions = []
    for size in sizes:
        if len(ends := tasks.window_ends(size)):
            with sklearn.config_context(assume_finite=True):
                svr = sklearn.svm.SVR(kernel="precomputed", C=1.0, epsilon=tube(size))
                svr.fit(kernel(ends, ends, size), tasks.correct_rates(size))
            solutions.append(Solution(size, ends[svr.support_], svr.dual_coef_[0], float(svr.intercept_[0])))
    return WindowSvr(feature_set, standardise, training, tuple(solutions))
