"""Redis Cluster, on three local nodes."""

import threading
from contextlib import ExitStack
from dataclasses import replace

import pytest

from earsight.music.state import scores
from earsight.pipelines import PIPELINES, open_transport
from earsight.stewardship.backup import backup, restore
from earsight.stewardship.erasure import forget_listener
from earsight.store.connection import open_store
from infra.kafka.broker import free_port
from tests.chaos.outcome import holdings
from tests.services import RedisServer, eventually
from tests.streams.stewardship import people

SLOTS = 16384


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with ExitStack() as stack:
        buses = [free_port() for _ in range(3)]
        options = ("--cluster-enabled", "yes", "--appendfsync", "always", "--cluster-port")
        started = [stack.enter_context(RedisServer(tmp_path_factory.mktemp("node"), *options, str(b))) for b in buses]
        for n, node in enumerate(started):
            cluster(node, "SET-CONFIG-EPOCH", n + 1)
            cluster(node, "ADDSLOTSRANGE", SLOTS * n // 3, SLOTS * (n + 1) // 3 - 1)
        for node, bus in zip(started[1:], buses[1:], strict=True):
            cluster(started[0], "MEET", "127.0.0.1", node.port, bus)
        eventually(lambda: all(b"cluster_state:ok" in cluster(node, "INFO") for node in started))
        yield started


@pytest.fixture
def clustered(nodes, settings):
    with open_store(replace(settings, redis=nodes[0].url, namespace="spread", partitions=8)) as store:
        yield store
        people.wipe(store)


def cluster(node, *arguments):
    return node.client.execute_command("CLUSTER", *arguments)


def move_slot(nodes, shard, midway):
    slot = cluster(nodes[0], "KEYSLOT", shard.prefix)
    source = next(node for node in nodes if cluster(node, "COUNTKEYSINSLOT", slot))
    target = next(node for node in nodes if node is not source)
    cluster(target, "SETSLOT", slot, "IMPORTING", cluster(source, "MYID"))
    cluster(source, "SETSLOT", slot, "MIGRATING", cluster(target, "MYID"))
    while keys := cluster(source, "GETKEYSINSLOT", slot, 2):
        source.client.migrate("127.0.0.1", target.port, keys, 0, 30_000)
        midway()
    for node in (target, *nodes):
        cluster(node, "SETSLOT", slot, "NODE", cluster(target, "MYID"))


def test_nothing_is_lost_while_a_slot_moves_and_a_node_restarts(nodes, clustered, store):
    listens, gaze = people.everyone_else(), people.crowd(4)
    music, lots = clustered.shared(PIPELINES["music"]), iter(range(1, 40))
    people.send(clustered, listens[::40], gaze)
    with open_transport(clustered, receipts=True) as transport:

        def send_more():
            for batch in music.route(listens[next(lots) :: 40]):
                transport.send(batch)

        move_slot(nodes, clustered.shard_of("music", "name:listener-0"), send_more)
        nodes[1].kill()
        send_more()
        nodes[1].start()
        for lot in lots:
            for batch in music.route(listens[lot::40]):
                transport.send(batch)
        receipt = clustered.patiently(transport.drain, threading.Event())
    assert (receipt.accepted, receipt.duplicates) == (len(listens) - 12, 0)
    eventually(lambda: all(b"cluster_state:ok" in cluster(node, "INFO") for node in nodes))
    assert all(node.client.dbsize() for node in nodes)
    people.send(store, listens, gaze)
    for each in (clustered, store):
        scores.sweep_all(each)
    assert holdings(clustered) == holdings(store)


def test_a_namespace_moves_from_local_mode_to_the_cluster_and_works_there(cli, nodes, clustered, tmp_path):
    with open_store(replace(cli.settings, redis=None, data_dir=tmp_path, partitions=8)) as local:
        people.send(local, people.everyone_else() + people.zeldas_listens(), people.crowd())
        backup(local, tmp_path / "saved")
        restore(clustered, tmp_path / "saved")
        assert people.contents(clustered) == people.contents(local)
    command = cli.using(redis=nodes[2].url, namespace="spread")
    command("music", "train")
    assert len(command.json("music", "recommend", "listener-0", "-n", 3)) == 3
    forget_listener(clustered, people.ZELDA)
    assert people.keys_naming(clustered, people.ZELDA) == []
    assert not any(people.files_naming(node.directory, people.ZELDA) for node in nodes)
    backup(clustered, tmp_path / "saved")
