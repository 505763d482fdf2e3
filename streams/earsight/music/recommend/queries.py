"""Recommendations, from the serving model and each listener's plays as they are now."""

from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
import numpy as np

from earsight.errors import BadInput, NotFound
from earsight.music import listeners
from earsight.music.recommend.model import Model, serving
from earsight.music.state import catalogue, population, profiles
from earsight.music.state.population import Snapshot
from earsight.store.connection import Store
from earsight_models.kernel import Ints
from earsight_models.music.counts import Counts
from earsight_models.music.recommend.methods import MOST_RECOMMENDED, Method
from earsight_models.music.tertiles import place

_SNAPSHOT_AGE_S = 0.25
_LISTENERS_PER_READ = 512


class Wish(msgspec.Struct, frozen=True):
    count: int = 10
    model: Method | None = None  # by default, the one that training chose for the listener's tertile
    niche: float = 0
    reasons: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.count <= MOST_RECOMMENDED:
            raise BadInput(f"Ask for 1 to {MOST_RECOMMENDED:,} artists.")
        if not 0 <= self.niche <= 1:
            raise BadInput("niche must be from 0 to 1.")


class Recommendation(msgspec.Struct, frozen=True):
    listener: str
    position: int
    artist_id: str
    artist: str | None
    model: Method
    because: list[str]  # the listener's artists that did most for this one, if reasons were asked for


def recommend(store: Store, listener: str, wish: Wish) -> list[Recommendation]:
    """For the listener with this key. Raises `NotFound` for an unknown listener, or if there is no model yet."""
    if not listeners.exists(store, listener):
        raise NotFound(f"There is no listener {listeners.labels([listener])[0]} yet: none of their listens is stored.")
    return _recommend(store, _model(store), [listener], listeners.labels([listener]), wish)


def recommend_all(store: Store, wish: Wish) -> Iterator[Recommendation]:
    """For everyone in the order of their ids, all from one version of the model."""
    model, keys = _model(store), listeners.everyone(store)
    labels = listeners.labels(keys)
    groups = (slice(low, low + _LISTENERS_PER_READ) for low in range(0, len(keys), _LISTENERS_PER_READ))
    return (row for group in groups for row in _recommend(store, model, keys[group], labels[group], wish))


def tertiles_of(model: Model, snapshot: Snapshot, plays: Counts) -> Ints:
    """Where these profiles fall among the listeners that the model was trained on."""
    scores = snapshot.scores(plays)[:, model.split.scope.index_, model.split.by.index_]
    return place(scores, model.recommender.cuts)


def _model(store: Store) -> Model:
    if (loaded := serving(store).get()) is None:
        raise NotFound("There is no recommender yet. Run `earsight music train`, or wait for the trainer.")
    return loaded[1]


def _recommend(
    store: Store, model: Model, keys: Sequence[str], labels: Sequence[str], wish: Wish
) -> list[Recommendation]:
    snapshot = population.following(store).recent(_SNAPSHOT_AGE_S)
    plays = snapshot.resolve(profiles.read(store, keys))
    ask = partial(model.recommender.recommend, count=wish.count, method=wish.model, niche=wish.niche)
    answers = [
        ask(plays.of(owner)[:, 0], plays.of(owner)[:, 1], tertile, explain=wish.reasons)
        for owner, tertile in enumerate(tertiles_of(model, snapshot, plays))
    ]
    mentioned = np.unique(np.concatenate([part for answer in answers for part in (answer.artists, *answer.reasons)]))
    named = dict(zip(mentioned.tolist(), catalogue.labels(store, mentioned), strict=True))
    rows = []
    for listener, (method, artists, reasons) in zip(labels, answers, strict=True):
        # The model may be older than the erasure of an artist's only listener.
        for position, kept in enumerate(np.flatnonzero(snapshot.plays_of(artists)), start=1):
            label = named[artists[kept]]
            because = [named[own].artist or named[own].artist_id for own in reasons[kept]] if reasons else []
            rows.append(Recommendation(listener, position, label.artist_id, label.artist, method, because))
    return rows
