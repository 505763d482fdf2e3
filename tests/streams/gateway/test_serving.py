import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest

from earsight.errors import BadInput
from earsight.gateway import addresses, intake, keyring
from earsight.music import charts, scrobbles
from tests.services import RedisServer, eventually
from tests.streams.gateway.running import heard, listen, message, ok, served, start
from tests.streams.gaze.scripts import numbered, session

T = 1_700_000_000


def assert_asked_to_retry(answer):
    assert (answer.status_code, answer.json()["code"], answer.headers["Retry-After"]) == (503, 503, "2")


@pytest.mark.parametrize(("command", "stop"), [("serve", signal.SIGTERM), ("gateway", signal.SIGINT)])
def test_a_signal_drains_and_what_was_acknowledged_is_stored(cli, store, command, stop):
    token = cli("token", "create", "--listener", "ada").stdout.strip()
    server, acknowledged = served(cli, command=command), []
    with httpx.Client(base_url=server.url, headers={"Authorization": f"Token {token}"}, timeout=60) as http:
        assert ok(http.get("/1/validate-token", params={"token": token}))["valid"]

        def play(first):
            for at in range(first, first + 10_000):
                try:
                    ok(http.post("/1/submit-listens", json={"listen_type": "single", "payload": [listen("A", at)]}))
                except httpx.TransportError:
                    return
                acknowledged.append(at)

        with ThreadPoolExecutor(4) as pool, http.stream("GET", "/api/v1/feed") as feed:
            players = [pool.submit(play, T + 10_000 * i) for i in range(4)]
            eventually(lambda: len(acknowledged) > 20)
            server.process.send_signal(stop)
            assert feed.read().startswith(b":")  # it ends, rather than being cut off
            for player in players:
                player.result()
    assert server.process.wait(60) == 0
    assert charts.totals(store).listens == len(acknowledged)
    assert token not in server.log and "failed" not in server.log


def test_the_printed_link_signs_in_and_is_stored_nowhere(cli, gateway):
    server = served(cli)
    url, _, secret = server.link.partition("#token=")
    assert ok(httpx.get(f"{url}api/v1/whoami", headers={"Authorization": f"Token {secret}"}))["role"] == "admin"
    assert gateway.call(secret, "GET", "whoami").status_code == 401
    second = cli("serve", "--port", server.port, check=False)
    assert (second.returncode, second.stderr.partition(".")[0]) == (1, f"earsight: Port {server.port} is in use")


def test_origins_are_listed_explicitly():
    assert addresses.origin_of("HTTPS://Tasks.Example:443/") == "https://tasks.example"
    assert addresses.origin_of("http://[::1]:8000") == "http://[::1]:8000"
    for wrong in ("*", "null", "https://*.example", "tasks.example", "https://tasks.example/quiz"):
        with pytest.raises(BadInput):
            addresses.origin_of(wrong)


@pytest.mark.parametrize("outage", [signal.SIGKILL, signal.SIGSTOP])
def test_an_outage_is_503_and_a_retry_counts_once(settings, tmp_path, monkeypatch, outage):
    monkeypatch.setattr(keyring, "PATIENCE_S", 1)
    with RedisServer(tmp_path) as redis, start(replace(settings, redis=redis.url)) as gateway:
        token, worker, events = gateway.token("listener", "ada"), gateway.token("worker", "w"), numbered(session())
        ok(gateway.scrobble(token, listen("A", T)))
        with gateway.socket(worker) as socket, monkeypatch.context() as briefly:
            assert heard(socket)["type"] == "ready"
            briefly.setattr(intake, "PATIENCE_S", 0.5)
            redis.process.send_signal(outage)
            try:
                assert_asked_to_retry(gateway.scrobble(token, listen("B", T + 600)))
                socket.send(message(events))
                assert heard(socket)["retry"] is True
                assert_asked_to_retry(gateway.call(token, "GET", "music/score"))
                assert_asked_to_retry(gateway.call(None, "GET", "/healthz"))
                assert_asked_to_retry(gateway.call("unknown", "GET", "/1/validate-token"))
                assert "earsight_storage_up 0.0" in gateway.http.get("/metrics").text
            finally:
                redis.process.send_signal(signal.SIGCONT)
        if outage == signal.SIGKILL:
            redis.start()
        eventually(lambda: gateway.http.get("/healthz").is_success)
        ok(gateway.scrobble(token, listen("B", T + 600)))
        ok(gateway.send(worker, events))
        assert gateway.get(token, "music/score")["plays"] == 2
        assert gateway.get(worker, "gaze/recordings")["rows"][0]["events"] == len(events)


def test_overload_is_503(gateway, monkeypatch):
    token = gateway.token("listener", "ada")
    monkeypatch.setattr(intake, "MAX_WAITING_BYTES", 5000)
    assert_asked_to_retry(gateway.scrobble(token, *(listen("A", T + i) for i in range(100))))
    ok(gateway.scrobble(token, listen("A", T)))


def test_a_request_that_breaks_its_batch_fails_alone(settings, monkeypatch):
    def route(listens, partitions, route=scrobbles.route):
        if any(each.artist == "Poison" for each in listens):
            raise BadInput("poison")
        return route(listens, partitions)

    monkeypatch.setattr(scrobbles, "route", route)
    artists = ["A", "A", "A", "Poison"] * 10
    with start(settings) as gateway, ThreadPoolExecutor(20) as pool:
        token = gateway.token("listener", "ada")
        codes = pool.map(lambda i: gateway.scrobble(token, listen(artists[i], T + i)).status_code, range(40))
        assert list(codes) == [200, 200, 200, 400] * 10
        assert charts.totals(gateway.store).listens == 30
