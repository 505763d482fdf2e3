import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import Error

from earsight.gaze import queries, scanpaths
from tests.streams.gateway.running import served, start


@pytest.fixture(scope="module")
def origin():
    """The requester's own site."""
    handler = partial(SimpleHTTPRequestHandler, directory=Path(__file__).parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://localhost:{site.server_port}"
        site.shutdown()


@pytest.fixture
def gateway(settings, origin):
    with start(settings, [origin]) as running:
        yield running


@pytest.fixture
def begin(page, origin, gateway, token):
    def load(**options):
        page.goto(f"{origin}/task.html")
        page.evaluate(
            "(options) => begin(options)", {"module": f"{gateway.url}/earsight.js", "token": token, **options}
        )

    return load


def test_a_task_survives_a_killed_gateway_and_its_estimate_comes_back(page, origin, cli, store):
    token = cli("token", "create", "--worker", "w1").stdout.strip()
    first = served(cli, "--origin", origin)
    page.goto(f"{origin}/task.html")
    page.evaluate("(options) => begin(options)", {"module": f"{first.url}/earsight.js", "token": token})
    page.evaluate("solve('q1').then(() => recording.flush())")
    page.evaluate("void (window.solving = solve('q2').then(() => solve('q3')))")
    page.evaluate("pause(300)")
    first.process.kill()
    first.process.wait()
    page.evaluate("solving")
    assert page.evaluate("recording.status") == "offline"
    served(cli, "--origin", origin, port=first.port)
    page.evaluate("solve('q4')")
    page.wait_for_function("seen.estimates.at(-1)?.task === 'q4'")
    page.evaluate("recording.close()")

    seen, tasks = page.evaluate("seen"), list(queries.tasks(store))
    assert (seen["statuses"], seen["errors"]) == (["live", "offline", "live", "closed"], [])
    assert seen["estimates"][-1]["tasks"] == 4 and 0 <= seen["estimates"][-1]["estimate"] <= 1
    assert [(task.task, task.gaze.samples, task.answer) for task in tasks] == [(f"q{n}", 41, "4") for n in range(1, 5)]
    assert all(task.final and task.gaze.f1 and task.gaze.f2 for task in tasks)


def test_a_lost_acknowledgement_doubles_nothing(page, begin, relay, store):
    begin(url=relay.url, practice=True)
    page.evaluate("recording.startTask('q1'), recording.flush()")
    relay.cut_at_reply = True
    page.evaluate("look({ x: 1, y: 1 }, 30)")
    page.wait_for_function("recording.status === 'offline'")
    relay.down = False
    page.evaluate("recording.close()")
    assert [(task.gaze.samples, task.practice) for task in queries.tasks(store)] == [(30, True)]


def test_areas_follow_scrolling_resizing_and_changes(page, begin, store):
    begin()
    page.evaluate("recording.startTask('q1', areas)")
    page.evaluate("scrollTo(0, 150), pause(120)")
    page.set_viewport_size({"width": 1000, "height": 800})
    page.evaluate("pause(120)")
    page.evaluate("list.scrollTop = 150, pause(120)")
    page.evaluate("question.remove(), pause(120)")
    page.evaluate("recording.endTask(), recording.close()")
    scrolled, last = [(0, 250, 300, 100), (0, 350, 300, 50)], [(0, 250, 300, 50), (0, 300, 300, 100)]
    assert [layout.areas for layout in scanpaths.scanpath(store, "w1", "r1").layouts] == [
        {"question": [(0, 100, 640, 200)], "choices": [(0, 400, 300, 100), (0, 500, 300, 50)]},
        {"question": [(0, 0, 640, 150)], "choices": scrolled},
        {"question": [(0, 0, 500, 150)], "choices": scrolled},
        {"question": [(0, 0, 500, 150)], "choices": last},
        {"choices": last},
    ]


def test_a_full_buffer_drops_samples_aloud_and_keeps_answers(page, begin, relay, store):
    relay.down = True
    begin(url=relay.url, bufferChars=400_000)
    page.evaluate("recording.startTask('q1'); for (let n = 0; n < 100_000; n++) recording.sample(5, 5)")
    page.evaluate("recording.endTask({ answer: ['a', 'b'] })")
    unsent = page.evaluate("recording.unsent()")
    assert len(unsent) < 400_000 and json.loads(unsent.splitlines()[-1])["type"] == "task_end"
    relay.down = False
    page.evaluate("recording.close()")
    (task,), (error,) = queries.tasks(store), page.evaluate("seen.errors")
    assert (task.answer, task.gaze.samples) == ('["a","b"]', 100_000 - page.evaluate("recording.dropped"))
    assert "samples are dropped" in error


def test_a_wrong_call_throws_and_the_rest_goes_on(page, begin, store):
    begin()
    page.evaluate("recording.followPointer(), recording.startTask('q1')")
    for wrong in ("startTask('')", "watch({ question: '#' })", "endTask({ confidence: 7 })", "sample(1, 1, NaN)"):
        with pytest.raises(Error):
            page.evaluate(f"recording.{wrong}")
    page.mouse.move(40, 60)
    page.evaluate("pause(600)")
    page.evaluate(r"recording.endTask({ answer: 'cut \ud83d' }), recording.close()")
    assert [(task.task, task.answer) for task in queries.tasks(store)] == [("q1", "cut \ufffd")]
    assert {(fixation.x, fixation.y) for fixation in scanpaths.fixations(store)} == {(40, 60)}


def test_a_wrong_token_or_a_used_id_fails_clearly_and_lets_the_page_go_on(page, begin):
    begin()
    page.evaluate("recording.close()")
    for options, words in [({}, "already has a recording"), ({"token": "wrong"}, "token")]:
        begin(**options)
        page.wait_for_function("recording.status === 'failed'")
        page.evaluate("solve('q1')")
        with pytest.raises(Error, match=words):
            page.evaluate("recording.close()")
        assert len(page.evaluate("seen.errors")) == 1
