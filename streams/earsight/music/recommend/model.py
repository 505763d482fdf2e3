"""The published recommender, and its held-out figures."""

import msgspec

from earsight.store.connection import Store
from earsight.training import registry
from earsight.training.registry import Serving
from earsight_models.music.measures import TERTILES, Measure, Scope
from earsight_models.music.recommend.methods import Method
from earsight_models.music.recommend.recommender import Recommender

MODEL = "recommender"
GROUPS = (*TERTILES, "all")  # in the order of the model's arrays; listeners without a score follow "all"


class Split(msgspec.Struct, frozen=True):
    """The score that puts listeners into tertiles."""

    by: Measure = Measure.RANK
    scope: Scope = Scope.OWN


class Model(msgspec.Struct, frozen=True):
    split: Split
    recommender: Recommender


class Choice(msgspec.Struct, frozen=True):
    """The method that serves a tertile, and each method's nDCG@10 on held-out pairs; null without any trial."""

    tertile: str
    serving: Method
    trials: int
    blend: float | None
    als: float | None
    neighbours: float | None
    popular: float | None
    svd: float | None


class Figures(msgspec.Struct, frozen=True):
    split: Split
    listeners: int
    artists: int  # that can be recommended
    choices: list[Choice]


def figures(store: Store) -> Figures | None:
    """Those of the serving version, without loading it."""
    version = registry.latest(store, MODEL)
    return msgspec.convert(version.figures, Figures) if version else None


def serving(store: Store) -> Serving[Model]:
    return store.shared(_serving)


def _serving(store: Store) -> Serving[Model]:
    return Serving(store, MODEL, Model)
