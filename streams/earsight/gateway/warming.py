"""Loads kernels and models by rehearsing with made-up events, so that no request waits for them. Nothing is stored."""

import logging
from collections.abc import Callable
from contextlib import suppress

from earsight.errors import NotFound
from earsight.gateway import standings
from earsight.gaze.events import GazeEvent, Layout, RecordingStart, Samples, TaskEnd, TaskStart
from earsight.gaze.quality.serving import assessor
from earsight.gaze.recording import tasks_of
from earsight.music import listens, portrait
from earsight.music.batches import PIPELINE
from earsight.music.events import Listen
from earsight.music.recommend.queries import Wish, recommend
from earsight.pipelines import PIPELINES
from earsight.store.commit import Commit
from earsight.store.connection import Store, is_outage
from earsight_models.gaze.measures import Detector
from earsight_models.music.measures import Scope

_NOBODY = "rehearsal"

log = logging.getLogger(__name__)


def warm(store: Store) -> None:
    _rehearse(store, _scrobble, _read_a_listener)
    warm_models(store)


def warm_models(store: Store) -> None:
    _rehearse(store, _finish_a_task, _recommend)


def renew_standings(store: Store) -> None:
    _rehearse(store, standings.renew)


def _rehearse(store: Store, *steps: Callable[[Store], None]) -> None:
    for step in steps:
        try:
            with suppress(NotFound):
                step(store)
        except Exception as error:  # the request that needs it will say what is wrong
            if not is_outage(error):
                log.warning("Warming up failed: %r", error)


def _scrobble(store: Store) -> None:
    pipeline = store.shared(PIPELINES[PIPELINE])
    for batch in pipeline.route([Listen(_NOBODY, artist, "", 0) for artist in "AAB"]):
        shard = store.shards(PIPELINE)[batch.partition]
        with shard.redis.pipeline() as discarded:
            pipeline.apply(Commit(shard, discarded, 0), [pipeline.decode(memoryview(batch.body))])


def _read_a_listener(store: Store) -> None:
    everyone = standings.standings(store, Scope.OWN)
    listens.plays_of(store, _NOBODY)
    for listener in everyone.listeners[:1]:
        portrait.portrait(store, listener, Scope.OWN, everyone)


def _recommend(store: Store) -> None:
    for listener in standings.standings(store, Scope.OWN).listeners[:1]:
        recommend(store, listener, Wish(reasons=True))


def _finish_a_task(store: Store) -> None:
    times = range(0, 2000, 10)
    across: list[float | None] = [100.0 + t_ms // 250 * 100 for t_ms in times]
    events: list[GazeEvent] = [
        RecordingStart(worker=_NOBODY, recording=_NOBODY, screen=(1000, 1000)),
        TaskStart(worker=_NOBODY, recording=_NOBODY, t_ms=0, task=_NOBODY),
        Layout(worker=_NOBODY, recording=_NOBODY, t_ms=0, areas={"question": [(0, 0, 500, 500)]}),
        Samples(worker=_NOBODY, recording=_NOBODY, t_ms=[*map(float, times)], x=across, y=across),
        TaskEnd(worker=_NOBODY, recording=_NOBODY, t_ms=1900, task=_NOBODY),
    ]
    tasks, serving = tasks_of(events, store.setting("detector") or Detector.AUTO), assessor(store)
    table = serving.columns(tasks)
    serving.rows(tasks, table, table.last_rows)
