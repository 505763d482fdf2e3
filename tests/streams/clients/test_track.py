"""The trackers are stand-ins that send messages recorded from real ones."""

import csv
import json
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest

from earsight.clients import trackers
from earsight.clients.recording import Recording
from earsight.clients.tracking import stream
from earsight.errors import BadInput, EarsightError, Unavailable
from earsight.files.options import ReadOptions
from earsight.gaze import queries, scanpaths
from earsight.gaze.events import Samples
from earsight.gaze.formats.eyes import Sample
from earsight.gaze.formats.native import GazeEvents
from earsight.replay.reading import read
from tests.services import eventually

SCREEN = (1920, 1080)


class Gazepoint:
    """Answers the setup as the Open Gaze API does, and then sends what it is told to."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = self.listener.getsockname()
        self.connection = None
        threading.Thread(target=self._serve, daemon=True).start()

    def send(self, data):
        connection = eventually(lambda: self.connection)
        for low in range(0, len(data), 997):
            connection.sendall(data[low : low + 997])

    def hang_up(self):
        connection, self.connection = self.connection, None
        connection.close()

    def _serve(self):
        with suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                with connection.makefile("rb") as commands:
                    for command in commands:
                        size = b' X="0" Y="0" WIDTH="1920" HEIGHT="1080" />' if b"SCREEN_SIZE" in command else b" />"
                        connection.sendall(b"<ACK" + command[4:].replace(b" />", size))
                        if command == b'<SET ID="ENABLE_SEND_DATA" STATE="1" />\r\n':
                            break
                self.connection = connection


@pytest.fixture
def gazepoint():
    server = Gazepoint()
    with server.listener:
        yield server
        server.listener.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def wire(real_data):
    return real_data / "formats/gaze/gazepoint_wire.txt"


@pytest.fixture
def track(cli, gateway, token, gazepoint, monkeypatch):
    monkeypatch.setenv("EARSIGHT_TOKEN", token)
    arguments = ["gazepoint", "--worker", "w1", "--url", gateway.url, "--address", "{}:{}".format(*gazepoint.address)]
    return lambda *more: cli.start("track", *arguments, *more, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def replayed(path):
    items = read([path], ReadOptions(worker="w1", screen=SCREEN), None)
    events = [event for item in items if isinstance(item, GazeEvents) for event in item.events]
    return [
        row for event in events if isinstance(event, Samples) for row in zip(event.t_ms, event.x, event.y, strict=True)
    ]


def assert_same(samples, rows):
    assert len(rows) > 300
    for sample, (t_ms, x, y) in zip(samples, rows, strict=True):
        assert sample.t_ms - samples[0].t_ms == pytest.approx(t_ms - rows[0][0], abs=1e-3)
        assert sample[1:] == ((None, None) if x is None or x != x else pytest.approx((x, y)))


def take(tracker, count):
    return [next(filter(None, tracker.samples)) for _ in range(count)]


def test_gazepoint_gives_the_samples_that_a_replay_gives_across_a_lost_connection(gazepoint, wire):
    rows, lines = replayed(wire), wire.read_bytes().splitlines(keepends=True)

    def play():
        gazepoint.send(b"".join(lines[:200]) + lines[200][:50])
        gazepoint.hang_up()
        gazepoint.send(b"".join(lines[200:]))

    with trackers.gazepoint(gazepoint.address, None) as tracker:
        threading.Thread(target=play, daemon=True).start()
        assert tracker.screen == SCREEN
        assert_same(take(tracker, len(rows)), rows)


def test_a_missing_gazepoint_is_reported():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match="Gazepoint Control"), trackers.gazepoint(unused.getsockname(), None):
            pass


def test_tobii_gives_the_samples_that_a_replay_gives(real_data, monkeypatch):
    path, subscribed = real_data / "formats/gaze/tobii_sdk_4c.csv", {}
    device = SimpleNamespace(
        address="tobii-prp://one",
        model="4C",
        get_display_area=lambda: SimpleNamespace(width=530.0, height=300.0),
        subscribe_to=lambda kind, callback, as_dictionary: subscribed.update({(kind, as_dictionary): callback}),
        unsubscribe_from=lambda kind: subscribed.pop((kind, True)),
    )
    found = [device]
    sdk = SimpleNamespace(EYETRACKER_GAZE_DATA="gaze", find_all_eyetrackers=lambda: found)
    monkeypatch.setitem(sys.modules, "tobii_research", sdk)
    with trackers.tobii(None, SCREEN) as tracker:
        for row in csv.DictReader(path.read_text().splitlines()[:-1], delimiter=";"):  # the last line is cut short
            numbers = {name: tuple(map(float, text.strip("()").split(","))) for name, text in row.items()}
            subscribed["gaze", True]({name: value if value[1:] else value[0] for name, value in numbers.items()})
        assert_same(take(tracker, len(rows := replayed(path))), rows)
        assert (tracker.name, tracker.screen_cm, next(tracker.samples)) == ("Tobii 4C", (53, 30), None)
    assert not subscribed
    found.append(device)
    with pytest.raises(BadInput, match="tobii-prp://one"), trackers.tobii(None, SCREEN):
        pass


def test_another_process_marks_a_task_on_the_trackers_clock(track, gazepoint, wire, store):
    records = [line for line in wire.read_bytes().splitlines(keepends=True) if line.startswith(b"<REC")]
    process = track("--marks", 0)
    gazepoint.send(records[0])
    port = int(next(line for line in process.stderr if "Taking marks" in line).rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", port)) as page, page.makefile("rb") as replies:
        page.sendall(b'POST / HTTP/1.1\r\n\r\n{"type": "task_start", "task": "forged"}\n')
        assert [json.loads(reply)["ok"] for reply in replies] == [False]
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rw") as lines:

        def mark(**fields):
            print(json.dumps(fields), file=lines, flush=True)
            return json.loads(lines.readline())

        assert mark(type="task_end") == {"ok": False, "error": "No task is under way."}
        began_ms = mark(type="task_start", task="q1", areas={"question": [[0, 0, *SCREEN]]})["t_ms"]
        gazepoint.send(b"".join(records[1:]))
        eventually(lambda: mark(type="layout", areas={"question": [[0, 0, *SCREEN]]})["t_ms"] >= 717_880)
        assert mark(type="task_end", answer="b")["ok"]
        assert json.loads(process.stdout.readline())["task"] == "q1"
        mark(type="recording_end")
    assert process.wait(60) == 0
    (task,) = queries.tasks(store)
    assert (task.task, task.answer, task.start_ms) == ("q1", "b", began_ms) and began_ms >= 712_770
    assert task.gaze.samples == sum(t_ms >= began_ms for t_ms in (float(r.split(b'"')[3]) * 1000 for r in records))


def test_ctrl_c_closes_the_recording(track, gazepoint, wire, store):
    process = track("--recording", "r1")
    gazepoint.send(wire.read_bytes())
    eventually(lambda: any(row.events > 1 for row in queries.recordings(store)))
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    assert [(row.closed, row.tracker) for row in queries.recordings(store)] == [(True, "Gazepoint")]


def test_the_recording_goes_on_when_the_trackers_clock_starts_again(gateway, token, store):
    samples = [Sample(began + 10.0 * n, x, x) for began, x in ((90_000, 100), (0, 500)) for n in range(50)]
    stream(samples, Recording(gateway.url, token, "w1", screen=SCREEN), None)
    assert [fixation.x for fixation in scanpaths.fixations(store)] == [100, 500]


def test_what_cannot_be_sent_is_saved(relay, token, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    relay.down = True
    recording = Recording(relay.url, token, "w1", screen=SCREEN, recording="../r", buffer_bytes=1000)
    samples = (Sample(n, 1, 1) for n in range(10_000))
    with pytest.raises(EarsightError, match=r"full\.\n.* saved in unsent-"):
        stream(samples, recording, None)
    (saved,) = tmp_path.glob("unsent-*.jsonl")
    assert [t_ms for t_ms, _, _ in replayed(saved)] == list(range(next(samples).t_ms - 1))
