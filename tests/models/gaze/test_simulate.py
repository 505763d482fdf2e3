from dataclasses import astuple, replace

import numpy as np

from earsight_models.gaze.simulate import Crowd, recordings

CROWD = Crowd(workers=3, tasks_per_worker=12, failed_tracker_share=0)


def test_a_recording_depends_on_the_seed_and_not_on_the_size_of_the_crowd():
    first = astuple(next(recordings(CROWD)))
    np.testing.assert_equal(astuple(next(recordings(replace(CROWD, workers=9)))), first)
    assert not np.array_equal(next(recordings(replace(CROWD, seed=1))).question, first[1])


def test_tasks_follow_one_another_under_samples_at_the_trackers_rate():
    for recording in recordings(CROWD):
        assert np.all(np.diff(np.column_stack([recording.start_ms, recording.end_ms]).ravel()) > 0)
        assert recording.t_ms[-1] > recording.end_ms[-1]
        np.testing.assert_allclose(np.diff(recording.t_ms), 1000 / 90, atol=0.11)
        assert 0 < np.isnan(recording.x).mean() < 0.1


def test_wrong_answers_take_longer_and_come_with_less_confidence():
    [worker] = recordings(Crowd(workers=1, tasks_per_worker=400, careless_share=0))
    time_ms = worker.end_ms - worker.start_ms
    assert time_ms[~worker.correct].mean() > 1.15 * time_ms[worker.correct].mean()
    assert worker.confidence[~worker.correct].mean() < worker.confidence[worker.correct].mean() - 0.05


def test_a_failed_tracker_stays_lost():
    for recording in recordings(replace(CROWD, failed_tracker_share=1)):
        assert np.isnan(recording.x[len(recording.x) // 2 :]).all()
