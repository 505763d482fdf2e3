"""Where music and gaze are put together. Each is imported only when it is used."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from earsight.agents.pipeline import Pipeline, Pipelines
from earsight.store.connection import Store
from earsight.training.scheduler import Job
from earsight.transport.base import Transport


def _music(store: Store) -> Pipeline[Any, Any]:
    from earsight.music.agent import MusicPipeline

    return MusicPipeline(store)


def _gaze(store: Store) -> Pipeline[Any, Any]:
    from earsight.gaze.agent import GazePipeline

    return GazePipeline(store)


PIPELINES: Pipelines = {"music": _music, "gaze": _gaze}


def jobs() -> list[Job]:
    from earsight.gaze.quality.training import QualityJob
    from earsight.music.recommend.training import RecommenderJob

    return [RecommenderJob(), QualityJob()]


@contextmanager
def open_transport(store: Store, *, receipts: bool = False) -> Iterator[Transport]:
    """`receipts` is for a command that sends a finite run and then drains; a gateway goes without."""
    transport: Transport
    if store.settings.kafka:
        from earsight.transport.kafka import KafkaTransport

        transport = KafkaTransport(store, PIPELINES, receipts=receipts)
    else:
        from earsight.transport.local import LocalTransport

        transport = LocalTransport(store, PIPELINES, receipts=receipts)
    with closing(transport):
        yield transport
