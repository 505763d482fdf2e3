"""The demo's history: a seeded population's listens and a seeded crowd's recordings."""

import time
from collections.abc import Iterator

import pyarrow as pa

from earsight.gaze.formats.native import GazeEvents
from earsight.gaze.quality import simulated
from earsight.music.tables import ListenTable
from earsight.replay.reading import Item
from earsight.store.connection import Store
from earsight_models.gaze.simulate import Crowd
from earsight_models.music import simulate

POPULATION = simulate.Population()
CROWD = Crowd()
GOLD_EVERY = 5
_LABELLED_WORKERS = 18  # the others have only gold tasks, so their quality has to be estimated


def listener_name(listener: int) -> str:
    return f"listener-{listener:03}"


def items(store: Store) -> Iterator[Item]:
    """The same on every run in a namespace, so that a second run changes nothing."""
    end_s = int(store.claim("demo-end", str(int(time.time()))))
    listeners = pa.array(map(listener_name, range(POPULATION.listeners)))
    artists = pa.array(simulate.artist_names(POPULATION))
    for listens in simulate.listens(POPULATION, end_s=end_s, days=365):
        columns = {
            "listener": listeners.take(listens.listener),
            "artist": artists.take(listens.artist),
            "track": [f"Track {track}" for track in listens.track.tolist()],
            "listened_at": listens.listened_at,
        }
        yield ListenTable(pa.table(columns))
    yield GazeEvents(list(simulated.events(CROWD, _LABELLED_WORKERS, GOLD_EVERY)))
