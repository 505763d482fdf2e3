"""What earlier releases stored must still open. `fixture.py` says how the files were made."""

import json
from dataclasses import replace

import msgspec
import pytest

from earsight.agents.step import Record, apply_batches
from earsight.gaze import queries
from earsight.music.state import scores
from earsight.pipelines import PIPELINES
from earsight.stewardship.backup import restore
from earsight.store.connection import STATE_FORMAT, open_store
from earsight.store.progress import Source
from tests.streams.stewardship import fixture, people

pytestmark = pytest.mark.parametrize("stored", [fixture.STORED / f"format-{n}" for n in range(1, STATE_FORMAT + 1)])


@pytest.fixture
def store(settings):
    with open_store(replace(settings, partitions=fixture.PARTITIONS)) as opened:
        yield opened


def assert_as_stored(found, stored, part):
    def rounded(text):
        return json.loads(text, parse_float=lambda number: pytest.approx(float(number), rel=1e-4))

    assert json.loads(msgspec.json.encode(found)) == rounded((stored / "expected.json").read_text())[part]


def test_stored_state_and_models_give_the_same_answers_and_carry_on(store, stored):
    restore(store, stored / "namespace.backup")
    assert_as_stored(fixture.data(store), stored, "data")
    assert_as_stored(fixture.predictions(store), stored, "predictions")
    receipt = people.send(store, people.zeldas_listens(), fixture.open_recording())
    assert receipt.accepted == len(fixture.open_recording()) - fixture.OPEN_EVENTS
    assert [task.final for task in queries.tasks(store, "unfinished")] == [True] * 3


def test_stored_batches_give_the_same_state(store, stored):
    for name, partition, record in msgspec.msgpack.decode((stored / "batches.msgpack").read_bytes()):
        source = Source("stored", name, store.shards(name)[partition], lasting=True)
        assert not apply_batches(
            source, store.shared(PIPELINES[name]), [Record(source.next_offset() or 0, record, None)]
        )
    scores.sweep_all(store)
    assert_as_stored(fixture.data(store), stored, "data")
