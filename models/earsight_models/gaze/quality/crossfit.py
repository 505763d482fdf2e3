"""Every method, fitted once for each fold of workers without that fold."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from earsight_models.gaze.quality.cnn import GazeCnn
from earsight_models.gaze.quality.embedding import Network
from earsight_models.gaze.quality.estimator import Estimator
from earsight_models.gaze.quality.intervals import Spread
from earsight_models.gaze.quality.model import Fit, Folds, Images, QualityModel, read_images
from earsight_models.gaze.quality.regression import LADDER, Priors, Regression
from earsight_models.gaze.quality.svr import FEATURE_SETS, WindowSvr, features, fit_svr
from earsight_models.gaze.quality.tasks import EMBEDDING, WINDOW, Scores, Tasks
from earsight_models.kernel import Bools, Floats, Ints

METHODS = (*LADDER, *FEATURE_SETS)
FOLDS = 10
WINDOWS = (*range(1, 11), 15, 20, 30, 40, 50, 60, 80, 102)
MAX_IMAGES = 4_000
"""For each stage of each network."""
MAX_SVR_TASKS = 4_000


@dataclass(frozen=True)
class HeldOut:
    """One method's fits, and what they make of their own folds' labelled tasks."""

    fits: Sequence[Estimator | WindowSvr]
    scores: Scores
    spreads: Sequence[Spread]


class CrossFit:
    """`sweep` fits the paper's SVR at every size in `sizes`; otherwise only at `window`, the size served.

    Errors can be measured only where the truth is known, so windows here slide over the labelled tasks.
    At least three workers must have some.
    """

    def __init__(self, tasks: Tasks, images: Images, sweep: bool = False, seed: int = 0) -> None:
        self.folds = Folds.balance(tasks.worker[tasks.labelled], FOLDS)
        self._sweep, self._seed = sweep, seed
        # These small matrices gain nothing from threads of their own, so folds run side by side instead.
        torch.set_num_threads(1)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            self.networks = tuple(pool.map(lambda side: self._network(tasks, images, side), (0, 1)))
            reading = read_images(self.networks, self.folds.side(tasks.worker), images, 1 + EMBEDDING)
            self.tasks = replace(tasks, reading=reading)
            self.labelled = self.tasks[tasks.labelled]
            self.fold = self.folds.of(self.labelled.worker)
            lengths = self.labelled.position[self.labelled.last_rows] + 1
            self.sizes = self._sizes()
            # The default window, unless most labels are in recordings that have too few to fill it.
            self.window = int(min(WINDOW, np.median(np.repeat(lengths, lengths)), self.sizes[-1]))
            svrs = [pool.submit(self._fit_svrs, fold) for fold in range(len(self.folds))]
            ladders = [self._fit_ladder(fold) for fold in range(len(self.folds))]
        self._priors = [priors for priors, _ in ladders]
        fits = [{**ladder, **svr.result()} for (_, ladder), svr in zip(ladders, svrs, strict=True)]
        self.methods = {
            name: self._hold_out([fit[name] for fit in fits]) for name in METHODS if all(name in f for f in fits)
        }

    def model(self, method: str) -> QualityModel:
        held = self.methods[method]
        fits = tuple(
            Fit(fit, None, spread) if isinstance(fit, Estimator) else Fit(combined, fit, spread)
            for fit, combined, spread in zip(held.fits, self.methods["combined"].fits, held.spreads, strict=True)
            if isinstance(combined, Estimator)
        )
        model = QualityModel(method, float(self.labelled.correct.mean()), self.folds, fits, self.networks)
        return model if model.reading_width else replace(model, networks=())

    def spread(self, method: str) -> Floats:
        """For the window ending at each labelled task."""
        by_fold = [spread.at(self.tasks)[self.tasks.labelled] for spread in self.methods[method].spreads]
        return np.array(by_fold)[self.fold, np.arange(len(self.fold))]

    def svr_rates(self, method: str) -> dict[int, Floats]:
        """By size, the held-out estimate of every window, at the sizes that every fold could fit."""
        rates = {size: np.full(len(self.labelled), np.nan) for size in self.sizes}
        for fold, fit in enumerate(self.methods[method].fits):
            assert isinstance(fit, WindowSvr)
            rows = np.flatnonzero(self.fold == fold)
            for size, found in fit.rates(self.labelled[rows]).items():
                rates[size][rows[self.labelled.position[rows] >= size - 1]] = found
        at_ends = {size: found[self.labelled.window_ends(size)] for size, found in rates.items()}
        return {size: found for size, found in at_ends.items() if not np.isnan(found).any()}

    @cached_property
    def unseen_scores(self) -> Scores:
        """`combined` on workers and tasks both new to it: each half of the task ids is scored without the other."""
        half = self.tasks.ids[:, 0] % 2
        halves = []
        for hidden in (0, 1):
            fits = []
            for fold, priors in enumerate(self._priors):
                training, rows = self._training(fold)
                labels = np.where(half[rows] == hidden, np.nan, training.correct)
                new = Regression(replace(training.unseen(), correct=labels)).fit(priors)
                fits.append(Estimator(new, new))
            scores = self._scores(fits, self.tasks.unseen())
            halves.append([scores.own, scores.state])
        return Scores(*np.choose(half[self.tasks.labelled], np.array(halves)))

    def _sizes(self) -> list[int]:
        """Up to the largest window that three folds have."""
        longest = np.zeros(len(self.folds), dtype=np.int64)
        np.maximum.at(longest, self.fold, self.labelled.position + 1)
        largest = min(int(np.sort(longest)[-3]), WINDOWS[-1])
        return [*(size for size in WINDOWS if size < largest), largest]

    def _network(self, tasks: Tasks, images: Images, side: int) -> Network:
        """The reader of one side. Of that side it sees only workers with no label, who are never held out."""
        rng = np.random.default_rng([self._seed, side])

        def sample(chosen: Bools) -> Ints:
            return rng.permutation(np.flatnonzero(chosen & tasks.tracked))[:MAX_IMAGES]

        other_side = self.folds.side(tasks.worker) != side
        cnn = GazeCnn(self._seed + side)
        cnn.pretrain(images(sample(other_side | ~np.isin(tasks.worker, tasks.worker[tasks.labelled]))))
        rows = sample(other_side & tasks.labelled)
        return cnn.fine_tune(images(rows), tasks.correct[rows] == 1)

    def _training(self, fold: int) -> tuple[Tasks, Ints]:
        """The other folds. The other side's readings are withheld: their network was trained on this fold."""
        rows = np.flatnonzero(self.folds.of(self.tasks.worker) != fold)
        tasks = replace(self.tasks, reading=self.tasks.reading[:, :1])[rows]
        tasks.reading[self.folds.side(tasks.worker) != fold % 2] = np.nan
        return tasks, rows

    def _fit_ladder(self, fold: int) -> tuple[Priors, dict[str, Estimator | WindowSvr]]:
        """Also gives the priors chosen for new tasks."""
        training = self._training(fold)[0]
        familiar, new = Regression(training), Regression(training.unseen())
        priors, new_priors = dict(familiar.ladder()), dict(new.ladder())
        return new_priors["combined"], {
            name: Estimator(familiar.fit(priors[name]), new.fit(new_priors[name])) for name in LADDER
        }

    def _fit_svrs(self, fold: int) -> dict[str, Estimator | WindowSvr]:
        sizes = [self.window, *(size for size in self.sizes if self._sweep and size != self.window)]
        enough = max(2 * max(sizes), MAX_SVR_TASKS // len(self.labelled.last_rows))
        usable = (self.fold != fold) & (len(self.labelled) <= MAX_SVR_TASKS or self.labelled.position < enough)
        fits: dict[str, Estimator | WindowSvr] = {}
        for name in FEATURE_SETS:
            rows = np.flatnonzero(usable & (name != "f256" or self.fold % 2 == fold % 2))
            tasks = self.labelled[rows[:MAX_SVR_TASKS]]
            if len(tasks.window_ends(self.window)) and not np.isnan(features(tasks, name)).all(axis=0).any():
                fits[name] = fit_svr(tasks, name, sizes)
        return fits

    def _hold_out(self, fits: Sequence[Estimator | WindowSvr]) -> HeldOut:
        scores = self._scores(fits, self.tasks)
        sighted, blind = (s.per_task(self.labelled) for s in (scores, self._scores(fits, self.tasks.untracked())))
        others = (self.fold != fold for fold in range(len(fits)))
        return HeldOut(fits, scores, [Spread.fit(self.labelled[rows], sighted[rows], blind[rows]) for rows in others])

    def _scores(self, fits: Sequence[Estimator | WindowSvr], tasks: Tasks) -> Scores:
        scores = Scores(np.empty(len(self.labelled)), np.empty(len(self.labelled)))
        for fold, fit in enumerate(fits):
            rows = (self.folds.of(tasks.worker) == fold) & (isinstance(fit, Estimator) or tasks.labelled)
            found = fit.scores(tasks[rows])[tasks.labelled[rows]]
            scores.own[self.fold == fold], scores.state[self.fold == fold] = found.own, found.state
        return scores
