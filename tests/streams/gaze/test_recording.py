import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earsight.errors import BadInput
from earsight.gaze.events import Samples, decode_event
from earsight.gaze.recording import Recording, tasks_of
from earsight_models.gaze import segmentation
from earsight_models.gaze.fixations import detect_fixations
from earsight_models.gaze.measures import Detector
from earsight_models.gaze.segmentation import Findings
from tests.models.gaze.traces import steady, wandering
from tests.streams.gaze.scripts import (
    AREAS,
    CHOICE,
    ELSEWHERE,
    MORE_QUESTION,
    OTHER_CHOICE,
    QUESTION,
    event,
    looks,
    rechunked,
    samples,
    session,
)

OPENING = [
    event("recording_start", screen=[1000, 800]),
    event("task_start", t_ms=0, task="q"),
    event("layout", t_ms=0, areas=AREAS),
]


def follow(events, detector=Detector.AUTO, *, restart=False):
    recording, findings = Recording.resume("w", "r", detector), Findings()
    for each in events:
        recording.apply(each, findings)
        if restart:
            recording.segmenter.report(findings)
            recording = Recording.resume("w", "r", detector, recording.snapshot())
    recording.segmenter.report(findings)
    return recording, findings


def outcome(*arguments, **options):
    findings = follow(*arguments, **options)[1]
    return findings.segments, {key: rows.tolist() for key, rows in findings.fixations.items()}


def the_task(*events, end_ms=2000):
    [task] = tasks_of([*OPENING, *events, event("task_end", t_ms=end_ms, task="q", confidence=0.25)])
    return task


@pytest.fixture
def small_hold(monkeypatch):
    monkeypatch.setattr(segmentation, "MOST_HELD_SAMPLES", 128)
    monkeypatch.setattr(segmentation, "MOST_HELD_BOXES", 128)
    monkeypatch.setattr(segmentation, "MOST_HELD_TASKS", 8)


def test_the_six_features_of_the_paper():
    path = QUESTION, MORE_QUESTION, QUESTION, CHOICE, OTHER_CHOICE, MORE_QUESTION, ELSEWHERE, CHOICE
    task = the_task(looks(0, *path), end_ms=1600)
    assert (task.gaze.f1, task.gaze.f2, task.gaze.f3, task.gaze.f4, task.f5, task.f6) == (4, 3, 2, 2, 1.6, 0.25)
    assert (task.gaze.fixations, task.gaze.fixation_mean_ms, task.gaze.leftward_share) == (8, 180, 4 / 7)
    assert (task.gaze.question_dwell_ms, task.gaze.choices_dwell_ms) == (800, 600)


def test_a_layout_holds_until_the_next_and_choices_win_an_overlap():
    whole = [[0, 0, 1000, 800]]
    gaze = the_task(
        event("layout", t_ms=200, areas={"question": whole}),
        event("layout", t_ms=600, areas={"question": whole, "choices": whole}),
        looks(0, CHOICE, OTHER_CHOICE, CHOICE, QUESTION),
    ).gaze
    assert (gaze.f1, gaze.f2, gaze.screens) == (2, 2, 3)
    assert (gaze.first_screen_ms, gaze.reading_ms, gaze.last_screen_ms) == (200, 400, 1400)


def test_negative_coordinates_are_valid_and_in_no_area():
    gaze = the_task(event("layout", t_ms=0, areas={"question": [[-99, -99, 500, 500]]}), looks(0, (-9, -9))).gaze
    assert (gaze.fixations, gaze.f1, gaze.f2, gaze.off_screen) == (1, 0, 0, 1)


def test_data_quality_figures():
    rows = steady((100, 100, 40), (np.nan, np.nan, 10), (1200, 100, 10), (1e9, 0, 10))
    rows[1, ::2] += 3
    gaze = the_task(samples(rows)).gaze
    assert (gaze.samples, gaze.rate_hz, gaze.noise_px, gaze.loss, gaze.off_screen) == (70, 50, 3, 0.5, 0.2)


def test_the_image_shows_red_dots_on_white_whatever_the_rate():
    slow, fast = (the_task(samples(steady((250, 600, 200 // ms), period_ms=ms))).image for ms in (20, 2))
    np.testing.assert_array_equal(slow, fast)
    assert slow.shape == (64, 64, 3)
    assert slow[48, 16].tolist() == [255, 35, 35]
    assert (slow != 255).any(axis=2).sum() == 5


def test_a_task_with_no_samples():
    task = the_task()
    assert (task.gaze.f1, task.gaze.loss, task.gaze.rate_hz, task.f5) == (0, 1, None, 2)
    assert (task.image == 255).all()


def test_an_end_marker_that_overtakes_samples():
    events = [*OPENING, looks(0, QUESTION), event("task_end", t_ms=590, task="q")]
    reports = [
        follow(events + later)[1].segments[0]
        for later in ([], [looks(200, CHOICE)], [looks(200, CHOICE), looks(400, OTHER_CHOICE, CHOICE)])
    ]
    assert [(each.features.f2, each.final) for each in reports] == [(0, False), (1, False), (2, True)]


@pytest.mark.parametrize("samples_first", [True, False])
def test_samples_belong_to_tasks_by_time_not_arrival(samples_first):
    *events, end = session()
    moved = sorted(events, key=lambda each: isinstance(each, Samples) != samples_first)
    assert outcome([*moved, end]) == outcome([*events, end])


def test_a_steady_gaze_is_cut_between_tasks_and_ignored_outside_them():
    marks = [("task_start", 100, "a"), ("task_end", 300, "a"), ("task_start", 500, "b"), ("task_end", 700, "b")]
    events = [looks(0, *[QUESTION] * 5), *(event(kind, t_ms=t, task=task) for kind, t, task in marks)]
    assert outcome(events)[1] == {(0, 0): [[100, 300, *QUESTION]], (1, 0): [[500, 700, *QUESTION]]}


def test_a_recording_without_markers_is_one_task():
    [task] = tasks_of([looks(1000, QUESTION, CHOICE)])
    assert (task.task, task.start_ms, task.end_ms, task.gaze.fixations) == ("r", 1000, 1380, 2)
    assert task.gaze.off_screen is None


def test_a_missing_marker_is_supplied_by_its_neighbour():
    marks = [("task_end", 200, "a"), ("task_end", 400, "b"), ("task_start", 500, "c"), ("task_start", 700, "a")]
    events = [looks(0, *[QUESTION] * 5), *(event(kind, t_ms=t, task=task) for kind, t, task in marks)]
    spans = [(task.task, task.start_ms, task.end_ms) for task in tasks_of(events)]
    assert spans == [("a", 0, 200), ("b", 200, 400), ("c", 500, 700), ("a", 700, 980)]


def test_an_end_marker_may_trail_the_next_start():
    later = [event("task_start", t_ms=300, task="next"), looks(0, QUESTION, CHOICE, QUESTION)]
    first, _ = tasks_of([*OPENING, *later, event("task_end", t_ms=199, task="q", correct=True)])
    assert (first.end_ms, first.correct, first.gaze.f2) == (199, True, 0)


def test_contradictory_end_markers_are_refused():
    with pytest.raises(BadInput, match="other than the one under way"):
        tasks_of([*OPENING, event("task_end", t_ms=5, task="other")])
    with pytest.raises(BadInput, match="already ended"):
        the_task(event("task_end", t_ms=5, task="q"))


def test_a_clock_that_steps_back_gives_no_negative_duration():
    again = [event("task_start", t_ms=-5000, task="b"), looks(-5000, CHOICE), event("task_end", t_ms=-4800, task="b")]
    first, second = tasks_of([*OPENING, looks(0, QUESTION), event("task_end", t_ms=-100, task="q"), *again])
    assert (first.f5, second.f5, second.gaze.fixations) == (0, 0.2, 1)


def test_late_samples_update_a_provisional_task_that_is_not_the_last():
    ends = [event("task_end", t_ms=390, task="q"), event("task_end", t_ms=-5, task="stepped back")]
    segments, _ = outcome([*OPENING, *ends, looks(0, QUESTION)], restart=True)
    assert (segments[0].features.f1, segments[0].final) == (1, False)


def test_the_last_label_wins_wherever_it_stands():
    labels = [event("label", task="q", correct=correct) for correct in (True, False)]
    assert the_task(labels[0]).correct is True
    assert tasks_of([*labels, *OPENING, event("task_end", t_ms=9, task="q", correct=True)])[0].correct is False


@given(st.integers(0, 999), st.integers(1, 250), st.sampled_from(Detector), st.sampled_from([128, 2**17]))
def test_any_chunking_and_a_restart_at_any_point_change_nothing(seed, size, detector, hold):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segmentation, "MOST_HELD_SAMPLES", hold)
        events = session(seed, tasks=2)
        assert outcome(rechunked(events, size), detector, restart=True) == outcome(events, detector)


@pytest.mark.parametrize("detector", list(Detector))
def test_a_task_that_never_ends_takes_bounded_memory_and_loses_nothing(small_hold, detector):
    rows = wandering(0, 6000, 11.0, 3.0)
    events = [*OPENING, samples(rows)]
    assert len(follow(events, detector)[0].snapshot()) < 50_000 < rows.nbytes
    segments, parts = outcome([*events, event("recording_end", t_ms=0)], detector)
    found = [row for key in sorted(parts) for row in parts[key]]
    assert found == detect_fixations(*rows, detector).tolist()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segmentation, "MOST_HELD_SAMPLES", 2**17)
        whole, parted = tasks_of(events, detector)[0].gaze, segments[0].features
    for name in ("f1", "f2", "f3", "f4", "samples", "fixation_sd_ms", "saccade_mean_share", "last_screen_ms"):
        assert getattr(parted, name) == pytest.approx(getattr(whole, name))


@pytest.mark.parametrize(("kind", "fields"), [("layout", {"areas": AREAS}), ("task_start", {"task": "q"})])
def test_markers_without_samples_take_bounded_memory(small_hold, kind, fields):
    recording, _ = follow(event(kind, t_ms=t_ms, **fields) for t_ms in range(300))
    assert len(recording.snapshot()) < 5000


def test_a_first_marker_withdraws_what_was_found_without_markers(small_hold):
    events = [looks(-9000, *[QUESTION, CHOICE] * 20), *OPENING, looks(0, QUESTION), event("recording_end", t_ms=200)]
    assert follow(events)[1].withdrawn
    assert outcome(events)[1] == {(0, 0): [[0, 180, *QUESTION]]}


def test_a_task_goes_on_after_an_idle_close():
    recording, findings = follow([*OPENING, looks(0, QUESTION)])
    recording.segmenter.close(findings)
    assert (findings.segments[0].end_ms, recording.segmenter.held) == (180, b"")
    for each in (looks(9000, CHOICE), event("recording_end", t_ms=9200)):
        recording.apply(each, findings)
    gaze = findings.segments[0].features
    assert (gaze.f1, gaze.f2, gaze.f4, gaze.samples) == (1, 1, 1, 20)


def test_webcam_fixations_are_plausible(real_data):
    files = sorted((real_data / "gaze/webqamgaze").glob("*.gz"))[::10]
    tasks = tasks_of(decode_event(line) for file in files for line in gzip.decompress(file.read_bytes()).splitlines())
    watched = [task for task in tasks if task.gaze.fixations]
    assert len(watched) > 0.95 * len(tasks) > 400
    assert 2 < np.median([task.gaze.fixations / task.f5 for task in watched]) < 4
    assert 180 < np.median([task.gaze.fixation_mean_ms for task in watched]) < 400
