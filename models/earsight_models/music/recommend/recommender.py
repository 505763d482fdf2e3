"""A trained recommender: plays in, artists out."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from earsight_models.kernel import Floats, Ints
from earsight_models.music.recommend.blend import Blend, describe
from earsight_models.music.recommend.methods import Method
from earsight_models.music.recommend.rankers import Catalogue, Rankers, Singles, Taste

_FROM_ALS, _FROM_NEIGHBOURS = 100, 30
_REASONS = 3
_SMALLEST_REASON = 0.1  # as a share of the largest
_SMALLEST_AUDIENCE = 5  # `niche` gains nothing below this, or chance would fill the list


class Recommended(NamedTuple):
    method: Method
    artists: Ints
    reasons: list[Ints]  # for each artist: those of the listener's that did most for them; empty unless asked for


@dataclass(frozen=True)
class Recommender:
    rankers: Rankers
    blend: Blend
    methods: Ints  # by tertile: the position in `Method` of the one that did best in validation
    cuts: Floats  # the scores at which the mid and the high tertile start

    def method_for(self, tertile: int) -> Method:
        return list(Method)[int(self.methods[tertile])]

    def recommend(
        self,
        keys: Ints,
        plays: Ints,
        tertile: int = -1,
        count: int = 10,
        *,
        method: Method | None = None,
        niche: float = 0,
        explain: bool = False,
    ) -> Recommended:
        """The best `count` artists outside `keys`, for anyone who has played those artists `plays` times.

        Each score is divided by the artist's audience to the power `niche`, from 0 to 1.
        """
        catalogue = self.rankers.catalogue
        taste = catalogue.taste(keys, plays, tertile)
        method = method or self.method_for(tertile)
        if not len(taste.artists):
            method = Method.POPULAR
        ranking = Ranking(self.rankers, taste, niche)
        artists = ranking.blended(self.blend, count) if method is Method.BLEND else ranking.top(method, count)
        reasons = ranking.reasons(method, artists) if explain else []
        return Recommended(method, catalogue.keys[artists], [catalogue.keys[own] for own in reasons])


@dataclass
class Ranking:
    """One listener's unplayed artists, in the order of any method. Methods share what they can."""

    rankers: Rankers
    taste: Taste
    niche: float = 0

    def top(self, method: Method, count: int) -> Ints:
        """The best artists by one ranker alone."""
        catalogue = self.rankers.catalogue
        scores: Singles | Floats
        match method:
            case Method.ALS:
                scores = self._als
            case Method.NEIGHBOURS:
                scores = self._votes
            case Method.SVD:
                scores = self.rankers.svd.scores(self.taste)
            case _:
                scores = catalogue.listeners[-1]
        return best_unplayed(catalogue, self.taste, scores * self._discounts if self.niche else scores, count)

    def blended(self, blend: Blend, count: int) -> Ints:
        candidates = self.candidates(count)
        if not len(candidates):
            return candidates
        logits = blend.logits(self.features(candidates))
        if self.niche:
            logits += np.log(self._discounts[candidates])
        return candidates[np.argsort(-logits, kind="stable")[:count]]

    def candidates(self, count: int) -> Ints:
        from_als = self.top(Method.ALS, max(count, _FROM_ALS))
        return np.union1d(from_als, self.top(Method.NEIGHBOURS, _FROM_NEIGHBOURS))

    def features(self, candidates: Ints) -> Singles:
        return describe(self.rankers, self.taste, candidates, self._als, self._votes)

    def reasons(self, method: Method, artists: Ints) -> list[Ints]:
        """The blend is explained by the two rankers that bring its candidates, in equal parts."""
        rankers, own = self.rankers, self.taste.artists
        sources = {
            Method.BLEND: (rankers.als, rankers.neighbours),
            Method.ALS: (rankers.als,),
            Method.NEIGHBOURS: (rankers.neighbours,),
            Method.SVD: (rankers.svd,),
        }
        credit = np.zeros((len(artists), len(own)))
        for ranker in sources.get(method, ()):
            parts = np.maximum(ranker.contributions(self.taste, artists), 0)
            credit += parts / (parts.sum(axis=1, keepdims=True) + 1e-12)
        leading = np.argsort(-credit, axis=1, kind="stable")[:, :_REASONS]
        notable = credit > _SMALLEST_REASON * credit.max(axis=1, keepdims=True, initial=0)
        return [own[places[kept[places]]] for places, kept in zip(leading, notable, strict=True)]

    @cached_property
    def _discounts(self) -> Singles:
        return np.asarray((self.rankers.catalogue.listeners[-1] + _SMALLEST_AUDIENCE) ** -self.niche)

    @cached_property
    def _als(self) -> Singles:
        return self.rankers.als.scores(self.taste)

    @cached_property
    def _votes(self) -> Floats:
        return self.rankers.neighbours.scores(self.taste)


def best_unplayed(catalogue: Catalogue, taste: Taste, scores: Singles | Floats, count: int) -> Ints:
    """The highest scores first. Ties go to the larger audience."""
    costs = catalogue.listeners[-1] * np.float64(-1e-12) - scores
    costs[taste.played] = np.inf
    count = min(count, len(costs) - len(taste.played))
    best = np.flatnonzero(costs <= np.partition(costs, count - 1)[count - 1])
    return best[np.argsort(costs[best], kind="stable")[:count]]
