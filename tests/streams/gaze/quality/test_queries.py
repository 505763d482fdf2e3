import msgspec
import numpy as np
import pytest

from earsight.errors import BadInput, NotFound
from earsight.gaze.quality import queries
from earsight.gaze.quality.simulated import recording_events
from earsight.gaze.queries import task_rows
from earsight_models.gaze.simulate import Crowd, recordings
from tests.streams.gaze.quality.models import copy_model, newcomer
from tests.streams.gaze.scripts import event, replay, send

NAMES = {"worker": "worker-100", "recording": "simulated-100"}


@pytest.mark.parametrize("window", [1, 10, 25, 10**6])
def test_every_recording_has_an_estimate_at_any_window(trained, window):
    rows, size = queries.quality(trained, window=window), min(window, 30)
    assert [(row.tasks, row.known) for row in rows] == [(size, size)] * 12 + [(size, 0)] * 4
    for row, recording in zip(rows, recordings(Crowd(workers=16)), strict=True):
        if row.known:
            assert (row.low, row.estimate, row.high) == pytest.approx([recording.correct[-size:].mean()] * 3, abs=1e-6)
        else:
            assert 0 <= row.low <= row.estimate <= row.high <= 1 and row.high - row.low > 0.05


def test_workers_without_labels_are_estimated_better_than_by_the_mean(trained):
    truth = np.array([recording.correct.mean() for recording in recordings(Crowd(workers=16))])
    estimates = [row.estimate for row in queries.quality(trained, window=30, offset=12)]
    assert np.abs(estimates - truth[12:]).mean() < 0.8 * np.abs(truth[:12].mean() - truth[12:]).mean()


def test_pages_and_the_timeline_agree_with_the_whole(trained, store):
    assert queries.quality(trained, offset=11, limit=3) == queries.quality(trained)[11:14]
    copy_model(trained, store)
    replay(store, recording_events(newcomer(tasks=70), label_every=4))
    timeline = queries.timeline(store, **NAMES)
    assert [row.tasks for row in timeline] == [*range(1, 10), *[10] * 61]
    assert queries.timeline(store, **NAMES, offset=62, limit=3) == timeline[62:65]
    assert queries.timeline(store, **NAMES, offset=70) == []
    assert queries.quality(store) == timeline[-1:]


def test_before_any_model_estimates_rest_on_known_answers_and_say_so(store):
    replay(store, recording_events(newcomer(tasks=10), label_every=0))
    [blank] = queries.quality(store)
    assert (blank.model, blank.estimate, blank.version) == ("untrained", 0.5, None) and blank.high - blank.low > 0.8
    assert {row.p_correct for row in task_rows(store)} == {None} and queries.evaluation(store) is None

    send(store, [event("label", task=row.task, correct=True, **NAMES) for row in task_rows(store)[:4]])
    [informed] = queries.quality(store)
    assert informed.known == 4 and informed.low > 0.4 and informed.estimate > 0.8


def test_p_correct_ignores_the_workers_labels_and_is_the_same_for_images_read_later(trained, store):
    copy_model(trained, store)
    [recording] = recordings(Crowd(workers=1, failed_tracker_share=0))
    events = [
        msgspec.structs.replace(each, recording="again", **{"correct": False} if hasattr(each, "correct") else {})
        for each in recording_events(recording)
    ]
    replay(store, events)
    found, expected = ([row.p_correct for row in task_rows(each, "worker-000")] for each in (store, trained))
    assert found == pytest.approx(expected, abs=1e-4) and np.ptp(found) > 0.2


@pytest.mark.parametrize("position", [np.nan, -500.0, 300.0], ids=["lost", "off screen", "frozen"])
def test_a_failed_tracker_widens_the_interval_and_does_not_count_against_the_worker(trained, store, position):
    copy_model(trained, store)
    careful = newcomer(tasks=10)
    broken = np.full_like(careful.x, position)
    for recording in (careful, newcomer(tasks=10, worker=101, x=broken, y=broken)):
        events = recording_events(recording, label_every=0)
        replay(store, [msgspec.structs.replace(each, worker="w") for each in events])
    tracked, failed = queries.quality(store)
    assert (tracked.tracked, failed.tracked) == (10, 0)
    assert failed.high - failed.low > tracked.high - tracked.low
    assert failed.high >= tracked.high - 0.05 and failed.estimate > min(tracked.estimate, 0.6) - 0.1
    assert failed.advice == "insert_gold"


def test_bad_requests_are_refused(trained):
    with pytest.raises(BadInput, match="window"):
        queries.quality(trained, window=0)
    with pytest.raises(NotFound):
        queries.timeline(trained, "worker-000", "other")
