"""Every way of scoring, against the printed equations on dense vectors."""

from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earsight.errors import BadInput
from earsight.music import batches, board, portrait, variants
from earsight.music.lens import Against, Lens, Weight, instant_s
from earsight.store.connection import open_store
from earsight_models.music.measures import Scope
from tests.models.music.literal_scores import literal_scores
from tests.streams.music.sending import apply, count_table, listen_table, replay, scrobble

LISTENERS, ARTISTS = 12, 6
COUNTRIES = {u: "AT" if u % 2 else "JP" for u in range(1, LISTENERS)}  # listener 0 has none
times = st.integers(0, 100 * 86_400)
listens = st.lists(
    st.tuples(st.integers(0, LISTENERS - 1), st.integers(0, ARTISTS - 1), times), min_size=1, max_size=90
)
lenses = st.builds(
    Lens,
    st.sampled_from(Scope),
    st.sampled_from(Weight),
    st.sampled_from(Against),
    st.none() | st.integers(0, 40 * 86_400),
    st.none() | st.integers(41 * 86_400, 100 * 86_400),
)


def literal(rows, lens):
    plays = np.zeros((LISTENERS, ARTISTS), int)
    for listener, artist, time in set(rows):
        plays[listener, artist] += (lens.since_s or 0) <= time < (lens.until_s or 2**32)
    expected = {}
    for listener in np.flatnonzero(plays.any(axis=1)):
        peers = [
            u for u in range(LISTENERS) if lens.against == "everyone" or COUNTRIES.get(u, 0) == COUNTRIES.get(listener)
        ]
        g = (plays[peers] if lens.weight == "plays" else plays[peers] > 0).sum(axis=0)
        expected[str(listener)] = literal_scores(plays[listener], g, lens.scope) if peers else [np.nan] * 3
    return expected


def assert_equal(found, expected):
    assert found.labels == list(expected)
    np.testing.assert_allclose(found.scores, np.reshape(list(expected.values()), (-1, 3)), rtol=1e-8, atol=1e-12)


@settings(max_examples=50)
@given(listens, lenses)
def test_every_variant_equals_the_literal_computation(new_settings, rows, lens):
    with open_store(new_settings()) as store:
        replay(store, listen_table(rows, "listener_id artist_id listened_at"))
        apply(store, [batches.country_setting(f"id:{u}", code, store.partitions) for u, code in COUNTRIES.items()])
        assert_equal(variants.scores(store, lens), literal(rows, lens))
        by_month = {}
        for row in rows:
            by_month.setdefault(f"{datetime.fromtimestamp(row[2], UTC):%Y-%m}", []).append(row)
        expected = {month: scores for month, own in sorted(by_month.items()) if (scores := literal(own, lens))}
        found = dict(variants.monthly(store, lens))
        assert list(found) == list(expected)
        for month in expected:
            assert_equal(found[month], expected[month])


def test_a_portrait_names_the_artists_that_pull_each_way(store):
    crowd = [(f"l{u}", artist, plays) for u in range(40) for artist, plays in (("Hit", 50 + u), ("Known", 9))]
    replay(store, count_table(crowd, "listener artist plays"))
    scrobble(store, ("ann", "Hit", "x", 1), ("ann", "Rare", "x", 2), ("ann", "Rare", "x", 40 * 86_400))
    found = portrait.portrait(store, "name:ann", Scope.OWN, board.current(store, Scope.OWN))
    assert [[a.artist for a in side] for side in (found.towards_mainstream, found.towards_niche)] == [["Hit"], ["Rare"]]
    assert (found.scores.distance_tertile, found.percentiles["distance"]) == ("low", pytest.approx(50 / 41))
    assert [(month.month, month.plays) for month in found.trend] == [("1970-01", 2), ("1970-02", 1)]
    assert found.caveat is None


def test_the_board_keeps_its_order_as_listeners_come_and_go(store):
    replay(store, count_table([(u, 1, 1) for u in range(0, 200, 2)]))
    board.current(store, Scope.OWN)
    replay(store, count_table([(u, 1, 1) for u in (*range(2, 200, 2), 11)]))
    assert board.current(store, Scope.OWN).labels == [str(u) for u in sorted((*range(2, 200, 2), 11))]


def test_a_population_of_one_is_called_meaningless(store, cli):
    scrobble(store, ("ann", "A", "x", 1))
    for command in (["scores"], ["listener", "ann"]):
        assert "too small" in cli("music", *command).stderr


def test_a_country_can_be_set(store, cli):
    scrobble(store, ("ann", "A", "x", 1), ("bob", "A", "x", 1))
    assert "No listener has a country" in cli("music", "scores", "--against", "country", check=False).stderr
    cli("music", "country", "ann", "at")
    assert [row["fraction"] for row in cli.json("music", "scores", "--against", "country")] == [1, None]


@pytest.mark.parametrize("text", ["2024", "2024-01", "2024-01-01", "2024-01-01T01:00+01:00", "1704067200"])
def test_times_are_read_as_people_write_them(text):
    assert instant_s(text) == 1_704_067_200


def test_an_ambiguous_time_is_refused():
    with pytest.raises(BadInput, match="2024-03-15"):
        instant_s("03/04/2021")
