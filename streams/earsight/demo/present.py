"""The demo's present: the same listeners keep playing, and some of the workers keep working."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import msgspec
import numpy as np

from earsight.demo.past import CROWD, GOLD_EVERY, POPULATION, listener_name
from earsight.gaze.events import GazeEvent, Samples
from earsight.gaze.quality.simulated import recording_events
from earsight.music.events import Listen
from earsight.pipelines import PIPELINES, open_transport
from earsight.store.connection import Store
from earsight_models.gaze.simulate import recordings
from earsight_models.music import simulate

_TICK_S = 0.25
_LISTENS_PER_TICK = 2.0
_DISCOVERY_SHARE = 0.1
_ACTIVE_WORKERS = 6
_SAMPLES_PER_EVENT = 45


@contextmanager
def simulating(store: Store) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=_simulate, args=(store, stop), name="simulators")
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _simulate(store: Store, stop: threading.Event) -> None:
    music, gaze = (store.shared(PIPELINES[name]) for name in ("music", "gaze"))
    listens, workers = _listens(), [_work(CROWD.workers - 1 - i) for i in range(_ACTIVE_WORKERS)]
    with open_transport(store, receipts=True) as transport:
        while not stop.wait(_TICK_S):
            events = [event for worker in workers for event in next(worker)]
            for batch in itertools.chain(music.route(next(listens)), gaze.route(events)):
                transport.send(batch)
        transport.flush()


def _listens() -> Iterator[list[Listen]]:
    """Each tick's listens. Now and then a listener tries an artist of someone who shares one of theirs."""
    rng, names = np.random.default_rng(POPULATION.seed), simulate.artist_names(POPULATION)
    plays = simulate.play_counts(POPULATION).toarray()

    def draw(weights: np.ndarray) -> int:
        return int(rng.choice(len(weights), p=weights / weights.sum()))

    def listen(listener: int) -> Listen:
        artist = draw(plays[listener])
        if rng.random() < _DISCOVERY_SHARE:
            artist = draw(plays[draw(plays[:, artist])])
        return Listen(listener_name(listener), names[artist], f"Track {rng.integers(100)}", int(time.time()))

    while True:
        yield [listen(listener) for listener in rng.integers(POPULATION.listeners, size=rng.poisson(_LISTENS_PER_TICK))]


def _work(worker: int) -> Iterator[list[GazeEvent]]:
    """Each tick's events of one worker, who makes one recording after another."""
    for seed in itertools.count(CROWD.seed + 1):
        recording = next(itertools.islice(recordings(replace(CROWD, seed=seed)), worker, None))
        began, name = time.monotonic(), f"live-{time.strftime('%Y%m%d-%H%M%S')}"
        due: list[GazeEvent] = []
        for event in recording_events(recording, GOLD_EVERY, _SAMPLES_PER_EVENT):
            t_ms = event.t_ms[-1] if isinstance(event, Samples) else getattr(event, "t_ms", 0.0)
            while time.monotonic() - began < t_ms / 1000:
                yield due
                due = []
            due.append(msgspec.structs.replace(event, recording=name))
        yield due
