"""The trainer's job for music."""

from earsight.errors import NotEnoughData
from earsight.music.matrix import load_plays
from earsight.music.recommend import model
from earsight.music.recommend.hit_rate import HitJudge
from earsight.music.recommend.model import GROUPS, MODEL, Choice, Figures, Model, Split
from earsight.music.state import population
from earsight.store.connection import Store
from earsight.training.registry import ModelVersion
from earsight.training.scheduler import Fitted
from earsight_models.music.recommend.methods import Method

_JUDGED_PER_POLL = 4  # from each partition, which keeps judging to a small share of a core


class RecommenderJob:
    name = MODEL

    def __init__(self, split: Split | None = None) -> None:
        """Without a split, that of the serving version carries on."""
        self._split = split
        self._judge = HitJudge()

    def revision(self, store: Store) -> str:
        return population.version(store)

    def watch(self, store: Store) -> None:
        self._judge.catch_up(store, _JUDGED_PER_POLL)

    def fit(self, store: Store) -> Fitted:
        self._judge.catch_up(store)  # while the version that was serving is still there
        plays = load_plays(store)
        if not plays.matrix.nnz:
            raise NotEnoughData("There are no listens to train on. Add some with `earsight replay`.")
        from earsight_models.music.recommend.training import train  # a trainer without music never needs it

        previous = model.figures(store)
        split = self._split or (previous.split if previous else Split())
        recommender, validation = train(plays.matrix, plays.artists, split.by, split.scope)
        choices = []
        for tertile in (0, 1, 2, -1):
            trials = validation.of(tertile)
            ndcgs = trials.mean(axis=0).tolist() if len(trials) else [None] * len(Method)
            by_method = {method.value: ndcg for method, ndcg in zip(Method, ndcgs, strict=True)}
            choices.append(Choice(GROUPS[tertile], recommender.method_for(tertile), len(trials), **by_method))
        artists = len(recommender.rankers.catalogue.keys)
        return Fitted(Model(split, recommender), Figures(split, len(plays.listeners), artists, choices))

    def published(self, store: Store, version: ModelVersion) -> None:
        """Recommendations are worked out when asked for, so none is stale."""
