import msgspec
import pytest

from earsight.errors import BadInput, NotEnoughData, NotFound
from earsight.music.batches import Erasure
from earsight.music.keys import listener_key
from earsight.music.recommend import discoveries, model, queries
from earsight.music.recommend.hit_rate import HitJudge, HitRate, hit_rates
from earsight.music.recommend.model import MODEL, Split
from earsight.music.recommend.queries import Wish, recommend, recommend_all
from earsight.music.recommend.training import RecommenderJob
from earsight.store.connection import partition_of
from earsight.training.scheduler import Scheduler, refit
from earsight_models.music.measures import Measure, Scope
from tests.streams.music.recommend.scenes import apply, play, populate


@pytest.fixture
def tastes(store):
    tastes = populate(store)
    refit(store, RecommenderJob())
    return tastes


def artists_for(store, name, **wish):
    return [row.artist for row in recommend(store, listener_key(name), Wish(**wish))]


def forget(store, name):
    key = listener_key(name)
    apply(store, [Erasure(key).to(partition_of(key, store.partitions))])


def test_everyone_gets_unplayed_artists_of_their_scene_with_reasons(store, tastes):
    rows = list(recommend_all(store, Wish(count=5, reasons=True)))

    assert [row.position for row in rows] == [1, 2, 3, 4, 5] * len(tastes)
    for row in rows:
        assert row.artist.split()[0] == row.listener.split("-")[0]
        assert row.artist not in tastes[row.listener]
        assert row.because and set(row.because) <= set(tastes[row.listener])
    assert rows[:5] == recommend(store, listener_key(rows[0].listener), Wish(count=5, reasons=True))


def test_new_listeners_and_listens_count_without_a_refit(store, tastes):
    play(store, {"newcomer": ["JAZZ 3"]})
    first = artists_for(store, "newcomer", count=3)
    assert all(artist.startswith("jazz") for artist in first)

    play(store, {"newcomer": [first[0], *[f"metal {n}" for n in range(8)] * 9]})
    assert first[0] not in artists_for(store, "newcomer", count=50)
    assert artists_for(store, "newcomer")[0].startswith("metal")


def test_an_artist_goes_with_their_only_listener(store, monkeypatch):
    monkeypatch.setattr(queries, "_SNAPSHOT_AGE_S", 0)
    play(store, {"ann": ["Shared", "Secret"], "bob": ["Shared"]})
    refit(store, RecommenderJob())
    assert artists_for(store, "bob") == ["Secret"]
    forget(store, "ann")
    assert artists_for(store, "bob") == []


def test_clear_answers_when_there_is_nothing_to_go_on(store):
    with pytest.raises(NotEnoughData):
        refit(store, RecommenderJob())
    with pytest.raises(NotFound, match="no listener ann"):
        artists_for(store, "ann")
    play(store, {"ann": ["Solo"]})
    with pytest.raises(NotFound, match="earsight music train"):
        artists_for(store, "ann")
    refit(store, RecommenderJob())
    assert artists_for(store, "ann") == []
    assert model.figures(store).choices[-1].blend is None


@pytest.mark.parametrize("wish", [{"count": 0}, {"count": 1001}, {"niche": 1.5}, {"niche": float("nan")}])
def test_wishes_out_of_range_are_refused(wish):
    with pytest.raises(BadInput):
        Wish(**wish)


def test_the_trainer_refits_on_new_data_and_keeps_the_split(store):
    populate(store)
    split = Split(Measure.DISTANCE, Scope.CATALOG)
    refit(store, RecommenderJob(split))
    scheduler, job = Scheduler(store, [], interval_s=0), RecommenderJob()

    assert scheduler.run_if_due(job) is None
    play(store, {"newcomer": ["jazz 1"]})
    assert scheduler.run_if_due(job).version == 2
    assert msgspec.structs.astuple(model.figures(store))[:2] == (split, 41)


def test_the_hit_rate_counts_new_artists_by_what_was_on_offer_before(store, tastes):
    offered = artists_for(store, "jazz-fan-0")
    play(store, {"jazz-fan-0": [offered[0], offered[0], offered[9], "metal 20", tastes["jazz-fan-0"][0]]})
    play(store, {"newcomer": ["jazz 1"]})
    HitJudge().catch_up(store)
    play(store, {"jazz-fan-0": ["Unheard of"]})
    refit(store, RecommenderJob())

    *by_tertile, overall = hit_rates(store)
    assert overall == HitRate("all", new_artists=4, hits=2, hit_rate=pytest.approx(0.5))
    assert sum(rate.new_artists for rate in by_tertile) == 4


def test_a_lasting_fall_in_the_hit_rate_asks_for_a_refit(store, tastes):
    judge, refits = HitJudge(), store.common.key("refits")
    play(store, {name: artists_for(store, name, count=3) for name in tastes})
    judge.catch_up(store)
    assert not store.common.redis.hexists(refits, MODEL)

    play(store, {name: [f"polka {n}" for n in range(3)] for name in tastes})
    judge.catch_up(store)
    assert store.common.redis.hexists(refits, MODEL)


def test_waiting_discoveries_are_bounded_and_erased(store, tastes, monkeypatch):
    monkeypatch.setattr(discoveries, "MOST_WAITING", 2)
    for artist in ("polka 1", "polka 2"):
        play(store, dict.fromkeys(tastes, (artist,)))
    forget(store, "jazz-fan-0")

    waiting = sorted(len(discoveries.take(shard, 100)) for shard in store.shards("music"))
    assert waiting == [0, 2, 2]
