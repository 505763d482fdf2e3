import json

import pytest
from websockets.exceptions import ConnectionClosed

from earsight.gateway import gaze_stream, tokens
from earsight.gaze.events import encode_event
from tests.streams.gateway.running import heard, message, ok, start
from tests.streams.gaze.scripts import event, numbered, rechunked, session


def until(socket, kind, **fields):
    while not ({"type": kind} | fields).items() <= (latest := heard(socket)).items():
        assert latest["type"] != "error", latest
    return latest


def refusal(socket):
    error = until(socket, "error")
    with pytest.raises(ConnectionClosed) as closed:
        socket.recv(timeout=60)
    assert closed.value.rcvd.code == 4000 + error["code"]
    return error["code"], error["retry"]


def test_a_stream_resumes_by_seq_with_nothing_lost_or_doubled(gateway):
    token, events = gateway.token("worker", "w"), numbered(session())
    with gateway.socket(token) as socket:
        assert heard(socket) == {"type": "ready", "seq": None}
        for each in events[:6]:
            socket.send(encode_event(each))
        until(socket, "ack", seq=5)
        assert gateway.get(token, "gaze/seq", recording="r") == {"seq": 5}
    with gateway.socket(token, estimates=True) as socket:
        assert heard(socket) == {"type": "ready", "seq": 5}
        until(socket, "estimate", tasks=1)
        socket.send(message(events[3:]))
        estimate = until(socket, "estimate", tasks=3, closed=True)
    assert {"type": "estimate"} | gateway.get(token, "gaze/quality")["rows"][0] == estimate
    counts = gateway.get(gateway.token("admin"), "status")["events"]["gaze"]
    assert counts == {"accepted": len(events), "duplicates": 3, "refused": 0}


def test_mere_samples_wait_for_a_marker_or_for_their_time(gateway, monkeypatch):
    events = numbered(rechunked(session(), 50))
    kinds = [type(each).__name__ for each in events]
    first, end = kinds.index("Samples"), kinds.index("TaskEnd")
    with gateway.socket(gateway.token("worker", "w")) as socket:
        for lot in (events[:first], [events[first]]):
            socket.send(message(lot))
            until(socket, "ack", seq=lot[-1].seq)
        monkeypatch.setattr(gaze_stream, "_HOLD_S_PER_SOCKET", 1000)
        monkeypatch.setattr(gaze_stream, "MAX_HOLD_S", 1000)
        for each in events[first + 1 : end]:
            socket.send(message([each]))
        with pytest.raises(TimeoutError):
            socket.recv(timeout=0.2)
        socket.send(message([events[end]]))
        assert heard(socket) == {"type": "ack", "seq": end}


def test_over_kafka_an_acknowledged_event_waits_for_a_worker(cli, settings, kafka):
    cli, events = cli.using(kafka=kafka), numbered(session())
    with start(cli.settings) as gateway, gateway.socket(admin := gateway.token("admin"), estimates=True) as socket:
        socket.send(message(events))
        until(socket, "ack", seq=len(events) - 1)
        assert [gateway.get(admin, "status")[name] for name in ("lag", "tasks")] == [1, 0]
        cli.start("worker")
        until(socket, "estimate", tasks=3)


def test_a_bad_message_ends_its_own_socket_only_after_earlier_ones_are_acknowledged(gateway):
    token, start_event = gateway.token("worker", "w"), event("recording_start", screen=[10, 10], seq=0)
    bad_messages = [
        ("{", 400),
        (b"\xff", 400),
        ('{"type": "samples", "worker": "w", "recording": "r", "seq": 1, "t_ms": [1], "x": [], "y": []}', 400),
        (message([event("task_start", t_ms=0, task="q")]), 400),
        (message([event("task_start", recording="other", t_ms=0, task="q", seq=1)]), 400),
        (message([event("task_start", worker="other", t_ms=0, task="q", seq=1)]), 403),
        (message([event("label", task="q", correct=True)]), 403),
        (message([event("task_end", t_ms=1, task="q", correct=False, seq=1)]), 403),
        (" " * (2**20 + 1), 413),
        (message([event("recording_start", screen=[20, 20], seq=0)]), 409),
    ]
    with gateway.socket(token, recording="bystander") as bystander:
        for bad, code in bad_messages:
            with gateway.socket(token) as socket:
                socket.send(message([start_event]))
                if code != 409:
                    socket.send(bad)
                until(socket, "ack", seq=0)
                if code == 409:
                    socket.send(bad)
                assert refusal(socket) == (code, False), bad[:100]
        bystander.send(message(numbered(session(recording="bystander"))))
        until(bystander, "ack", seq=13)
    assert [row["events"] for row in gateway.get(token, "gaze/recordings")["rows"]] == [14, 1]


def test_a_socket_needs_the_workers_token_and_a_listed_origin(settings):
    with start(settings, {"https://tasks.example"}) as gateway:
        token = gateway.token("worker", "w")
        others = {"": 401, "wrong": 401, gateway.token("worker", "W"): 403, gateway.token("listener", "w"): 403}
        for secret, code in others.items():
            with gateway.socket(secret) as socket:
                assert heard(socket)["code"] == code
        for origin, answer in (
            ("https://tasks.example", "ready"),
            (gateway.url, "ready"),
            ("https://x.example", "error"),
        ):
            with gateway.socket(token, origin=origin) as socket:
                assert heard(socket)["type"] == answer
        for origin, allowed in (("https://tasks.example", "https://tasks.example"), ("https://x.example", None)):
            asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
            for answer in (
                gateway.http.options("/api/v1/gaze/events", headers={"Origin": origin, **asking}),
                gateway.http.post("/api/v1/gaze/events", headers={"Origin": origin}),
            ):
                assert answer.headers.get("Access-Control-Allow-Origin") == allowed


def test_revoking_a_token_closes_its_socket(gateway):
    with gateway.socket(token := gateway.token("worker", "w")) as socket:
        until(socket, "ready")
        tokens.revoke(gateway.store, token)
        assert refusal(socket) == (401, False)


def test_a_batch_is_one_event_an_array_or_lines(gateway):
    admin = gateway.token("admin")
    lines = b"\n".join(map(encode_event, session(worker="a") + session(worker="b")))
    indented = json.dumps(json.loads(message(session(worker="c"))), indent=2)
    label = encode_event(event("label", worker="a", task="q1", correct=True))
    for body, events in ((lines, 28), (indented, 14), (label, 1), (lines, 28)):
        assert ok(gateway.call(admin, "POST", "gaze/events", content=body)) == {"events": events}
    rows = gateway.get(admin, "gaze/tasks")["rows"]
    assert [row["correct"] for row in rows] == [None, True] + [None] * 7
    assert gateway.send(admin, session(seed=1, worker="a")).status_code == 409


def test_a_worker_learns_nothing_of_the_truth(gateway):
    worker, admin = gateway.token("worker", "w"), gateway.token("admin")
    ok(gateway.send(worker, session(tasks=5)))
    paths = ("quality", "timeline", "tasks", "recordings", "scanpath", "fixations", "seq")

    def seen(token):
        return {path: gateway.get(token, f"gaze/{path}", worker="w", recording="r") for path in paths}

    before, admins_before = seen(worker), seen(admin)
    assert ok(gateway.call(admin, "POST", "gaze/answer-key", json={"q0": "a", "q1": ["A", "C"]})) == {"tasks": 2}
    ok(gateway.send(admin, [event("label", task="q2", correct=True)]))
    assert seen(worker) == before
    assert [row["correct"] for row in seen(admin)["tasks"]["rows"]] == [True, False, True, None, None]
    assert seen(admin)["quality"]["rows"][0]["estimate"] != admins_before["quality"]["rows"][0]["estimate"]
    for truth in (event("label", task="q3", correct=True), event("task_end", t_ms=9e3, task="q9", correct=True)):
        assert gateway.send(worker, [truth]).status_code == 403
