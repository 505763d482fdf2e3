"""One contract for both transports, on a pipeline that only appends what it is sent."""

import threading
from contextlib import closing

import pytest

from earsight.errors import BadInput
from earsight.store import dead_letters
from earsight.store.commit import ACCEPTED, counters
from earsight.store.connection import open_store
from earsight.transport.batch import MAX_BATCH_BYTES, Batch
from earsight.transport.kafka import KafkaTransport
from earsight.transport.local import LocalTransport


class Appending:
    def __init__(self, store):
        pass

    def decode(self, body):
        if body == b"unreadable":
            raise BadInput("unreadable")
        return bytes(body)

    def apply(self, commit, batches):
        log = commit.shard.redis.get(commit.key("log")) or b""  # read, modify, write: a lost update would show
        for batch in batches:
            if batch == b"poison":
                raise ZeroDivisionError
            log += batch[:8] + b" "
        commit.writes.set(commit.key("log"), log)
        commit.count(ACCEPTED, len(batches))

    def upkeep(self, shard):
        pass


@pytest.fixture
def store(either_settings):
    with open_store(either_settings) as opened:
        yield opened


def connect(store):
    kind = KafkaTransport if store.settings.kafka else LocalTransport
    return closing(kind(store, {"music": Appending, "gaze": Appending}, receipts=True))


def applied(store, partition):
    shard = store.shards("music")[partition]
    return shard.redis.get(shard.key("log")).split()


def test_batches_are_applied_once_and_in_order(store):
    with connect(store) as transport:
        for n in range(900):
            transport.send(Batch("music", n % 3, b"%d" % n))
        transport.send(Batch("music", 0, b"largest!".ljust(MAX_BATCH_BYTES)))
        assert transport.drain().accepted == 901
    assert applied(store, 1) == [b"%d" % n for n in range(1, 900, 3)]
    assert applied(store, 0)[-1] == b"largest!"


def test_bad_batches_become_dead_letters_and_the_partition_goes_on(store):
    with connect(store) as transport:
        for body in (b"a", b"unreadable", b"b", b"poison", b"c"):
            transport.send(Batch("music", 0, body))
        receipt = transport.drain()
    assert applied(store, 0) == [b"a", b"b", b"c"]
    assert receipt.refused == {"unreadable": 1, "could not be applied: ZeroDivisionError()": 1}
    assert {letter.reason for letter in dead_letters.latest(store.shards("music"))} == set(receipt.refused)


def test_senders_side_by_side_lose_nothing_and_get_their_own_receipts(store):
    receipts = {}

    def send(count):
        with open_store(store.settings) as own, connect(own) as transport:
            for n in range(count):
                transport.send(Batch("music", 0, b"%d" % n)).result()
            receipts[count] = transport.drain().accepted

    senders = [threading.Thread(target=send, args=(count,)) for count in (60, 70)]
    for sender in senders:
        sender.start()
    for sender in senders:
        sender.join()
    assert receipts == {60: 60, 70: 70}
    assert len(applied(store, 0)) == counters(store, "music")[ACCEPTED] == 130


def test_an_oversized_batch_is_refused_before_it_is_sent(settings):
    with open_store(settings) as store, connect(store) as transport, pytest.raises(BadInput, match="at most"):
        transport.send(Batch("music", 0, bytes(MAX_BATCH_BYTES + 1)))
