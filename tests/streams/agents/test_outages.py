"""While Redis is away, senders are held back or told so. Nothing piles up, and nothing hangs."""

from dataclasses import replace

import pytest

from earsight.errors import EarsightError, Unavailable
from earsight.store.connection import open_store
from earsight.transport import base
from earsight.transport.batch import Batch
from tests.services import RedisServer
from tests.streams.test_transports import applied, connect


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path, "--appendfsync", "always") as started:
        yield started


@pytest.fixture
def store(server, settings):
    with open_store(replace(settings, redis=server.url)) as opened:
        yield opened


def test_an_outage_fills_a_bounded_buffer_which_is_applied_afterwards(server, store):
    with connect(store) as transport:
        server.kill()
        sent = 0
        with pytest.raises(Unavailable, match="Too many"):
            while sent <= base.IN_FLIGHT_BYTES // 2**20:
                transport.send(Batch("music", 0, (b"%d" % sent).ljust(2**20)), wait=False)
                sent += 1
        server.start()
        assert transport.drain().accepted == sent
    assert applied(store, 0) == [b"%d" % n for n in range(sent)]


def test_a_long_outage_ends_a_run_with_a_message(server, store, monkeypatch):
    monkeypatch.setattr(base, "PATIENCE_S", 1)
    with connect(store) as transport, pytest.raises(Unavailable, match="Nothing could be stored"):
        server.kill()
        transport.send(Batch("music", 0, b"x"))
        transport.drain()


def test_without_kafka_a_redis_that_goes_back_stops_the_agents(store):
    with connect(store) as transport, pytest.raises(EarsightError, match="lost writes that it acknowledged"):
        for body in (b"a", b"b"):
            transport.send(Batch("music", 0, body)).result()
        shard = store.shards("music")[0]
        shard.redis.decr(next(key for key in shard.scan() if b"offset:" in key))
        transport.send(Batch("music", 0, b"c"))
        transport.drain()
