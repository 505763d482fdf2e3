import json
import time
from concurrent.futures import ThreadPoolExecutor

import liblistenbrainz
import pytest

from earsight.gateway import playing
from earsight.store.commit import counters
from tests.services import eventually
from tests.streams.gateway.running import listen, ok, served

T = 1_700_000_000


def test_the_real_client_validates_submits_and_reads_back(cli, either_settings, gateway):
    url = served(cli.using(kafka=either_settings.kafka)).url
    client, token = liblistenbrainz.ListenBrainz(url), gateway.token("listener", "ada")
    with pytest.raises(liblistenbrainz.errors.InvalidAuthTokenException):
        client.set_auth_token("wrong")
    client.set_auth_token(token)

    def played(artist, at):
        return liblistenbrainz.Listen("So What", artist, at, release_name="Kind of Blue", tags=["jazz"])

    def score():
        return gateway.http.get(f"{url}/api/v1/music/score", headers={"Authorization": f"Token {token}"}).json()

    client.submit_playing_now(played("Bill Evans", None))
    client.submit_single_listen(played("Miles Davis", T))
    assert eventually(lambda: score().get("plays")) == 1
    client.submit_multiple_listens([played("Miles Davis", T), played("Simon & Garfunkel ft. X", T + 600)])
    eventually(lambda: score()["plays"] == 2)

    back = [(one.artist_name, one.listened_at, one.release_name, one.tags) for one in client.get_listens("ada")]
    assert back == [
        ("Simon & Garfunkel ft. X", T + 600, "Kind of Blue", ["jazz"]),
        ("Miles Davis", T, "Kind of Blue", ["jazz"]),
    ]
    assert client.get_playing_now("ada").artist_name == "Bill Evans"
    assert client.get_user_listen_count("ada") == 2


def test_validation(gateway):
    token = gateway.token("listener", " Zoë ")
    valid = {"code": 200, "message": "Token valid.", "valid": True, "user_name": "Zoë"}
    assert gateway.get(None, "/1/validate-token", token=token) == valid
    for scheme in ("token", "TOKEN", "Bearer"):
        assert ok(gateway.http.get("/1/validate-token", headers={"Authorization": f"{scheme} {token}"})) == valid
    for other in ("wrong", gateway.token("admin"), gateway.token("worker", "Zoë")):
        assert gateway.get(other, "/1/validate-token")["valid"] is False
    assert gateway.call(None, "GET", "/1/validate-token").json()["code"] == 400


def test_what_does_not_matter_is_overlooked(gateway):
    token = gateway.token("listener", "AC/DC fan")
    odd = [
        listen("A", str(T), additional_info=[]),
        listen(311, T + 600.5, track=1979, additional_info={"recording_mbid": "no", "duration_ms": "12", "x": None}),
        listen("B\0C", T + 1200, track="D\0", release_name=None, additional_info={"id": 2**70}),
    ]
    assert ok(gateway.scrobble(token, *odd)) == {"status": "ok"}
    back = gateway.get(token, "/1/user/AC%2FDC fan/listens")["payload"]["listens"]
    assert [each["listened_at"] for each in back] == [T + 1200, T + 600, T]
    assert back[1]["track_metadata"] == {
        "artist_name": "311",
        "track_name": "1979",
        "additional_info": odd[1]["track_metadata"]["additional_info"],
    }


def test_bad_submissions_are_refused_whole_with_a_code(gateway):
    token, good = gateway.token("listener", "ada"), listen("A", T)
    bad_listens = [
        listen("A", int(time.time()) + 3700),
        listen("A", None),
        listen(" ", T),
        listen("A", T, track=""),
        listen("A", T, additional_info={"notes": "x" * 10_240}),
        listen("A", T, additional_info={"deep": json.loads("[" * 200 + "]" * 200)}),
        "a listen",
    ]
    answers = [gateway.scrobble(token, good, bad) for bad in bad_listens]
    answers += [gateway.scrobble(token), gateway.scrobble(token, *[good] * 1001)]
    answers += [gateway.scrobble(token, good, good, kind="single"), gateway.scrobble(token, good, kind="other")]
    deep = b'{"listen_type": "import", "payload": ' + b"[" * 100_000
    answers += [gateway.call(token, "POST", "/1/submit-listens", content=body) for body in (b"", b"\xff", b"[]", deep)]
    for answer in answers:
        assert (answer.status_code, answer.json()["code"]) == (400, 400), answer.text
    assert answers[0].json()["error"] == "Listen 2: listened_at is more than an hour in the future."
    assert gateway.call(token, "POST", "/1/submit-listens", content=iter([b" " * 2**20] * 10)).status_code == 413
    assert gateway.get(token, "/1/user/ada/listen-count") == {"payload": {"count": 0}}
    assert gateway.call(token, "GET", "/1/feedback").json() == {"code": 404, "error": "Not Found"}


def test_history_pages_by_time(gateway):
    token = gateway.token("listener", "ada")
    ok(gateway.scrobble(token, *(listen("A", T + i, f"track {i}") for i in range(1000))))

    def seconds(**params):
        payload = gateway.get(token, "/1/user/ada/listens", **params)["payload"]
        assert (payload["oldest_listen_ts"], payload["latest_listen_ts"]) == (T, T + 999)
        return [each["listened_at"] - T for each in payload["listens"]]

    assert seconds() == list(range(999, 974, -1))
    assert seconds(max_ts=T + 10, count=2) == [9, 8]
    assert seconds(min_ts=T + 10, count=2) == [12, 11]
    assert seconds(min_ts=T + 10, max_ts=T + 13) == [12, 11]
    assert seconds(count=0) == []


def test_playing_now_expires_and_is_never_a_play(gateway):
    token, common = gateway.token("listener", "ada"), gateway.store.common
    for details, lasts_s in (({}, 600), ({"duration_ms": "200000"}, 200), ({"duration": "soon"}, 600)):
        ok(gateway.scrobble(token, listen("A", None, additional_info=details), kind="playing_now"))
        [key] = common.redis.keys(common.key("playing:*"))
        assert lasts_s - 60 < common.redis.ttl(key) <= lasts_s
    assert gateway.get(token, "music/listens")["playing_now"]["artist"] == "A"
    assert gateway.get(token, "/1/user/ada/listen-count")["payload"]["count"] == 0
    playing.erase(gateway.store, "name:ada")
    assert gateway.get(token, "/1/user/ada/playing-now")["payload"]["listens"] == []


def test_concurrent_requests_share_commits_and_repeats_count_once(gateway):
    token = gateway.token("listener", "ada")
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda i: ok(gateway.scrobble(token, listen("A", T + i % 50), kind="single")), range(100)))
    totals = counters(gateway.store, "music")
    assert (totals["accepted"], totals["duplicates"]) == (50, 50)
    assert totals["version"] < 100
