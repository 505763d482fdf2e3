"""The model that is served: one fit for each fold of workers, made without that fold.

Every worker, new or old, belongs to a fold and is scored by its fit. So no label of theirs reaches their
per-task probabilities, and the held-out figures describe exactly what is served.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from earsight_models.gaze.quality.embedding import Network
from earsight_models.gaze.quality.estimator import Estimator
from earsight_models.gaze.quality.intervals import Spread, rate_intervals
from earsight_models.gaze.quality.svr import WindowSvr
from earsight_models.gaze.quality.tasks import EMBEDDING, Scores, Singles, Tasks, probability
from earsight_models.kernel import Bytes, Floats, Ints

Images = Callable[[Ints], Bytes]
"""Gives the gaze images of the tasks in these rows."""

HISTORY = 30
"""Known answers this many tasks back still inform a shorter window."""

_UNTRAINED_SPREAD = 1.6  # about a uniform prior on the rate
_BATCH = 512
_TASKS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Folds:
    """Cuts in the range of the workers' hashes, so that a model holds no list of people."""

    cuts: Ints

    @classmethod
    def balance(cls, workers: Ints, most: int) -> "Folds":
        """Folds of equal size; one worker each, if there are no more than `most`."""
        distinct = np.unique(workers)
        count = min(most, len(distinct))
        first = np.arange(1, count) * len(distinct) // count
        return cls(distinct[first - 1] + (distinct[first] - distinct[first - 1] + 1) // 2)

    def __len__(self) -> int:
        return len(self.cuts) + 1

    def of(self, workers: Ints) -> Ints:
        return np.searchsorted(self.cuts, workers, side="right")

    def side(self, workers: Ints) -> Ints:
        """Even and odd folds are two sides. Each side's images are read by a CNN trained on the other."""
        return self.of(workers) % 2


@dataclass(frozen=True)
class Fit:
    """`svr`, if it is what is served, estimates windows; single tasks are always the estimator's."""

    estimator: Estimator
    svr: WindowSvr | None
    spread: Spread


@dataclass(frozen=True)
class QualityModel:
    method: str
    mean_rate: float
    folds: Folds
    fits: tuple[Fit, ...]
    networks: tuple[Network, ...]

    @property
    def reading_width(self) -> int:
        """How many columns of `Tasks.reading` this model needs."""
        return 1 + EMBEDDING if self.method == "f256" else int(any(f.estimator.reads_images for f in self.fits))

    def p_correct(self, tasks: Tasks) -> Floats:
        p = np.empty(len(tasks))
        for fit, rows in self._by_fold(tasks):
            part = tasks[rows]
            p[rows] = probability(fit.estimator.scores(part).per_task(part))
        return p

    def estimate(self, tasks: Tasks, ends: Ints, window: int) -> Floats:
        """Estimate, low and high for the up to `window` tasks that end at each of these rows."""
        scores, spread = Scores(np.empty(len(tasks)), np.empty(len(tasks))), np.empty(len(tasks))
        for fit, rows in self._by_fold(tasks):
            part = tasks[rows]
            found = (fit.svr or fit.estimator).scores(part)
            scores.own[rows], scores.state[rows], spread[rows] = found.own, found.state, fit.spread.at(part)
        return estimate_windows(tasks, scores, spread, ends, window)

    def _by_fold(self, tasks: Tasks) -> Iterator[tuple[Fit, Ints]]:
        fold = self.folds.of(tasks.worker)
        return ((self.fits[index], np.flatnonzero(fold == index)) for index in set(fold.tolist()))


def estimate_untrained(tasks: Tasks, ends: Ints, window: int) -> Floats:
    """As `QualityModel.estimate`, from known answers alone."""
    even = np.zeros(len(tasks))
    return estimate_windows(tasks, Scores(even, even), even + _UNTRAINED_SPREAD, ends, window)


def estimate_windows(tasks: Tasks, scores: Scores, spread: Floats, ends: Ints, window: int) -> Floats:
    estimates = np.empty((len(ends), 3))
    spans = np.minimum(tasks.position[ends] + 1, max(window, HISTORY) if tasks.labelled.any() else window)
    for span in set(spans.tolist()):
        alike = np.flatnonzero(spans == span)
        for part in np.array_split(alike, min(len(alike), len(alike) * span // _TASKS_AT_ONCE + 1)):
            correct = tasks.correct[ends[part, None] - np.arange(span)]
            log_odds = scores.in_windows(ends[part], span)
            estimates[part] = rate_intervals(log_odds, correct, min(span, window), spread[ends[part]])
    return estimates


def read_images(networks: tuple[Network, ...], side: Ints, images: Images, width: int) -> Singles:
    """The first `width` columns of each task's reading, by the network of its side."""
    reading = np.empty((len(side), width), dtype=np.float32)
    for index, network in enumerate(networks):
        rows = np.flatnonzero(side == index)
        for low in range(0, len(rows), _BATCH):
            reading[rows[low : low + _BATCH]] = network.read(images(rows[low : low + _BATCH]))[:, :width]
    return reading
