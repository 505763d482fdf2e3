"""Walks the app's own list of routes, so that a new one is tested, and closed, without anyone remembering to."""

import pyarrow as pa
import pytest
from fastapi.routing import iter_route_contexts

from earsight.gateway import gaze_stream, tokens
from earsight.gateway.tokens import Role
from earsight.music.tables import CountTable
from earsight.replay.applying import replay
from tests.services import eventually
from tests.streams.gateway.running import listen, message, ok, start
from tests.streams.gaze.scripts import session

OPEN = {"/", "/static/{name:path}", "/earsight.js", "/healthz", "/metrics", "/docs", "/openapi.json"}
ANSWERS_ANYONE = {"/1/validate-token"}
ABOUT_THE_CALLER = {"/api/v1/whoami", "/api/v1/feed", "/1/submit-listens"}  # they take no name to ask about
BODIES = {"/api/v1/gaze/events": message(session(worker="ada")), "/api/v1/music/country": '{"country": "AT"}'}


@pytest.fixture(scope="module")
def gateway(new_settings):
    with start(new_settings()) as running:
        ok(running.scrobble(running.token("listener", "ada"), listen("Secret Artist", 1_700_000_000)))
        ok(running.send(running.token("worker", "ada"), session(worker="ada")))
        yield running


def guarded(gateway):
    routes = list(iter_route_contexts(gateway.app.routes))
    assert [route.path for route in routes if not route.methods] == [gaze_stream.PATH]  # tested in test_gaze
    closed = [route for route in routes if route.methods and route.path not in OPEN | ANSWERS_ANYONE]
    assert len(closed) > 30
    return [(method, route.path) for route in closed for method in route.methods]


def about_ada(gateway, token, method, path):
    params = {"listener": "ada", "worker": "ada", "recording": "r", "id": "x"}
    body = None if method == "GET" else BODIES.get(path, "{}")
    return gateway.call(token, method, path.replace("{name:path}", "ada"), params=params, content=body)


def test_every_route_refuses_a_missing_wrong_or_revoked_token(gateway):
    gateway.get(revoked := gateway.token("admin"), "whoami")
    tokens.revoke(gateway.store, revoked)
    eventually(lambda: gateway.call(revoked, "GET", "whoami").status_code == 401)
    for method, path in guarded(gateway):
        for token in (None, "wrong", revoked):
            assert about_ada(gateway, token, method, path).json()["code"] == 401, path


def test_every_route_refuses_another_persons_token(gateway):
    others = [gateway.token(role, name) for role in ("listener", "worker") for name in ("bob", "Ada")]
    for method, path in guarded(gateway):
        for token in others if path not in ABOUT_THE_CALLER else ():
            assert about_ada(gateway, token, method, path).json()["code"] == 403, path


def test_a_name_is_shared_by_neither_the_other_role_nor_the_admin_routes(gateway):
    def reached(role):
        token, routes = (
            gateway.token(role, "ada"),
            [each for each in guarded(gateway) if each[1] not in ABOUT_THE_CALLER],
        )
        codes = {path: about_ada(gateway, token, method, path).status_code for method, path in routes}
        return {path.removeprefix("/api/v1/") for path, code in codes.items() if code != 403}

    assert reached("listener") == {
        *(f"music/{name}" for name in ("score", "listener", "listens", "recommendations", "country")),
        *(f"/1/user/{{name:path}}/{name}" for name in ("listens", "playing-now", "listen-count")),
    }
    names = "events", "seq", "recordings", "quality", "timeline", "tasks", "fixations", "scanpath"
    assert reached("worker") == {f"gaze/{name}" for name in names}
    for token in (gateway.token("worker", "ada"), gateway.token("admin")):
        assert gateway.scrobble(token, listen("A", 1)).status_code == 403


def test_leaving_out_the_name_does_not_mean_everyone(gateway):
    for role in ("listener", "worker"):
        token = gateway.token(role, "bob")
        for method, path in guarded(gateway):
            if method == "GET" and path != "/api/v1/feed":
                answer = gateway.call(token, method, path, params={"recording": "r"}).text
                assert '"ada"' not in answer and "Secret" not in answer, path


def test_a_listeners_token_never_reaches_a_data_sets_listener(gateway):
    rows = pa.table({"listener_id": [7], "artist_id": [1], "plays": [50]})
    replay(gateway.store, [CountTable(rows, "table", "some-set")])
    for name in ("7", "id:7", "name:ada"):
        token = gateway.token("listener", name)
        assert gateway.call(token, "GET", "music/score").status_code == 404
        ok(gateway.scrobble(token, listen("A", 1_700_000_000), listen("A", 1_700_001_000)))
        assert gateway.get(token, "music/score", listener=name)["plays"] == 2
    assert gateway.get(gateway.token("admin"), "music/score", listener="name:7")["plays"] == 2


def test_what_is_open_names_nobody(gateway):
    for path in ("/healthz", "/metrics"):
        assert "ada" not in gateway.http.get(path).raise_for_status().text


def test_tokens_are_stored_hashed_listed_and_revoked(cli, store):
    secrets = [cli("token", "create", *who).stdout for who in (["--listener", "x"], ["--worker", "x"], ["--admin"])]
    assert all(len(secret.split()) == 1 for secret in secrets)
    stored = repr(store.common.redis.hgetall(store.common.key("tokens")))
    assert not any(secret.strip() in stored for secret in secrets)
    listed = {row["role"]: row for row in cli.json("token", "list")}
    assert {role: row["name"] for role, row in listed.items()} == {"listener": "x", "worker": "x", "admin": None}
    cli("token", "revoke", listed["admin"]["id"])
    tokens.create(store, Role.LISTENER, "x")
    assert tokens.revoke_all(store, Role.LISTENER, "x") == 2
    assert [token.role for token in tokens.listing(store)] == ["worker"]
    for wrong in (
        ["revoke", "nothing"],
        ["create"],
        ["create", "--admin", "--worker", "x"],
        ["create", "--worker", " "],
    ):
        result = cli("token", *wrong, check=False)
        assert (result.returncode, result.stdout, result.stderr[:9]) == (1, "", "earsight:")


def test_an_admin_manages_tokens_over_http(gateway):
    admin = gateway.token("admin")
    new = ok(gateway.call(admin, "POST", "tokens", json={"role": "worker", "name": "w"}))
    secret = new.pop("token")
    assert gateway.get(secret, "whoami") == new | {"namespace": gateway.store.settings.namespace}
    assert new in gateway.get(admin, "tokens", limit=1000)["rows"]
    ok(gateway.call(admin, "DELETE", "tokens", params={"id": new["id"]}))
    assert gateway.call(secret, "GET", "whoami").status_code == 401
    assert gateway.call(admin, "POST", "tokens", json={"role": "worker"}).status_code == 400


@pytest.mark.parametrize(("role", "path"), [("listener", "music/score"), ("worker", "gaze/tasks")])
def test_an_admin_erases_a_person_and_their_tokens(gateway, role, path):
    admin, token = gateway.token("admin"), gateway.token(role, "eve")
    ok(gateway.scrobble(token, listen("A", 1)) if role == "listener" else gateway.send(token, session(worker="eve")))
    ok(gateway.call(admin, "DELETE", "people", params={"role": role, "name": "eve"}))
    assert gateway.call(admin, "GET", path, params={role: "eve"}).status_code == 404
    eventually(lambda: gateway.call(token, "GET", "whoami").status_code == 401)
