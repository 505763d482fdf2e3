"""Makes the stored fixture of this version from simulated data: `python -m tests.streams.stewardship.fixture`.

A release that changes a stored format raises its version and adds a directory. It keeps those of earlier releases.
"""

import json
import tempfile
from pathlib import Path

import msgspec

from earsight.gaze import queries, scanpaths
from earsight.gaze.quality.queries import quality
from earsight.music import board, listeners, listens
from earsight.music.recommend.queries import Wish, recommend
from earsight.music.routing import Router
from earsight.music.state import scores
from earsight.pipelines import PIPELINES, jobs, open_transport
from earsight.settings import Settings
from earsight.stewardship.backup import backup
from earsight.store.connection import STATE_FORMAT, open_store
from earsight.training.scheduler import refit
from earsight.transport.batch import seal
from earsight_models.music.measures import Scope
from tests.streams.music import sending
from tests.streams.stewardship import people

STORED = Path(__file__).with_name("stored")
PARTITIONS = 2
OPEN_EVENTS = 6


def open_recording():
    return people.crowd(1, seed=1, worker="unfinished")


def data(store):
    """What needs no model."""
    everyone = listeners.everyone(store)
    return {
        "scores": list(board.current(store, Scope.OWN).rows()),
        "top": sending.chart(store),
        "listens": [list(listens.spelt_out(store, key, listens.plays_of(store, key)))[-1:] for key in everyone],
        "gaze": queries.totals(store),
        "features": [(task.gaze.f1, task.gaze.f2, task.f5, task.correct) for task in queries.tasks(store)],
        "fixations": list(scanpaths.fixations(store, "unfinished")),
    }


def predictions(store):
    return {
        "recommended": [row.artist_id for row in recommend(store, "id:1", Wish(count=5))],
        "estimates": [(row.model, row.estimate) for row in quality(store)],
    }


def batches(store):
    router, music, gaze = Router(store.partitions), *(store.shared(PIPELINES[name]) for name in ("music", "gaze"))
    counts = [(str(n), str(n * artist % 37), artist) for n in range(1, 20) for artist in range(1, 12)]
    bulk = [(one.listener, one.artist, one.track, one.listened_at) for one in people.everyone_else()]
    yield from router.add(sending.count_table(counts))
    yield from router.add(sending.listen_table(bulk))
    yield from router.finish()
    yield from music.route(people.zeldas_listens())
    yield from gaze.route(people.crowd(4, tasks=6) + open_recording()[:OPEN_EVENTS])


def make(directory):
    directory.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as data_dir,
        open_store(Settings(Path(data_dir), partitions=PARTITIONS)) as store,
    ):
        sent = list(batches(store))
        with open_transport(store, receipts=True) as transport:
            for batch in sent:
                transport.send(batch)
            assert not transport.drain().refused
        scores.sweep_all(store)
        for job in jobs():
            refit(store, job)
        backup(store, directory / "namespace.backup")
        expected = msgspec.to_builtins({"data": data(store), "predictions": predictions(store)})
    (directory / "batches.msgpack").write_bytes(
        msgspec.msgpack.encode([(*batch[:2], seal(batch, PARTITIONS)) for batch in sent])
    )
    (directory / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    make(STORED / f"format-{STATE_FORMAT}")
