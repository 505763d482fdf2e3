"""A small population in which everyone keeps to jazz or to metal."""

from functools import partial
from itertools import count

import numpy as np

from earsight.music.agent import MusicPipeline
from earsight.music.events import Listen
from earsight.store.commit import commit

_seconds = count(1_600_000_000, 600)


def apply(store, batches):
    pipeline = MusicPipeline(store)
    for batch in batches:
        decoded = [pipeline.decode(memoryview(batch.body))]
        commit(store.shards("music")[batch.partition], partial(pipeline.apply, batches=decoded))


def play(store, artists_by_listener):
    listens = [
        Listen(listener, artist, "A track", next(_seconds))
        for listener, artists in artists_by_listener.items()
        for artist in artists
    ]
    apply(store, MusicPipeline(store).route(listens))


def populate(store):
    rng = np.random.default_rng(0)
    tastes = {
        f"{scene}-fan-{fan}": [f"{scene} {int(25 * draw**1.5)}" for draw in rng.random(16)]
        for scene in ("jazz", "metal")
        for fan in range(20)
    }
    play(store, tastes)
    return tastes
