"""The offset check, with each way that a record can come twice or not at all."""

import msgspec
import pytest

from earsight.agents.step import OffsetGap, Record, apply_batches
from earsight.errors import EarsightError, NewerFormat
from earsight.store.progress import Source
from earsight.transport.batch import Batch, Forwarded, Kind, seal
from tests.streams.test_transports import Appending, applied


@pytest.fixture
def source(store):
    return Source("topic", "music", store.shards("music")[0], lasting=True)


def records(*offsets, partitions=3):
    return [Record(offset, seal(Batch("music", 0, b"%d" % offset), partitions), None) for offset in offsets]


def test_redelivered_records_are_dropped(store, source):
    for offsets in ([0, 1], [0, 1], [1, 2, 3], [0]):
        apply_batches(source, Appending(store), records(*offsets))
    assert applied(store, 0) == [b"0", b"1", b"2", b"3"]


@pytest.mark.parametrize("offsets", [[2], [1, 3]])
def test_a_gap_is_never_jumped(store, source, offsets):
    apply_batches(source, Appending(store), records(0))
    with pytest.raises(OffsetGap):
        apply_batches(source, Appending(store), records(*offsets))
    assert source.next_offset() == 1


def test_a_worker_that_wakes_in_the_middle_of_its_commit_is_fenced_out(store, source):
    class Overtaken(Appending):
        def apply(self, commit, batches):
            super().apply(commit, batches)
            apply_batches(source, Appending(store), records(0, 1))

    apply_batches(source, Overtaken(store), records(0))
    assert (applied(store, 0), source.next_offset()) == ([b"0", b"1"], 2)


def test_public_events_that_a_stale_worker_forwards_again_are_dropped(store, source):
    for offset, public in enumerate(([3, 5], [8], [3, 5, 8, 9], [5])):
        body = msgspec.msgpack.encode(Forwarded("origin", [(n, b"%d" % n) for n in public]))
        apply_batches(
            source, Appending(store), [Record(offset, seal(Batch("music", 0, body, Kind.FORWARDED), 3), None)]
        )
    assert applied(store, 0) == [b"3", b"5", b"8", b"9"]


@pytest.mark.parametrize("fault", [MemoryError, RuntimeError, ImportError])
def test_a_fault_of_the_machine_makes_no_dead_letter(store, source, fault):
    class Failing(Appending):
        def apply(self, commit, batches):
            raise fault

    with pytest.raises(fault):
        apply_batches(source, Failing(store), records(0))
    assert source.next_offset() is None


def test_a_batch_routed_for_another_number_of_partitions_is_never_applied(store, source):
    with pytest.raises(EarsightError, match="--partitions 8"):
        apply_batches(source, Appending(store), records(0, partitions=8))
    assert source.next_offset() is None


def test_a_newer_batch_waits_for_a_newer_earsight(store, source):
    [record] = records(0)
    with pytest.raises(NewerFormat):
        apply_batches(source, Appending(store), [record._replace(value=b"EARS\x02" + record.value[5:])])
    assert source.next_offset() is None
