"""Train a recommender: hold out pairs, learn the settings and the blend from them, then refit on everything.

>>> from earsight_models.music.simulate import Population, play_counts
>>> plays = play_counts(Population(listeners=30, artists=200))
>>> recommender, validation = train(plays)
>>> len(recommender.recommend(keys=np.array([3, 17]), plays=np.array([40, 2])).artists)
10
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from earsight_models.kernel import Floats, Ints
from earsight_models.music.mainstreamness import mainstreamness
from earsight_models.music.measures import Measure, Scope
from earsight_models.music.recommend.blend import Example, fit_blend
from earsight_models.music.recommend.fitting import Tastes, fit_als, fit_rankers, tastes_of
from earsight_models.music.recommend.methods import Method
from earsight_models.music.recommend.metrics import DEPTH, discounted, hits, ideal_gain, ndcg
from earsight_models.music.recommend.pairs import deal, only, row
from earsight_models.music.recommend.rankers import Als, Rankers, Taste
from earsight_models.music.recommend.recommender import Ranking, Recommender, best_unplayed
from earsight_models.music.tertiles import cuts, tertiles

_FOLDS = 5
_MOST_TRIALS = 8_000
_MOST_TUNING_TRIALS = 2_000
_FEWEST_TRIALS = 100  # a tertile with fewer follows the choice made for everyone
_SHRINKAGE = 0.7
_MOST_HALVINGS = 4


@dataclass(frozen=True)
class Validation:
    """nDCG@10 on held-out pairs. A trial is one listener in one fold."""

    tertiles: Ints  # by trial
    ndcg: Floats  # by trial and method

    def of(self, tertile: int) -> Floats:
        """The trials of one tertile, or all of them for -1."""
        return self.ndcg if tertile < 0 else self.ndcg[self.tertiles == tertile]

    def best(self, tertile: int) -> int:
        trials = self.of(tertile)
        return int((trials if len(trials) >= _FEWEST_TRIALS else self.ndcg).sum(axis=0).argmax())


class _Case(NamedTuple):
    listener: int
    taste: Taste
    relevant: Ints  # keys


class _Trial(NamedTuple):
    listener: int
    tertile: int
    ndcg: list[float]  # by method, after the blend
    example: Example


def train(
    plays: csr_array, keys: Ints | None = None, by: Measure = Measure.RANK, scope: Scope = Scope.OWN
) -> tuple[Recommender, Validation]:
    """`plays` is listeners by artists, and `keys` names its columns in ascending order (by default 0, 1, ...)."""
    if plays.nnz == 0:
        raise ValueError("there are no plays to learn from")
    with threadpool_limits(1, "blas"):  # implicit runs threads of its own, and the other products are small
        return _train(plays, np.arange(plays.shape[1]) if keys is None else keys, by, scope)


def _train(plays: csr_array, keys: Ints, by: Measure, scope: Scope) -> tuple[Recommender, Validation]:
    shrinkage = _SHRINKAGE
    trials: list[_Trial] = []
    for tastes, cases in _folds(plays, keys, by, scope):
        shrinkage, als = (shrinkage, fit_als(tastes, shrinkage)) if trials else _tune(tastes, cases)
        rankers = fit_rankers(tastes, als, shrinkage)
        trials += (_try(rankers, case) for case in cases)
    validation = _validate(trials)

    scores = mainstreamness(plays, scope)[:, by.index_]
    tastes = tastes_of(plays, keys, tertiles(scores))
    recommender = Recommender(
        fit_rankers(tastes, fit_als(tastes, shrinkage), shrinkage),
        fit_blend([trial.example for trial in trials]),
        np.array([validation.best(tertile) for tertile in (0, 1, 2, -1)]),
        np.nan_to_num(cuts(scores)),  # the cut of an empty tertile is infinite
    )
    return recommender, validation


def _folds(plays: csr_array, keys: Ints, by: Measure, scope: Scope) -> Iterator[tuple[Tastes, list[_Case]]]:
    """Each fold hides a fifth of the sampled listeners' pairs. The more listeners, the fewer folds are needed."""
    sampled = np.random.default_rng(0).permutation(plays.shape[0]) < _MOST_TRIALS
    dealt = deal(plays, _FOLDS, seed=1)
    dealt[np.repeat(~sampled, np.diff(plays.indptr))] = -1
    for fold in range(min(_FOLDS, _MOST_TRIALS // int(sampled.sum()))):
        known, hidden = only(plays, dealt != fold), only(plays, dealt == fold)
        if not known.nnz:
            continue
        tastes = tastes_of(known, keys, tertiles(mainstreamness(known, scope)[:, by.index_]))
        cases = []
        for listener in np.flatnonzero(np.diff(hidden.indptr)).tolist():
            taste = tastes.catalogue.taste(*row(known, listener, keys), tastes.tertiles[listener])
            if 0 < len(taste.played) < len(tastes.catalogue.keys):
                cases.append(_Case(listener, taste, row(hidden, listener, keys)[0]))
        del known
        if cases:
            yield tastes, cases


def _tune(tastes: Tastes, cases: list[_Case]) -> tuple[float, Als]:
    """Halve ALS's shrinkage, or else double it, for as long as that ranks better."""
    catalogue, sample = tastes.catalogue, cases[:: -(-len(cases) // _MOST_TUNING_TRIALS)]

    def attempt(shrinkage: float) -> tuple[float, float, Als]:
        als = fit_als(tastes, shrinkage)
        lists = (best_unplayed(catalogue, case.taste, als.scores(case.taste), DEPTH) for case in sample)
        total = sum(ndcg(catalogue.keys[best], case.relevant) for best, case in zip(lists, sample, strict=True))
        return total, shrinkage, als

    best = attempt(_SHRINKAGE)
    for factor in (0.5, 2):
        for _ in range(_MOST_HALVINGS):
            if (further := attempt(best[1] * factor))[0] <= best[0]:
                break
            best = further
        if best[1] != _SHRINKAGE:
            break
    return best[1:]


def _try(rankers: Rankers, case: _Case) -> _Trial:
    ranking, keys = Ranking(rankers, case.taste), rankers.catalogue.keys
    plain = [ndcg(keys[ranking.top(method, DEPTH)], case.relevant) for method in list(Method)[1:]]
    candidates = ranking.candidates(DEPTH)
    gains = hits(keys[candidates], case.relevant) / ideal_gain(len(case.relevant))
    example = Example(ranking.features(candidates), gains.astype(np.float32))
    return _Trial(case.listener, case.taste.tertile, plain, example)


def _validate(trials: list[_Trial]) -> Validation:
    """A listener's trials are scored by a blend that learnt from the other half of the listeners."""
    blends = [fit_blend([trial.example for trial in trials if trial.listener % 2 != half]) for half in (0, 1)]
    scores = np.empty((len(trials), len(Method)))
    for position, (listener, _, plain, (features, gains)) in enumerate(trials):
        order = np.argsort(-blends[listener % 2].logits(features), kind="stable")
        scores[position] = discounted(gains[order]), *plain
    return Validation(np.array([trial.tertile for trial in trials], np.int64), scores)
