import random
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from earsight import roles
from earsight.errors import BadInput, EarsightError, NewerFormat
from earsight.gateway import tokens
from earsight.stewardship import archive
from earsight.stewardship.backup import backup, restore
from earsight.store.commit import commit
from earsight.store.connection import RESTORING, open_store
from earsight.transport.brokers import Brokers
from tests.services import eventually
from tests.streams.music.sending import plays
from tests.streams.stewardship import people


@pytest.fixture(scope="module")
def saved(new_settings, tmp_path_factory):
    """A backup, and what it should hold."""
    path = tmp_path_factory.mktemp("backup") / "saved"
    with open_store(new_settings()) as store:
        people.send(store, people.everyone_else(), people.crowd())
        tokens.create(store, tokens.Role.ADMIN)
        backup(store, path)
        return path, people.contents(store)


def test_a_namespace_moves_to_local_mode_and_on_to_another_namespace(cli, saved, tmp_path):
    local = cli.using(redis=None, data_dir=tmp_path / "data", partitions=8)
    local("restore", saved[0])
    local("backup", tmp_path / "again")
    assert (tmp_path / "again").stat().st_mode & 0o777 == 0o600
    cli("restore", tmp_path / "again")
    with open_store(cli.settings) as store:
        assert people.contents(store) == saved[1]
        assert people.send(store, people.everyone_else(), people.crowd()).accepted == 0


def test_each_partition_is_copied_as_of_one_moment(store, new_settings, tmp_path):
    shard, stop, names = store.shards("music")[0], threading.Event(), [f"key-{n}" for n in range(300)]

    def write():
        while not stop.is_set():
            commit(shard, lambda pending: [pending.writes.incr(pending.key(name)) for name in names])

    (writer := threading.Thread(target=write)).start()
    try:
        eventually(lambda: shard.redis.exists(shard.key(names[0])))
        backup(store, tmp_path / "saved")
        reached = shard.redis.get(shard.key(names[0]))
        eventually(lambda: shard.redis.get(shard.key(names[0])) != reached)
    finally:
        stop.set()
        writer.join()
    with open_store(new_settings()) as copy:
        restore(copy, tmp_path / "saved")
        held = people.contents(copy)
    assert {held["music:0", name.encode()] for name in names} == {held["music:0", b"meta"][b"version"]}


def test_a_damaged_file_restores_nothing(store, saved, tmp_path):
    whole, chance = saved[0].read_bytes(), random.Random(0)
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in chance.sample(range(20, len(whole)), 30)]
    cut = [whole[:-lost] for lost in (*range(1, 20), len(whole) // 2, len(whole))]
    for damaged in [*flipped, *cut, whole + b"\0", whole + whole]:
        (tmp_path / "damaged").write_bytes(damaged)
        with pytest.raises(BadInput, match=r"damaged|not an Earsight backup"):
            restore(store, tmp_path / "damaged")
    assert not store.holds_data()


def test_a_newer_backup_is_refused(store, saved, tmp_path):
    (tmp_path / "newer").write_bytes(saved[0].read_bytes().replace(b"backup 1\n", b"backup 2\n", 1))
    with archive.writing(tmp_path / "newer state", archive.Header("x", 0, 99, 3)):
        pass
    for name in ("newer", "newer state"):
        with pytest.raises(NewerFormat):
            restore(store, tmp_path / name)


def test_neither_data_nor_another_file_is_overwritten(store, saved, tmp_path):
    people.send(store, people.zeldas_listens())
    before = people.contents(store)
    with pytest.raises(EarsightError, match="holds data"):
        restore(store, saved[0])
    assert people.contents(store) == before
    (tmp_path / "thesis").write_text("years of work")
    with pytest.raises(BadInput, match="left alone"):
        backup(store, tmp_path / "thesis")


def test_a_restore_that_fails_midway_leaves_nothing(store, saved, monkeypatch):
    def failing(path, pieces=archive.pieces):
        yield from list(pieces(path))[:-3]
        raise KeyboardInterrupt

    monkeypatch.setattr(archive, "pieces", failing)
    with pytest.raises(KeyboardInterrupt):
        restore(store, saved[0])
    assert people.contents(store) == {}


def test_a_restore_that_was_killed_keeps_commands_out_until_it_is_run_again(cli, store, saved):
    people.send(store, people.zeldas_listens())
    store.claim(RESTORING, "1")
    assert "run `earsight restore` again" in cli("status", check=False).stderr
    cli("restore", saved[0])
    assert people.contents(store) == saved[1]


def test_after_a_restore_kafka_supplies_what_came_since(settings, kafka, tmp_path):
    with open_store(replace(settings, kafka=kafka)) as store, closing(Brokers(store)) as brokers:
        with roles.worker(store):
            people.send(store, people.everyone_else())
            backup(store, tmp_path / "saved")
            people.send(store, people.zeldas_listens())
        before = plays(store)
        people.wipe(store)
        restore(store, tmp_path / "saved")
        assert plays(store) != before
        with roles.worker(store):
            eventually(lambda: not any(brokers.lag().values()))
        assert plays(store) == before
