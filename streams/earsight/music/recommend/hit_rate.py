"""The live hit rate: the share of listeners' newly played artists that were among their ten recommendations."""

from typing import Any

import msgspec
import numpy as np

from earsight.music.batches import PIPELINE
from earsight.music.recommend import discoveries
from earsight.music.recommend.discoveries import MOST_WAITING, Discovery
from earsight.music.recommend.model import GROUPS, MODEL, Model, serving
from earsight.music.recommend.queries import tertiles_of
from earsight.music.state import count_codec, population
from earsight.store.connection import Store
from earsight.training.lease import Lease
from earsight.training.scheduler import request_refit
from earsight_models.music.recommend.metrics import DEPTH, hits

_MEMORY = 1_000  # artists; the weight of older ones fades by 1/e over this many
_RATES = "hit-rates"


class HitRate(msgspec.Struct, frozen=True):
    tertile: str
    new_artists: int = 0
    hits: int = 0
    hit_rate: float | None = None  # recent


def hit_rates(store: Store) -> list[HitRate]:
    """Low, mid, high and all listeners, as judged so far."""
    stored = store.common.redis.get(store.common.key(_RATES))
    return msgspec.json.decode(stored, type=list[HitRate]) if stored else [HitRate(group) for group in GROUPS]


class HitJudge:
    """Judges each discovery by the model that was serving when it happened, and so had not seen it."""

    def __init__(self) -> None:
        self._detectors: dict[str, Any] = {}

    def catch_up(self, store: Store, most_per_partition: int = MOST_WAITING) -> None:
        waiting = [one for shard in store.shards(PIPELINE) for one in discoveries.take(shard, most_per_partition)]
        if not waiting or (loaded := serving(store).get()) is None:
            return
        version, model = loaded
        outcomes = _outcomes(store, model, [one for one in waiting if one.version == version.version])
        with Lease(store, _RATES).taken(wait=True):
            rates = [self._follow(store, rate, outcomes[rate.tertile]) for rate in hit_rates(store)]
            store.common.redis.set(store.common.key(_RATES), msgspec.json.encode(rates))

    def _follow(self, store: Store, rate: HitRate, outcomes: list[float]) -> HitRate:
        """Page and Hinkley's test asks for an early refit once the rate has fallen for good."""
        if not outcomes:
            return rate
        from river import drift, stats  # takes a second, which only judging should pay

        detector = self._detectors.setdefault(rate.tertile, drift.PageHinkley(mode="down", delta=0.02, threshold=30))
        recent = stats.Mean()
        if rate.hit_rate is not None:
            recent.update(rate.hit_rate, w=min(rate.new_artists, _MEMORY))
        for outcome in outcomes:
            recent.update(outcome)
            detector.update(outcome)
            if detector.drift_detected:
                request_refit(store, MODEL)
        return HitRate(rate.tertile, rate.new_artists + len(outcomes), rate.hits + int(sum(outcomes)), recent.get())


def _outcomes(store: Store, model: Model, waiting: list[Discovery]) -> dict[str, list[float]]:
    """For each group, 1 or 0 for each new artist."""
    snapshot = population.following(store).recent()
    before = snapshot.resolve(count_codec.decode([one.before for one in waiting]))
    after = snapshot.resolve(count_codec.decode([one.after for one in waiting]))
    outcomes: dict[str, list[float]] = {group: [] for group in GROUPS}
    for owner, tertile in enumerate(tertiles_of(model, snapshot, before)):
        played, plays = before.of(owner).T
        offered = model.recommender.recommend(played, plays, tertile, DEPTH).artists
        for group in {GROUPS[tertile], GROUPS[-1]}:
            outcomes[group] += hits(np.setdiff1d(after.of(owner)[:, 0], played), offered).tolist()
    return outcomes
