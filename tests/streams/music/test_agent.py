from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earsight.errors import BadInput, NotFound
from earsight.music import batches, board, listeners, listens, routing
from earsight.music.agent import MusicPipeline
from earsight.music.events import Listen
from earsight.music.matrix import load_plays
from earsight.music.state import history, population, totals
from earsight.music.tables import NameTable, Precision
from earsight.store.commit import counters
from earsight.store.connection import open_store
from earsight_models.music.mainstreamness import mainstreamness
from earsight_models.music.measures import Scope
from tests.streams.music.sending import apply, chart, count_table, listen_table, plays, replay, rows, scrobble

IDS = "listener_id artist_id track_id listened_at"
DAY_S = 86_400
ids = st.tuples(st.integers(0, 4), st.integers(0, 5), st.integers(0, 1), st.integers(0, 12).map(lambda d: d * DAY_S))


def history_of(store, key):
    return list(listens.spelt_out(store, key, listens.plays_of(store, key)))


@settings(max_examples=25)
@given(st.lists(st.lists(ids, min_size=1, max_size=60), min_size=1, max_size=5))
def test_any_order_and_chunking_count_each_distinct_listen_once(new_settings, lots):
    with open_store(new_settings()) as store, pytest.MonkeyPatch.context() as patch:
        patch.setattr(history, "_CHUNK_ROWS", 4)
        patch.setattr(routing, "_BATCH_BYTES", 300)
        patch.setattr(routing, "_WINDOW_BYTES", 1000)  # longer lots go through the shuffle
        patch.setattr(totals, "_MOST_ENTRIES", 2)
        patch.setattr(totals, "_ENTRIES_KEPT_FOR_READERS", 1)
        for lot in lots:
            replay(store, listen_table(lot, IDS))
            population.following(store).current()  # follows the log step by step
        distinct = {row for lot in lots for row in lot}
        expected = {f"id:{u}": Counter(row[1] for row in distinct if row[0] == u) for u, *_ in distinct}
        assert plays(store) == expected
        by_artist = {str(a): sum(own[a] for own in expected.values()) for _, a, *_ in distinct}
        fans = {str(a): sum(a in own for own in expected.values()) for _, a, *_ in distinct}
        assert {(row[0], row[2], row[3]) for row in chart(store)} == {(a, by_artist[a], fans[a]) for a in fans}
        assert counters(store, "music")["duplicates"] == sum(map(len, lots)) - len(distinct)
        for key in expected:
            kept = [(listen.listened_at, int(listen.artist), int(listen.track)) for listen in history_of(store, key)]
            assert kept == sorted((time, a, track) for u, a, track, time in distinct if f"id:{u}" == key)


def test_a_listen_is_the_same_by_any_route_and_spelling(store):
    scrobble(store, ("ann", "Björk", "Jóga", 1000))
    replay(store, listen_table([("ann", "\ufeff BJO\u0308RK\u200b", "JÓGA", 1000), ("ann", "björk", "Hunter", 1000)]))
    assert chart(store) == [("Björk", "Björk", 2, 1)]


@pytest.mark.parametrize("rough_first", [False, True])
def test_a_rough_time_matches_an_exact_one_in_either_order(store, rough_first):
    steps = [
        lambda: scrobble(store, ("ann", "A", "x", 1035), ("ann", "A", "x", 1080)),
        lambda: replay(
            store, listen_table([("ann", "A", "x", 1020), ("ann", "A", "x", 6000)], precision=Precision.MINUTE)
        ),
    ]
    for step in (steps[::-1] if rough_first else steps) * 2:
        step()
    assert [listen.listened_at for listen in history_of(store, "name:ann")] == [1035, 1080, 6000]
    assert chart(store)[0][2] == 3


def test_releases_and_details_are_kept(store):
    sent = [Listen("ann", f"Artist {n}", "=x", n, "Album", {"n": n, "pad": "x" * 9000}) for n in range(300)]
    for low in range(0, 300, 50):  # several pages of text
        scrobble(
            store, *((s.listener, s.artist, s.track, s.listened_at, s.release, s.details) for s in sent[low : low + 50])
        )
    assert history_of(store, "name:ann") == sent


def test_a_count_table_replaces_its_own_counts_only(store, monkeypatch):
    monkeypatch.setattr(routing, "_BATCH_BYTES", 40)
    replay(store, listen_table([(1, 10, 0, 5)], IDS), count_table([(1, 10, 100)], source="other"))
    replay(store, count_table([(u, 10, 2) for u in range(1, 20)] + [(1, 11, 3)]), count_table([(1, 10, 5)]))
    assert plays(store)["id:1"] == {10: 108, 11: 3}
    before = counters(store, "music")
    replay(store, count_table([(7, 12, 1), (1, 10, 4), (1, 10, 3)]))
    assert plays(store) == {"id:1": {10: 108}, "id:7": {12: 1}}
    assert [(counters(store, "music") - before)[name] for name in ("accepted", "duplicates")] == [1, 2]
    assert board.current(store, Scope.OWN).labels == ["1", "7"]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_a_name_finds_the_data_sets_lowest_id_whichever_came_first(store, order):
    steps = [
        lambda: replay(store, NameTable(rows("artist_id artist", [(900, "muse"), (8, "Muse")]))),
        lambda: replay(store, count_table([(1, 8, 5), (1, 900, 1)])),
        lambda: scrobble(store, ("ann", "MUSE", "x", 1), ("ann", "Unlisted", "x", 2)),
    ]
    for step in order:
        steps[step]()
        population.following(store).current()
    assert chart(store) == [("8", "Muse", 6, 2), ("Unlisted", "Unlisted", 1, 1), ("900", "muse", 1, 1)]


def test_ids_stay_as_written(store):
    replay(store, count_table([("007", "07", 2), ("7", "7", 1)]))
    assert [row[0] for row in chart(store)] == ["07", "7"]
    assert sorted(board.current(store, Scope.OWN).labels) == ["007", "7"]


def test_a_live_listener_never_merges_with_a_data_sets(store):
    replay(store, count_table([(2, 1, 5)]))
    scrobble(store, ("2", "A", "x", 1))
    assert board.current(store, Scope.OWN).labels == ["2", "name:2"]
    assert listeners.find(store, "id:2") == "id:2"
    with pytest.raises(BadInput, match="name:2 or id:2"):
        listeners.find(store, "2")
    with pytest.raises(NotFound):
        listeners.find(store, "3")


def test_a_live_listener_is_scored_in_the_same_commit(store):
    replay(store, count_table([("b", "X", 50), ("b", "Y", 5)], "listener artist plays"))
    scrobble(store, ("ann", "X", "1", 1), ("ann", "X", "2", 2), ("ann", "Y", "1", 3))
    (row,) = board.recent(store, Scope.OWN).rows()
    assert (row.listener, row.plays, row.rank) == ("ann", 3, 1.0)


def test_erasure_leaves_what_there_would_be_without_the_listener(store):
    scrobble(store, ("bob", "Shared", "x", 1), ("ann", "Shared", "x", 1), ("ann", "Secret", "x", 2))
    replay(store, count_table([("ann", "Hidden", 5)], "listener artist plays"))
    apply(store, [batches.country_setting("name:ann", "at", 3), batches.erasure("name:ann", 3)])
    assert chart(store) == [("Shared", "Shared", 1, 1)]
    client = store.common.redis
    everything = repr(
        [
            (key, client.hgetall(key) if client.type(key) == b"hash" else client.get(key))
            for key in client.scan_iter(f"earsight:{{{store.settings.namespace}:*")
        ]
    )
    assert "name:bob" in everything
    assert not any(word in everything for word in ("name:ann", "Secret", "Hidden"))


def test_a_dense_file_is_sent_while_it_is_read(monkeypatch):
    monkeypatch.setattr(routing, "_WINDOW_BYTES", 2**20)
    router, n = routing.Router(2), 300_000
    table = listen_table(zip(np.arange(n) // 1000, np.ones(n, int), np.ones(n, int), np.arange(n), strict=True), IDS)
    assert sum(len(batch.body) for batch in router.add(table)) > 16 * n
    assert not list(router.finish())


def test_once_the_stream_is_quiet_upkeep_brings_everyones_stored_scores_up_to_date(store):
    for listener in range(6):
        scrobble(store, *((f"l{listener}", f"A{n % (listener + 2)}", "x", n) for n in range(9)))
    expected = mainstreamness(load_plays(store).matrix)
    assert not np.allclose(board.recent(store, Scope.OWN).scores, expected, equal_nan=True)
    for _ in range(1 + store.partitions):
        store.shared(MusicPipeline).upkeep(store.shards("music"))
    np.testing.assert_allclose(board.recent(store, Scope.OWN).scores, expected, rtol=1e-12)
