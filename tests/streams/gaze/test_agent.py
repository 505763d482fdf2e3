import time

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earsight.errors import BadInput
from earsight.gaze import agent, change, queries, scanpaths
from earsight.gaze.agent import GazePipeline
from earsight.gaze.ledger import DIFFERENT_DATA
from earsight.gaze.quality.live import LiveQuality
from earsight.gaze.recording import tasks_of
from earsight.gaze.sending import GazeReplay, answer_key_batches, forget_batches
from earsight.pipelines import open_transport
from earsight.store import dead_letters
from earsight.store.connection import open_store
from earsight_models.gaze import segmentation
from tests.models.gaze.traces import steady, wandering
from tests.streams.gaze.scripts import (
    AREAS,
    CHOICE,
    QUESTION,
    deliver,
    event,
    looks,
    numbered,
    rechunked,
    replay,
    samples,
    send,
    session,
)


def tasks(store):
    return list(queries.tasks(store, images=True))


def visible(store):
    return tasks(store), list(scanpaths.fixations(store)), queries.totals(store), queries.revision(store)


def truth(store):
    return [task.correct for task in queries.tasks(store)]


def label(task, correct):
    return event("label", task=task, correct=correct)


def keys(store):
    return {key.decode().split("}:")[1] for key in store.common.redis.keys(f"*{store.settings.namespace}:gaze:*")}


def raw_keys(store):
    return [key for key in keys(store) if key.startswith(("state:", "backlog:", "open"))]


@settings(max_examples=25)
@given(st.integers(0, 99), st.integers(5, 250), st.integers(1, 20), st.booleans())
def test_any_chunking_into_events_and_commits_gives_the_same_tasks(new_settings, seed, size, per_commit, live):
    events = session(seed)
    pieces = list(rechunked(events, size))
    with open_store(new_settings()) as store, pytest.MonkeyPatch.context() as patch:
        patch.setattr(change, "MOST_BACKLOG_BYTES", 2000)
        sent = send(store, numbered(pieces), per_commit) if live else replay(store, pieces, per_commit)
        assert sent == (len(pieces), 0, 0)
        assert tasks(store) == tasks_of(events)
        assert len(list(scanpaths.fixations(store))) == sum(task.gaze.fixations for task in tasks(store))
        assert raw_keys(store) == []


@settings(max_examples=25)
@given(st.floats(0, 1), st.integers(5, 250), st.integers(5, 250))
def test_a_rerun_completes_a_killed_replay_however_it_is_cut(new_settings, share, first_size, second_size):
    events = session()
    first = list(rechunked(events, first_size))
    with open_store(new_settings()) as store:
        replay(store, first[: int(share * len(first))], killed=True)
        assert replay(store, rechunked(events, second_size), per_commit=7)[2] == 0
        assert tasks(store) == tasks_of(events)


times, names = st.integers(0, 12).map(lambda step: 100 * step), st.sampled_from("abc")
disorder = st.lists(
    st.builds(looks, times, st.sampled_from([QUESTION, CHOICE]))
    | st.builds(event, st.sampled_from(["task_start", "task_end"]), t_ms=times, task=names)
    | st.builds(event, st.just("layout"), t_ms=times, areas=st.sampled_from([AREAS, {}]))
    | st.builds(label, names, st.booleans()),
    min_size=8,
    max_size=25,
)


@settings(max_examples=30)
@given(disorder, st.sampled_from([16, 2**17]))
def test_events_in_any_disorder_give_sound_tasks_whatever_the_commits(new_settings, events, hold):
    outcomes = []
    for per_commit in (1, 100):
        with open_store(new_settings()) as store, pytest.MonkeyPatch.context() as patch:
            patch.setattr(segmentation, "MOST_HELD_SAMPLES", hold)
            *stream, end = numbered(
                [event("recording_start", screen=[1000, 800]), *events, event("recording_end", t_ms=1000)]
            )
            send(store, stream, per_commit)
            under_way = list(scanpaths.fixations(store))
            send(store, [end])
            found = list(scanpaths.fixations(store))
            assert [task.index for task in tasks(store)] == list(range(queries.totals(store).tasks))
            assert all(task.f5 >= 0 and task.final for task in tasks(store))
            assert all(row.end_ms > row.start_ms for row in found)
            assert len(found) == sum(task.gaze.fixations for task in tasks(store))
            outcomes.append((tasks(store), under_way, found))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize(
    "events",
    [session(), session()[:-3], numbered(session()), [looks(0, QUESTION), looks(200, CHOICE)]],
    ids=["closed", "open", "numbered", "without markers"],
)
def test_a_rerun_changes_nothing(store, events):
    assert replay(store, events) == (len(events), 0, 0)
    before = visible(store)
    assert before[0]
    assert replay(store, events) == send(store, events) == (0, len(events), 0)
    assert visible(store) == before


def test_a_repeat_within_one_commit_counts_once(store):
    events = [*session(), *numbered(session(recording="s"))]
    assert send(store, [each for each in events for _ in "ab"]) == (len(events), len(events), 0)
    assert tasks(store) == tasks_of(events)


def test_a_recording_may_be_split_over_two_replays(store):
    events = list(rechunked(session(), 50))
    replay(store, events[:12])
    replay(store, events[12:])
    assert tasks(store) == tasks_of(events)


@pytest.mark.parametrize("numbering", [list, numbered])
@pytest.mark.parametrize("kept", [None, 8])
def test_different_data_under_a_used_id_is_refused(store, numbering, kept):
    replay(store, numbering(session(seed=1))[:kept])
    before = visible(store)
    accepted, _, refused = replay(store, numbering(session(seed=2)))
    assert (accepted, visible(store)) == (0, before)
    assert refused >= 3
    [letter] = dead_letters.latest(store.shards("gaze"))
    assert (letter.reason, letter.owner, letter.excerpt) == (DIFFERENT_DATA, "w", "recording r")
    replay(store, numbering(session(seed=1)))
    assert tasks(store) == tasks_of(session(seed=1))


@pytest.mark.parametrize("markers", [1, 2])
def test_the_same_markers_do_not_let_different_samples_into_an_open_recording(store, markers):
    opening = [event("task_start", t_ms=0, task="q"), event("task_end", t_ms=400, task="q")][:markers]
    replay(store, [*opening, looks(0, QUESTION)])
    assert replay(store, [*opening, looks(0, CHOICE)]) == (0, markers, 1)
    assert [(row.x, row.y) for row in scanpaths.fixations(store)] == [QUESTION]


@pytest.mark.parametrize(
    "other",
    [looks(0, CHOICE), event("recording_start", screen=[5, 5]), event("task_end", t_ms=9, task="unstarted")],
)
def test_a_live_contradiction_is_refused_and_the_stream_goes_on(store, other):
    opening = [event("recording_start", screen=[9, 9]), event("task_start", t_ms=0, task="q"), looks(0, QUESTION)]
    assert send(store, [*opening, other, event("task_end", t_ms=200, task="q")]) == (4, 0, 1)
    assert [(row.x, row.y) for row in scanpaths.fixations(store)] == [QUESTION]


@pytest.mark.parametrize("size", [1, 7, 100])
def test_repeated_stamps_and_a_clock_that_steps_back_are_not_repeats(store, size):
    rows = wandering(0, 100, 11.0, 3.0, faults=False)
    rows[0] = np.repeat(rows[0, ::2], 2)
    rows[0, 63:] -= 100.5
    events = [samples(rows), event("recording_end", t_ms=2000)]
    assert replay(store, rechunked(events, size), per_commit=9)[1:] == (0, 0)
    assert tasks(store) == tasks_of(events)


def test_a_sender_resumes_after_the_last_unbroken_seq(store):
    events = numbered(rechunked(session(tasks=1), 50))
    assert queries.acknowledged_seq(store, "w", "r") is None
    send(store, events[:4] + events[5:7])
    assert queries.acknowledged_seq(store, "w", "r") == 3
    assert send(store, events[4:6]) == (1, 1, 0)
    assert queries.acknowledged_seq(store, "w", "r") == 6
    send(store, events[7:])
    assert tasks(store) == tasks_of(events)


def test_a_task_is_provisional_until_samples_pass_its_end(store):
    send(store, [event("task_start", t_ms=0, task="q"), looks(0, QUESTION)])
    assert (tasks(store), len(list(scanpaths.fixations(store)))) == ([], 1)
    for later, expected in [
        (event("task_end", t_ms=390, task="q"), (1, False)),
        (looks(200, CHOICE), (2, False)),
        (looks(400, QUESTION), (2, True)),
    ]:
        send(store, [later])
        assert [(task.gaze.fixations, task.final) for task in tasks(store)] == [expected]
        assert (queries.totals(store).tasks, len(list(scanpaths.fixations(store)))) == (1, expected[0])


def test_a_task_that_never_ends_keeps_few_raw_samples(store, monkeypatch):
    monkeypatch.setattr(segmentation, "MOST_HELD_SAMPLES", 256)
    monkeypatch.setattr(change, "MOST_BACKLOG_BYTES", 2000)
    rows = steady(*[(*QUESTION, 10), (*CHOICE, 10)] * 200)
    send(store, numbered(rechunked([event("task_start", t_ms=0, task="q"), samples(rows)], 50)), per_commit=2)
    [held] = scanpaths.export(store, "w")
    assert 0 < len(held.raw_samples) <= 256
    assert [row.start_ms for row in scanpaths.fixations(store)] == list(range(0, 80_000, 200))


def test_the_first_marker_withdraws_the_task_of_a_recording_without_markers(store):
    replay(store, [looks(0, QUESTION)])
    assert [task.task for task in tasks(store)] == ["r"]
    replay(store, [event("task_start", t_ms=500, task="q")])
    assert (tasks(store), list(scanpaths.fixations(store)), queries.totals(store).tasks) == ([], [], 0)


def test_an_idle_recording_is_closed_and_may_go_on(store):
    shard, events = store.shard_of("gaze", "w"), numbered(session())
    send(store, events[:8])
    GazePipeline(store, lambda: time.time() + agent.IDLE_S / 2).upkeep([shard])
    assert len(tasks(store)) == 1
    GazePipeline(store, lambda: time.time() + agent.IDLE_S).upkeep([shard])
    assert [task.final for task in tasks(store)] == [True, True]
    assert raw_keys(store) == [key for key in keys(store) if key.startswith("state:")]
    assert [held.raw_samples for held in scanpaths.export(store, "w")] == [[]]
    send(store, events)
    assert [(task.answer, task.end_ms) for task in tasks(store)] == [("A", 2000), ("B", 4200), ("A", 6400)]


def test_labels_come_before_or_after_their_task_and_can_be_corrected(store):
    send(store, [label("q0", True)])
    assert queries.recordings(store) == []
    send(store, [*session(), label("q1", True)])
    assert truth(store) == [True, True, None]
    for correct in (False, True, False):
        assert send(store, [label("q0", correct)] * 2) == replay(store, [label("q1", correct)] * 2) == (1, 1, 0)
        assert truth(store) == [correct, correct, None]


def test_a_rerun_does_not_undo_a_correction(store):
    events = [*session(), label("q0", True), label("q0", False), label("q0", True)]
    replay(store, events)
    assert truth(store)[0] is True
    send(store, [label("q0", False)])
    assert replay(store, events) == (0, len(events), 0)
    assert truth(store)[0] is False


def test_an_answer_key_marks_past_and_future_tasks_and_yields_to_labels(store):
    send(store, [*session(), label("q2", False)])
    revision = queries.revision(store)
    deliver(store, answer_key_batches(store, {"q0": " a", "q1": ["C", "D"], "q2": "A", "sum": 2.0}))
    send(store, [event("task_end", worker="x", t_ms=0, task="sum", answer="2")])
    assert truth(store) == [True, False, False, True]
    assert queries.revision(store) != revision
    deliver(store, answer_key_batches(store, {"q0": None, "q1": "B"}))
    assert truth(store) == [None, True, False, True]


def test_the_estimator_hears_of_closing_tasks_and_late_labels(store, monkeypatch):
    heard = []
    monkeypatch.setattr(LiveQuality, "update", lambda _self, _commit, updates: heard.extend(updates))
    events = session(tasks=33)
    send(store, events[:-2])
    send(store, events[-2:])
    send(store, [label("q1", True)])
    _, closing, late = heard
    assert closing.recent == late.recent == tasks_of(events)[3:]
    assert ([task.task for task in closing.changed], closing.labelled) == (["q32"], [])
    assert (late.changed, [(task.task, task.correct) for task in late.labelled]) == ([], [("q1", True)])


def test_practice_is_stored_but_gives_the_trainer_nothing_new(store):
    start, *rest = session()
    send(store, [msgspec.structs.replace(start, practice=True), *rest, label("q0", True)])
    assert ([task.practice for task in tasks(store)], queries.revision(store)) == ([True] * 3, "0")


def test_a_namespace_has_one_detector(store):
    replay(store, session(), detector="buscher")
    send(store, session(recording="s"))
    assert tasks(store) == tasks_of([*session(), *session(recording="s")], "buscher")
    with pytest.raises(BadInput, match="--namespace"):
        replay(store, session(recording="t"), detector="auto")


def test_a_refill_brings_back_the_detector(store):
    batches = list(GazeReplay(store, "buscher").batches(session()))
    store.common.redis.hdel(store.common.key("settings"), "detector")
    deliver(store, batches)
    assert queries.totals(store).detector == "buscher"


@pytest.mark.parametrize("one_commit", [True, False])
def test_forgetting_a_worker_leaves_only_what_comes_afterwards(store, one_commit):
    route = GazePipeline(store).route
    send(store, session(worker="other"))
    theirs = keys(store)
    send(store, [*session(), *session(recording="open")[:8], event("label", recording="x", task="q", correct=True)])
    lots = [route(session(recording="late")), forget_batches(store, "w"), route(session(seed=5))]
    for batches in [[batch for lot in lots for batch in lot]] if one_commit else lots:
        deliver(store, batches)
    assert tasks(store) == tasks_of([*session(worker="other"), *session(seed=5)])
    deliver(store, forget_batches(store, "w"))
    assert keys(store) == theirs
    assert queries.totals(store) == queries.Totals(workers=1, recordings=1, tasks=3, detector="auto")


def test_concurrent_replays_through_either_transport(either_settings):
    events = [each for worker in "abcd" for each in session(ord(worker), worker=worker)]
    with open_store(either_settings) as store, open_transport(store, receipts=True) as transport:
        runs = [GazeReplay(store), GazeReplay(store)]
        for each in events:
            for run in runs:
                for batch in run.batches([each]):
                    transport.send(batch)
        receipt = transport.drain()
        assert (receipt.accepted, receipt.duplicates, receipt.refused) == (len(events), len(events), {})
        assert tasks(store) == tasks_of(events)
