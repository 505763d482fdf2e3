import logging
import subprocess
import sys

import numpy as np
import pytest

from earsight.clients.clock import TrackerClock
from earsight.clients.recording import Recording
from earsight.errors import BadInput, Unavailable
from earsight.gaze import queries
from tests.services import eventually

AREAS = {"question": [[0, 0, 800, 300]], "choices": [[0, 400, 800, 200]]}


def start(url, token, **options):
    return Recording(url, token, "w1", screen=(800, 600), recording="r1", **options)


def work(recording, number, samples=100):
    """A task with one fixation on the question and one on the choices, on a clock of its own."""
    began_ms = 1e9 + number * 1e6
    recording.start_task(f"q{number}", AREAS, t_ms=began_ms)
    for n in range(samples):
        recording.sample(100, 100 if n < samples / 2 else 500, began_ms + 10 * n)
    recording.end_task("b", 0.5, t_ms=began_ms + 10 * samples)


def outcomes(store):
    return [(task.task, task.gaze.samples, task.gaze.f1, task.gaze.f2, task.final) for task in queries.tasks(store)]


def test_tasks_arrive_and_the_last_estimate_comes_back(gateway, token, store, caplog):
    caplog.set_level(logging.DEBUG)
    estimates = []
    with start(gateway.url, token, on_estimate=estimates.append, practice=True) as recording:
        work(recording, 0)
        work(recording, 1)
        eventually(lambda: estimates and estimates[-1].task == "q1")
    assert outcomes(store) == [("q0", 100, 1, 1, True), ("q1", 100, 1, 1, True)]
    assert estimates[-1].low <= estimates[-1].estimate <= estimates[-1].high
    assert [(row.closed, row.practice) for row in queries.recordings(store)] == [(True, True)]
    assert not any('"hello"' in r.getMessage() for r in caplog.records if r.threadName == "earsight-link")


def test_a_lost_acknowledgement_and_a_long_outage_lose_and_double_nothing(relay, token, store):
    with start(relay.url, token) as recording:
        recording.flush()
        relay.cut_at_reply = True
        work(recording, 0)
        eventually(lambda: relay.down)
        work(recording, 1, samples=60_000)  # more than one message holds
        relay.down = False
    assert [outcome[:2] for outcome in outcomes(store)] == [("q0", 100), ("q1", 60_000)]


def test_a_full_buffer_raises_and_keeps_what_it_took(relay, token, store):
    relay.down, taken = True, 0
    with start(relay.url, token, buffer_bytes=50_000) as recording:
        with pytest.raises(Unavailable, match="full"):
            for taken in range(10_000):
                recording.sample(1, 1, taken)
        with pytest.raises(Unavailable, match="not acknowledged"):
            recording.flush(0)
        relay.down = False
        recording.flush()
        recording.sample(1, 1, taken)
    assert outcomes(store)[0][1] == taken + 1


def test_unsent_events_complete_the_recording_by_replay(relay, token, store, cli, tmp_path):
    recording = start(relay.url, token)
    work(recording, 0)
    recording.flush()
    relay.cut_at_reply = True
    work(recording, 1)
    eventually(lambda: relay.down)
    with pytest.raises(Unavailable):
        recording.close(0)
    recording.save_unsent(tmp_path / "unsent.jsonl")
    cli("replay", tmp_path / "unsent.jsonl")
    assert outcomes(store) == [("q0", 100, 1, 1, True), ("q1", 100, 1, 1, True)]


def test_refusals_are_raised(gateway, token):
    with pytest.raises(BadInput, match="refused"):
        start(gateway.url, "wrong").flush()
    with pytest.raises(BadInput, match="No gateway"):
        start(gateway.url + "/elsewhere", token).flush()
    with pytest.raises(BadInput, match="http"):
        start("127.0.0.1:1", token)
    with pytest.raises(BadInput, match="refused"), start(gateway.url, token) as recording:
        recording.start_task("q")
        recording.flush()
        recording.end_task(correct=True)
    with pytest.raises(BadInput, match="already has a recording"):
        start(gateway.url, token).flush()


def test_a_wrong_call_records_nothing_and_the_rest_goes_on(gateway, token, store):
    with start(gateway.url, token) as recording:
        for wrong in (recording.end_task, lambda: recording.start_task("q", {"question": [[0, 0, -1, 1]]})):
            with pytest.raises(BadInput):
                wrong()
        recording.start_task("q", {"question": np.array([[0, 0, 5, 5]])})
        with pytest.raises(BadInput, match="clock"):
            recording.sample(1, 1, t_ms=5e9)
        with pytest.raises(BadInput):
            recording.end_task(confidence=7)
        recording.sample(np.float32(1), np.nan)
        recording.end_task(np.int64(2), np.float64(0.5))
    assert [(task.task, task.answer, task.f6) for task in queries.tasks(store)] == [("q", 2, 0.5)]
    with pytest.raises(BadInput, match="closed"):
        recording.sample(1, 1)


@pytest.mark.parametrize("drift", [-1e-4, 0, 1e-4])
def test_the_clock_follows_drift_through_uneven_delays(drift):
    clock, rng = TrackerClock(), np.random.default_rng(0)
    taken_ms = np.arange(0, 3_600_000, 100.0)
    arrived_ms = np.maximum.accumulate(taken_ms + 5 + rng.exponential(30, len(taken_ms)))
    for taken, arrived in zip(taken_ms, arrived_ms, strict=True):
        clock.observe(7e8 + taken * (1 + drift), arrived)
    assert clock.read(3_600_050) == pytest.approx(7e8 + 3_600_050 * (1 + drift) - 5, abs=5)


def test_the_client_is_light_to_import():
    code = "import sys, earsight.clients.recording; print(*{'numpy', 'redis', 'numba', 'typer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
