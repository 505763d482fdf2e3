import json
import time
from contextlib import closing, suppress

import pytest

from earsight.errors import BadInput, NewerFormat, Unavailable
from earsight.follow import cursors
from earsight.follow.follower import Follower
from earsight.follow.services import LastFm, ListenBrainz
from earsight.music.keys import listener_key
from earsight.music.listens import plays_of, spelt_out
from earsight.pipelines import open_transport
from tests.streams.follow.mock import KEY, Accounts

DAY = 86_400
START = int(time.time()) - 100 * DAY
ONE_LISTEN = {"payload": {"listens": [{"listened_at": START}]}}
both = pytest.mark.parametrize("kind", [LastFm, ListenBrainz])


class Killed(BaseException):
    pass


class Scene:
    """A follower in simulated time, with real agents and the mock services."""

    def __init__(self, accounts, transport):
        self.accounts, self.transport, self.now_s = accounts, transport, START
        self.asked_at = []

    def run(self, kind, *users, every_s=None, for_s=None, pages=None, at=(), **options):
        """`at` holds (seconds from now, what happens then)."""
        began_s, pending, self.asked_at = self.now_s, list(at), []

        def sleep(seconds):
            self.now_s += seconds
            while pending and began_s + pending[0][0] <= self.now_s:
                pending.pop(0)[1]()
            if len(self.asked_at) == pages or (for_s and self.now_s > began_s + for_s):
                raise Killed
            self.asked_at.append(self.now_s - began_s)
            assert len(self.asked_at) < 500

        with closing(kind(self.accounts.url, KEY)) as service, suppress(Killed):
            follower = Follower(service, self.transport, every_s, lambda: self.now_s, sleep)
            return follower.run({user: user for user in users or ["ada"]}, **options)

    def stored(self, user="ada"):
        store, key = self.transport.store, listener_key(user)
        return sorted((one.listened_at, one.artist, one.track) for one in spelt_out(store, key, plays_of(store, key)))


@pytest.fixture
def accounts():
    with Accounts() as server:
        server.most_per_page = 10
        server.plays["ada"] = history(45)
        yield server


@pytest.fixture
def scene(accounts, store):
    with open_transport(store) as transport:
        yield Scene(accounts, transport)


def history(count, step_s=DAY // 2):
    return sorted((START - step_s * (n + 1), f"Artist {n % 7}", f"Track {n}") for n in range(count))


@both
@pytest.mark.parametrize("count", [0, 1, 10, 19, 45])
def test_backfills_every_listen_and_not_the_playing_track(scene, accounts, kind, count):
    accounts.plays["ada"] = history(count)
    assert scene.run(kind) == {}
    assert scene.stored() == history(count)


@pytest.mark.parametrize(
    ("kind", "tied", "inclusive"), [(LastFm, 35, False), (LastFm, 35, True), (ListenBrainz, 10, False)]
)
def test_a_page_may_end_inside_a_second(scene, accounts, kind, tied, inclusive):
    accounts.to_is_inclusive = inclusive
    accounts.plays["ada"] += [(START - 3 * DAY + 1, "Bulk", f"Song {n}") for n in range(tied)]
    scene.run(kind)
    assert scene.stored() == sorted(accounts.plays["ada"])


@both
def test_listens_added_and_deleted_during_a_backfill_shift_nothing(scene, accounts, kind):
    plays = accounts.plays["ada"]
    accounts.faults = [
        lambda: None,
        lambda: plays.__delitem__(slice(-4, None)),
        lambda: plays.append((START, "New", "n")),
    ]
    scene.run(kind)
    assert scene.stored() == history(45)


@both
def test_a_restart_resumes_the_backfill_and_then_catches_up(scene, accounts, kind):
    plays = accounts.plays["ada"] = history(90, step_s=5 * DAY)
    scene.run(kind, pages=8)
    assert 60 < len(scene.stored()) < 90
    plays.append((scene.now_s, "Meanwhile", "m"))
    scene.run(kind)
    assert scene.stored() == plays
    assert len(scene.asked_at) <= 5


def test_the_cursor_waits_until_listens_are_durable(scene, monkeypatch):
    def refuse(batch):
        raise Unavailable("Kafka is down.")

    with monkeypatch.context() as patch:
        patch.setattr(scene.transport, "send", refuse)
        assert scene.run(LastFm) == {"ada": "Kafka is down."}
    scene.now_s += 30 * DAY
    scene.run(LastFm)
    assert scene.stored() == history(45)


@both
def test_polling_finds_new_listens_and_late_offline_ones(scene, accounts, kind):
    plays, seen = accounts.plays["ada"], []
    new, late = (START + 100, "New", "n"), (START - 13 * DAY - 5, "Offline", "o")
    events = [(300, lambda: plays.extend([new, late])), (500, lambda: seen.extend(scene.stored()))]
    scene.run(kind, every_s=120, for_s=4000, at=events)
    assert new in seen and late not in seen
    assert scene.stored() == sorted(plays)
    assert len(scene.asked_at) < 50


@both
def test_late_listens_are_found_after_a_long_stop(scene, accounts, kind):
    scene.run(kind)
    accounts.plays["ada"] += [(START - 13 * DAY - 5, "Offline", "o")]
    scene.now_s += 6 * DAY
    scene.run(kind)
    assert scene.stored() == sorted(accounts.plays["ada"])


@pytest.mark.parametrize(("days", "whole", "found"), [(1, False, False), (1, True, True), (8, False, True)])
def test_old_imports_to_listenbrainz_are_found_weekly_or_on_request(scene, accounts, days, whole, found):
    scene.run(ListenBrainz)
    accounts.plays["ada"].append(imported := (START - 900 * DAY, "Imported", "i"))
    scene.now_s += days * DAY
    scene.run(ListenBrainz, whole=whole)
    assert (imported in scene.stored()) == found


@pytest.mark.parametrize(
    ("kind", "reply", "least_s"),
    [
        (LastFm, (200, {"error": 29, "message": "Rate limit exceeded"}, {}), 60),
        (LastFm, (500, {"error": 8, "message": "Operation failed"}, {}), 2),
        (LastFm, (200, {"recenttracks": {"track": [], "@attr": {"totalPages": "3"}}}, {}), 2),
        (LastFm, (503, b"<html>", {"Retry-After": "90"}), 90),
        (ListenBrainz, (429, {"code": 429}, {"X-RateLimit-Reset-In": "8"}), 8),
        (ListenBrainz, (200, b'{"payload": {"lis', {}), 2),
        (ListenBrainz, (200, ONE_LISTEN, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset-In": "7"}), 7),
    ],
)
def test_waits_as_asked_and_tries_again(scene, accounts, kind, reply, least_s):
    accounts.faults = [lambda: reply]
    assert scene.run(kind) == {}
    assert scene.asked_at[1] - scene.asked_at[0] >= least_s
    assert scene.stored() == history(45)


def test_an_outage_ends_a_single_run_but_not_polling(scene, accounts):
    accounts.faults = [lambda: (502, b"", {})] * 20
    assert "502" in scene.run(ListenBrainz)["ada"]
    scene.run(ListenBrainz, every_s=600, for_s=6000)
    assert scene.stored() == history(45)


@both
def test_an_unknown_account_or_unusable_listen_stops_no_other(scene, accounts, kind, caplog):
    unusable = [(START - 99 * DAY - n, " ", "no artist") for n in range(12)] + [(START - 5, "Long", "x" * 11_000)]
    accounts.plays["a/b ?é"] = [*history(3), *unusable, oldest := (START - 200 * DAY, "Oldest", "o")]
    assert list(scene.run(kind, "nobody", "a/b ?é", "ada")) == ["nobody"]
    assert (scene.stored(), scene.stored("a/b ?é")) == (history(45), [oldest, *history(3)])
    assert "no artist" in caplog.text and "10,240 bytes" in caplog.text


def test_erasing_a_cursor_stops_only_that_listener_even_in_mid_request(scene, accounts, store):
    accounts.plays["bob"] = history(3)
    accounts.faults = [lambda: cursors.erase(store, listener_key("ada"))]
    scene.run(LastFm, "ada", "bob", every_s=60, for_s=200)
    assert (scene.stored(), scene.stored("bob")) == ([], history(3))
    assert [field.split(b":")[-1] for field in store.common.redis.hkeys(store.common.key("follow-cursors"))] == [b"bob"]


def test_a_newer_cursor_is_refused(scene, store):
    scene.run(LastFm)
    redis, key = store.common.redis, store.common.key("follow-cursors")
    redis.hset(key, redis.hkeys(key)[0], '{"format": 2}')
    with pytest.raises(NewerFormat):
        scene.run(LastFm)


def test_reads_a_real_lastfm_reply(scene, accounts, real_data):
    tracks = json.loads((real_data / "formats/music/lastfm_recenttracks.json").read_text())[0]["track"]
    accounts.faults = [lambda: (200, {"recenttracks": {"track": tracks, "@attr": {"totalPages": "1"}}}, {})]
    scene.run(LastFm)
    assert scene.stored() == sorted((int(t["date"]["uts"]), t["artist"]["#text"], t["name"]) for t in tracks)


@pytest.mark.parametrize(
    ("url", "secret"), [("127.0.0.1", ""), ("http://me:pw@127.0.0.1", ""), ("http://127.0.0.1", "a\nb")]
)
def test_a_bad_address_or_token_is_refused_before_any_request(url, secret):
    with pytest.raises(BadInput):
        ListenBrainz(url, secret)


def test_the_command_backfills_once(cli, accounts, either_settings, monkeypatch):
    monkeypatch.setenv("LISTENBRAINZ_TOKEN", "secret-token")
    accounts.most_per_page, cli = 1000, cli.using(kafka=either_settings.kafka)
    result = cli("follow", "listenbrainz", "ada", "--listener", "Ada L", "--once", "--url", accounts.url)
    assert result.stdout == "45 new listens\n"
    assert [(row["listener"], row["plays"]) for row in cli.json("music", "scores")] == [("Ada L", 45)]
    assert accounts.requests[0]["Authorization"] == "Token secret-token"


def test_the_key_stays_out_of_errors_and_debug_logs(cli, accounts, monkeypatch):
    monkeypatch.setenv("LASTFM_API_KEY", "wrong-secret")
    monkeypatch.setenv("EARSIGHT_LOG", "debug")
    result = cli("follow", "lastfm", "ada", "--url", accounts.url, check=False)
    assert result.returncode == 1 and "Invalid API key" in result.stderr
    assert "wrong-secret" not in result.stdout + result.stderr
