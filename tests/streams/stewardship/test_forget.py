from contextlib import closing
from dataclasses import replace

import msgspec
import pytest

from earsight import roles
from earsight.errors import NotFound
from earsight.follow.cursors import StoredCursor
from earsight.gateway import playing, tokens
from earsight.gateway.tokens import Role
from earsight.gaze import queries
from earsight.music import listeners
from earsight.music.keys import listener_key
from earsight.music.recommend.training import RecommenderJob
from earsight.music.state import scores
from earsight.stewardship import erasure
from earsight.stewardship.erasure import forget_listener, forget_worker
from earsight.stewardship.traces import finish_erasures
from earsight.store import dead_letters
from earsight.store.commit import commit
from earsight.store.connection import open_store
from earsight.training import registry
from earsight.training.lease import Lease
from earsight.training.scheduler import refit
from earsight.transport.brokers import Brokers
from tests.chaos.outcome import holdings
from tests.services import eventually
from tests.streams.music import sending
from tests.streams.stewardship import people
from tests.streams.stewardship.people import RARE, ZELDA, files_naming, keys_naming


def publish(store, name):
    with (lease := Lease(store, name)).taken(wait=True):
        registry.publish(store, lease, "", {"learnt from": ZELDA}, {})


def dead_letter(store, excerpt):
    commit(store.shards("gaze")[0], lambda pending: pending.refuse(0, "malformed", excerpt=excerpt))


def excerpts(store):
    return [letter.excerpt for letter in dead_letters.latest(store.shards("music") + store.shards("gaze"))]


def test_a_listener_leaves_every_key_and_every_byte_on_disk(cli, store, tmp_path):
    local = cli.using(redis=None, data_dir=tmp_path)
    with open_store(local.settings) as own:
        people.send(own, people.everyone_else() + people.zeldas_listens(), people.crowd())
        tokens.create(own, Role.LISTENER, ZELDA)
        playing.put(own, listener_key(ZELDA), people.zeldas_listens()[0])
        StoredCursor(own, ZELDA, "account").create()
        dead_letter(own, f'{{"listener": "{ZELDA}"')
        dead_letter(own, "somebody else")
        refit(own, RecommenderJob())
        assert files_naming(tmp_path, ZELDA)

        assert "Nothing was changed" in local("forget", "--listener", ZELDA, check=False).stderr
        assert listeners.find(own, ZELDA)
        local("forget", "--listener", ZELDA, "--yes")

        assert keys_naming(own, ZELDA, RARE) == files_naming(tmp_path, ZELDA, RARE) == []
        assert excerpts(own) == ["somebody else"]
        model = registry.latest(own, "recommender")
        assert (model.version, model.figures["listeners"]) == (2, 12)
        people.send(store, people.everyone_else(), people.crowd())
        scores.sweep_all(store)
        assert holdings(own) == holdings(store)  # as if she had never come


def test_a_worker_leaves_every_key_and_every_byte_on_disk(settings, tmp_path):
    with open_store(replace(settings, redis=None, data_dir=tmp_path)) as store:
        unfinished = people.crowd(1, worker=ZELDA, recording="open")[:6]
        people.send(store, gaze=people.crowd() + people.crowd(1, worker=ZELDA) + unfinished)
        assert people.send(store, gaze=people.crowd(1, seed=1, worker=ZELDA)).refused
        tokens.create(store, Role.WORKER, ZELDA)
        publish(store, "gaze")
        assert forget_worker(store, ZELDA).name == "gaze"
        assert keys_naming(store, ZELDA) == files_naming(tmp_path, ZELDA) == []
        assert registry.versions(store) == []
        assert (queries.totals(store).workers, queries.totals(store).tasks) == (2, 6)


def test_an_erasure_holds_after_a_refill_of_an_empty_redis(settings, kafka):
    with open_store(replace(settings, kafka=kafka)) as store, closing(Brokers(store)) as brokers:
        refused_later = people.crowd(1, seed=1, worker=ZELDA)
        with roles.worker(store):
            people.send(store, people.everyone_else(), people.crowd() + people.crowd(1, worker=ZELDA) + refused_later)
            waiting = [*map(msgspec.json.encode, people.zeldas_listens()), f'{{"listener": "{ZELDA}"}}'.encode()]
            people.produce(store, brokers.topics.public("music"), waiting)
            forget_listener(store, ZELDA)
            forget_worker(store, ZELDA)
        assert keys_naming(store, ZELDA, RARE) == []
        before = holdings(store)

        people.wipe(store)
        publish(store, "recommender")  # as by a trainer, while the refill has her events but not yet her erasure
        with roles.worker(store):
            eventually(lambda: not any(brokers.lag().values()))
            eventually(lambda: holdings(store) == before)
            eventually(lambda: not keys_naming(store, ZELDA, RARE))
        assert registry.versions(store) == []


def test_an_erasure_that_would_bypass_kafka_is_refused(cli, store, kafka):
    people.send(store, people.zeldas_listens())
    with open_store(replace(store.settings, kafka=kafka)) as fed:
        Brokers(fed).close()
    assert "Give --kafka" in cli("forget", "--listener", ZELDA, "--yes", check=False).stderr
    assert listeners.count(store) == 1
    cli("forget", "--listener", ZELDA, "--yes", "--left-kafka")
    assert listeners.count(store) == 0


def test_what_a_killed_command_left_undone_is_finished(store, monkeypatch):
    people.send(store, people.zeldas_listens())
    dead_letter(store, ZELDA)
    monkeypatch.setattr(erasure, "finish_erasures", lambda *_, **__: None)
    forget_listener(store, ZELDA)
    assert excerpts(store) == [ZELDA]
    finish_erasures(store, store.shards("music"), wait=False)
    assert keys_naming(store, ZELDA) == []


def test_a_data_sets_listener_is_not_the_live_one_of_the_same_spelling(store):
    sending.replay(store, sending.count_table([("2", "7", 5), ("3", "7", 1)]))
    people.send(store, people.listens_of("2"))
    tokens.create(store, Role.LISTENER, "2")
    dead_letter(store, "listened_at 1723")
    forget_listener(store, "id:2")
    assert listeners.everyone(store) == ["id:3", "name:2"]
    assert len(tokens.listing(store)) == len(excerpts(store)) == 1


def test_a_mistyped_name_costs_no_model_and_a_name_with_only_a_token_is_erased(store):
    publish(store, "gaze")
    with pytest.raises(NotFound):
        forget_worker(store, "nobody")
    tokens.create(store, Role.WORKER, "newcomer")
    assert forget_worker(store, "newcomer") is None
    assert tokens.listing(store) == []
    assert registry.latest(store, "gaze")
