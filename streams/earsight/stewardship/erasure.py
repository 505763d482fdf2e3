"""Erases a person. The erasure follows their events through the log, so a refill from Kafka erases them again."""

import time
from collections.abc import Callable

import msgspec

from earsight.errors import EarsightError, NotFound
from earsight.gaze import batches as gaze
from earsight.gaze import sending, stored
from earsight.gaze.quality.serving import MODEL as GAZE_MODEL
from earsight.music import batches as music
from earsight.music import keys, listeners
from earsight.music.recommend import model as recommender
from earsight.music.state import countries, scores
from earsight.pipelines import PIPELINES, open_transport
from earsight.stewardship.traces import Person, close_accounts, erase_traces, finish_erasures
from earsight.store.connection import Store
from earsight.training import registry
from earsight.training.scheduler import Job
from earsight.transport.batch import Batch, Erasure, Kind

_REVOCATION_S = 1.0  # by then no gateway takes the token, and what it took has been sent on


def forget_listener(store: Store, name: str) -> Job | None:
    """Returns the job that would replace the model which this retired, if it retired one."""
    from earsight.music.recommend.training import RecommenderJob

    def identify() -> tuple[Person, Batch]:
        key, model = _listener(store, name)
        person = Person(music.PIPELINE, key, keys.listener_name(key), model, live=key.startswith(keys.NAMED))
        return person, music.erasure(key, store.partitions)

    figures = recommender.figures(store)
    person = _forget(store, identify)
    scores.sweep_all(store)
    return RecommenderJob(figures.split) if figures and person.model else None


def forget_worker(store: Store, name: str) -> Job | None:
    """As `forget_listener`."""
    from earsight.gaze.quality.training import QualityJob

    def identify() -> tuple[Person, Batch]:
        known = stored.heads_of(store.shard_of(gaze.PIPELINE, name), name)
        [batch] = sending.forget_batches(store, name)
        return Person(gaze.PIPELINE, name, name, GAZE_MODEL if known else None), batch

    serving = registry.latest(store, GAZE_MODEL)
    return QualityJob() if _forget(store, identify).model and serving else None


def _forget(store: Store, identify: Callable[[], tuple[Person, Batch]]) -> Person:
    shards = [shard for pipeline in PIPELINES for shard in store.shards(pipeline)]
    with open_transport(store, receipts=True) as transport:
        transport.catch_up()  # they may be known only to Kafka so far
        finish_erasures(store, shards, wait=True)
        person, batch = identify()
        if person.model:
            if close_accounts(store, person):
                time.sleep(_REVOCATION_S)
            transport.catch_up()
        elif not (erase_traces(store, person) or _has_country(store, person.key)):
            raise NotFound(f"Namespace {store.settings.namespace} holds nothing about {person.name}.")
        erasure = Erasure(msgspec.msgpack.encode(person), batch.body)
        transport.send(batch._replace(body=msgspec.msgpack.encode(erasure), kind=Kind.ERASURE))
        if refused := transport.drain().refused:
            raise EarsightError(f"The erasure was refused: {'; '.join(refused)}.")
    finish_erasures(store, shards, wait=True)
    return person


def _listener(store: Store, name: str) -> tuple[str, str | None]:
    """Their key, and the model that may have learnt from them. One without plays may still have a country."""
    try:
        return listeners.find(store, name), recommender.MODEL
    except NotFound:
        keys_meant = (keys.DATASET + name.strip(), name)
        return next((key for key in keys_meant if _has_country(store, key)), keys.listener_key(name)), None


def _has_country(store: Store, key: str) -> bool:
    return countries.of(store, key) is not None
