import json
import re
from contextlib import contextmanager

import msgspec
import pytest
from prometheus_client.parser import text_string_to_metric_families

from earsight.gateway import standings, tokens, warming
from earsight.gaze.quality import queries as assessments
from earsight.gaze.quality import simulated
from earsight.music.state import scores
from earsight.pipelines import jobs
from earsight.training.scheduler import refit
from earsight_models.gaze.simulate import Crowd
from earsight_models.music.measures import Scope
from tests.services import Cli, eventually
from tests.streams.gateway.running import listen, ok, start
from tests.streams.gaze.scripts import event, send, session
from tests.streams.music.recommend.scenes import populate


@pytest.fixture(scope="module")
def full(new_settings):
    """Simulated listeners and workers, with both models."""
    with start(new_settings()) as running:
        populate(running.store)
        scores.sweep_all(running.store)
        send(running.store, simulated.events(Crowd(workers=8, tasks_per_worker=35, rate_hz=30), 6, 5))
        for job in jobs():
            refit(running.store, job)
        running.admin = running.token("admin")
        yield running


@pytest.mark.parametrize(
    ("command", "path", "params"),
    [
        ("music scores --scope catalog", "music/scores", {"scope": "catalog"}),
        ("music scores --weight listeners --monthly", "music/monthly-scores", {"weight": "listeners"}),
        ("music top", "music/top", {}),
        ("gaze tasks --details", "gaze/tasks", {}),
        ("gaze quality --window 4", "gaze/quality", {"window": 4}),
        ("gaze fixations --worker worker-001", "gaze/fixations", {"worker": "worker-001"}),
    ],
)
def test_pages_add_up_to_what_the_command_shows(full, command, path, params):
    shown = Cli(full.store.settings).json(*command.split())
    limit = len(shown) // 3 + 1
    pages = [full.get(full.admin, path, offset=offset, limit=limit, **params) for offset in range(0, len(shown), limit)]
    assert [{name: row[name] for name in shown[0]} for page in pages for row in page["rows"]] == shown
    assert pages[-1]["total"] == len(shown)


def test_a_page_of_a_timeline_is_that_part_of_the_whole(full):
    whole = msgspec.json.decode(msgspec.json.encode(assessments.timeline(full.store, "worker-007", "simulated-007")))
    page = full.get(full.admin, "gaze/timeline", worker="worker-007", recording="simulated-007", offset=32)
    assert page == {"total": 35, "rows": whole[32:]}


def test_a_trained_model_gives_a_worker_no_hint_of_their_labels(full):
    token, names = full.token("worker", "worker-000"), {"worker": "worker-000", "recording": "simulated-000"}

    def seen():
        return [full.get(token, f"gaze/{path}", **names) for path in ("quality", "timeline", "tasks")]

    before, truth = seen(), full.get(full.admin, "gaze/tasks", **names)["rows"]
    ok(full.send(full.admin, [event("label", task=row["task"], correct=not row["correct"], **names) for row in truth]))
    assert seen() == before
    assert None not in [row["p_correct"] for row in before[2]["rows"]]


def test_a_listener_reads_their_own_page_and_sets_their_country(full):
    token = full.token("listener", "jazz-fan-3")
    [listed] = full.get(full.admin, "music/scores", search="JAZZ-FAN-3")["rows"]
    assert full.get(token, "music/score") == listed
    recommended = full.get(token, "music/recommendations", count=3, reasons=True, model="neighbours")
    assert [(row["artist"][:4], bool(row["because"])) for row in recommended] == [("jazz", True)] * 3
    times = [row["listened_at"] for row in full.get(token, "music/listens", limit=5)["rows"]]
    assert times == sorted(times, reverse=True) and len(times) == 5
    ok(full.call(token, "PUT", "music/country", json={"country": "at"}))
    assert full.get(token, "music/listener")["country"] == "AT"
    assert full.call(token, "PUT", "music/country", json={"country": "Austria"}).status_code == 400


def test_the_populations_figures(full):
    found = full.get(full.admin, "music/distributions")
    assert [sum(each["listeners"]) for each in found["distributions"]] == [40] * 3
    assert full.get(full.admin, "music/long-tail")[-1]["share"] == pytest.approx(1)
    assert full.get(full.admin, "music/evaluation")["listeners"] == 40
    assert full.get(full.admin, "gaze/evaluation")["evaluation"]["curve"]
    ranked = full.get(full.admin, "music/scores", order="distance", descending=True)["rows"]
    assert ranked == sorted(ranked, key=lambda row: -row["distance"])
    families = text_string_to_metric_families(full.http.get("/metrics").text)
    metrics = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert metrics["earsight_events_total", "accepted", "music"] == metrics["earsight_listens",] == 640
    assert metrics["earsight_model_age_seconds", "gaze"] > metrics["earsight_lag_records",] == 0


def test_an_empty_namespace_and_wrong_parameters_get_clear_answers(gateway):
    admin, description = gateway.token("admin"), ok(gateway.http.get("/openapi.json"))
    odd = "\0", "", "-1", "9" * 30, "nan", "ü/../x"
    for path, operations in description["paths"].items():
        if "get" in operations and path.startswith("/api") and not path.endswith("feed"):
            names = {"worker": "w", "listener": "l", "recording": "r"}
            assert gateway.call(admin, "GET", path).status_code in (200, 400), path
            for parameter in operations["get"].get("parameters", ()):
                for value in odd:
                    answer = gateway.call(admin, "GET", path, params=names | {parameter["name"]: value})
                    assert answer.status_code == 200 or answer.json()["code"] in (400, 404), (answer.url, answer.text)


def test_the_description_is_whole_and_the_manual_lists_every_route(gateway, pytestconfig):
    answer, manual = gateway.http.get("/openapi.json"), (pytestconfig.rootpath / "docs" / "api.md").read_text()
    assert (
        set(re.findall(r"#/components/schemas/([^\"]+)", answer.text)) <= answer.json()["components"]["schemas"].keys()
    )
    page = gateway.http.get("/docs").text
    for path in answer.json()["paths"]:
        assert path in page
        assert path.removeprefix("/api/v1/").replace("{name}", "NAME") in manual


def test_files_are_served_from_the_package_under_a_strict_policy(gateway):
    for path in ("/", "/static/plotly.min.js", "/earsight.js"):
        headers = gateway.http.get(path).raise_for_status().headers
        assert "script-src 'self';" in headers["Content-Security-Policy"]
        assert gateway.http.get(path, headers={"If-None-Match": headers["ETag"]}).status_code == 304
    for path in ("/static/%2e%2e/%2e%2e/errors.py", "/static/", "/static/%00"):
        assert gateway.http.get(path).status_code == 404


@contextmanager
def feed(gateway, token):
    with gateway.http.stream("GET", "/api/v1/feed", headers={"Authorization": f"Bearer {token}"}) as answer:
        lines = answer.iter_lines()
        assert next(lines) == ":"
        yield (json.loads(line[6:]) for line in lines if line.startswith("data: "))


def test_the_feed_tells_each_token_only_what_it_may_know(gateway):
    ada, bob, worker = (
        gateway.token("listener", "ada"),
        gateway.token("listener", "bob"),
        gateway.token("worker", "bob"),
    )
    with feed(gateway, gateway.token("admin")) as admins, feed(gateway, ada) as adas, feed(gateway, worker) as workers:
        ok(gateway.scrobble(bob, listen("A", 1)))
        assert next(admins) == {"kind": "listens", "owners": ["bob"]}
        ok(gateway.send(gateway.token("worker", "ada"), session(worker="ada")))
        assert next(admins) == {"kind": "tasks", "owners": ["ada"]}
        ok(gateway.scrobble(ada, listen("A", 1)))
        ok(gateway.send(worker, session(worker="bob")))
        assert next(adas) == {"kind": "listens", "owners": ["ada"]}
        assert next(workers) == {"kind": "tasks", "owners": ["bob"]}
        tokens.revoke(gateway.store, ada)
        assert list(adas) == []
    eventually(lambda: not gateway.services.keyring._watchers, 10)  # a reader who leaves is let go


def test_a_large_populations_cuts_are_held_but_a_score_is_current(gateway, monkeypatch):
    monkeypatch.setattr(standings, "_LARGE", 10)
    populate(gateway.store)
    held, token = standings.standings(gateway.store, Scope.OWN), gateway.token("listener", "newcomer")
    ok(gateway.scrobble(token, listen("jazz 0", 1), listen("jazz 1", 1000)))
    assert gateway.get(token, "music/score")["plays"] == 2
    assert standings.standings(gateway.store, Scope.OWN) is held
    assert eventually(
        lambda: standings.renew(gateway.store) or len(standings.standings(gateway.store, Scope.OWN)) == 41
    )


def test_warming_stores_nothing(full, caplog):
    before = full.get(full.admin, "status"), sorted(full.store.scan())
    warming.warm(full.store)
    assert (full.get(full.admin, "status"), sorted(full.store.scan())) == before
    assert not caplog.records
