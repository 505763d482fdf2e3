import doctest
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings

from benchmarks import fixation_agreement as agreement
from benchmarks import peers_fixations
from earsight_models.gaze import fixations
from earsight_models.gaze.fixations import Detection, detect_fixations
from earsight_models.gaze.measures import Detector
from tests.models.gaze import literal_detectors
from tests.models.gaze.traces import cuts, steady, traces, wandering

either = pytest.mark.parametrize("detector", list(Detector))
LOST = np.nan, np.nan


def buscher(*stops, **timing):
    return detect_fixations(*steady(*stops, **timing), "buscher").tolist()


def test_the_documented_example():
    assert doctest.testmod(fixations, extraglobs={"np": np}) == (0, 2)


@either
@settings(max_examples=40)
@given(traces)
def test_kernels_equal_their_literal_twins(detector, samples):
    expected = np.reshape(getattr(literal_detectors, detector)(samples), (-1, 4))
    np.testing.assert_allclose(detect_fixations(*samples, detector), expected, atol=1e-9)


@either
@given(traces, cuts)
def test_any_chunking_gives_the_same_fixations(detector, samples, cuts):
    detection, found = Detection(detector), []
    for piece in np.split(samples, cuts, axis=1):
        detection, ended = detection.advance(piece.copy())
        found.append(ended)
    found.append(detection.advance(np.empty((3, 0)), last=True)[1])
    np.testing.assert_array_equal(np.vstack(found), detect_fixations(*samples, detector))


@either
@pytest.mark.parametrize("period_ms", [2, 11, 33])
def test_a_fixation_is_reported_within_two_seconds_of_its_end(detector, period_ms):
    detection, delays_ms = Detection(detector), []
    for sample in wandering(1, 20_000 // period_ms, period_ms, 2, faults=False).T:
        detection, ended = detection.advance(sample.reshape(3, 1).copy())
        delays_ms += list(sample[0] - ended[:, 1])
    assert len(delays_ms) > 20
    assert max(delays_ms) < 2000


@either
def test_a_stuck_clock_holds_back_few_samples(detector):
    detection, _ = Detection(detector).advance(steady((5, 5, 50_000), period_ms=0))
    assert len(detection.waiting) < 100_000


@either
def test_uneven_stamps_are_kept(detector):
    t_ms = np.cumsum([0] + [11, 12, 10] * 9)
    assert t_ms[:4].tolist() == [0, 11, 23, 33]
    assert detect_fixations(t_ms, [7] * 28, [9] * 28, detector).tolist() == [[0, 297, 7, 9]]
    assert len(detect_fixations(t_ms[:4], [7] * 4, [9] * 4, detector)) == 0


@either
def test_stamps_may_repeat_in_pairs(detector):
    t_ms, x, y = steady((100, 100, 30), (400, 100, 30), period_ms=11)
    found = detect_fixations(np.repeat(t_ms[::2], 2), x, y, detector)
    assert found.tolist() == [[0, 308, 100, 100], [330, 638, 400, 100]]


@either
def test_a_recording_that_ends_inside_a_fixation_emits_it(detector):
    assert detect_fixations(*steady((10, 20, 6)), detector).tolist() == [[0, 100, 10, 20]]


@either
@pytest.mark.parametrize("period_ms", [2, 11, 20, 33])
def test_the_centre_excludes_the_jump(detector, period_ms):
    found = detect_fixations(*steady((100, 200, 60), (700, 500, 2), period_ms=period_ms), detector)
    assert found[:, 2:].tolist() == [[100, 200]]


@either
def test_a_clock_that_steps_back_gives_no_negative_duration(detector):
    samples = np.hstack([steady((100, 100, 20), start_ms=1000), steady((600, 100, 20), start_ms=750)])
    found = detect_fixations(*samples, detector)
    assert found[:, 2].tolist() == [600, 100]
    assert (found[:, 1] > found[:, 0]).all()


@either
@pytest.mark.parametrize("reported", [True, False])
def test_a_blink_closes_a_fixation_and_one_lost_sample_does_not(detector, reported):
    samples = steady((50, 50, 10), (*LOST, 1), (50, 50, 9), (*LOST, 6), (50, 50, 10))
    if not reported:
        samples = samples[:, ~np.isnan(samples[1])]
    assert detect_fixations(*samples, detector)[:, :2].tolist() == [[0, 380], [520, 700]]


def test_buscher_opens_on_four_samples_within_30_px():
    assert buscher((0, 0, 2), (30, 30, 2)) == [[0, 60, 15, 15]]
    assert buscher((0, 0, 2), (31, 0, 2)) == []
    assert buscher((0, 0, 3)) == []


def test_buscher_needs_80_ms_at_higher_rates():
    assert buscher((0, 0, 39), period_ms=2) == []
    assert buscher((0, 0, 40), period_ms=2) == [[0, 78, 0, 0]]


def test_buscher_grows_to_50_px():
    assert buscher((0, 0, 4), (50, 0, 1), (51, 0, 1)) == [[0, 80, 10, 0]]


def test_buscher_drops_three_misfits_and_a_fourth_opens_the_next_fixation():
    assert buscher((0, 0, 4), (90, 0, 3), (0, 0, 1)) == [[0, 140, 0, 0]]
    assert buscher((0, 0, 4), (90, 0, 4), (0, 0, 1)) == [[0, 60, 0, 0], [80, 140, 90, 0]]


@pytest.mark.parametrize("period_ms", [1, 4, 11, 17, 33])
@pytest.mark.parametrize("noise_px", [0, 2, 10])
def test_auto_recovers_planted_fixations_at_any_rate_and_noise(period_ms, noise_px):
    gaze = peers_fixations.trace(60_000 // period_ms, period_ms, noise_px)
    assert peers_fixations.recovered(gaze, peers_fixations.earsight_fixations(gaze)) > 0.97


@pytest.mark.parametrize(
    ("detector", "rate_hz", "noise_px", "low", "high"),
    [
        ("auto", None, 0, 0.81, 0.85),
        ("auto", 120, 2, 0.75, 0.85),
        ("auto", 60, 5, 0.70, 0.85),
        ("buscher", None, 0, 0.55, 0.57),
    ],
)
def test_agreement_with_the_coders_of_lund2013(real_data, detector, rate_hz, noise_px, low, high):
    rng, detect = np.random.default_rng(1), partial(detect_fixations, detector=detector)
    recordings = agreement.read_recordings(real_data / "gaze/lund2013").values()
    counts = sum(agreement.confusion(agreement.degraded(r, rate_hz, noise_px, rng), detect) for r in recordings)
    assert low < agreement.kappa(counts) < high
