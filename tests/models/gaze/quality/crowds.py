"""Tasks to fit models to."""

from functools import cache

import numpy as np

from earsight.gaze.quality.columns import columns, images
from earsight.gaze.quality.simulated import events
from earsight.gaze.recording import tasks_of
from earsight_models.gaze.quality.tasks import MEASURES, UNKNOWN_ID, Tasks


@cache
def simulated(crowd):
    """Columns and images, through the real segmenter."""
    tasks = tasks_of(events(crowd))
    return columns(tasks), images(tasks)


def noise(lengths, seed=0, width=5):
    """Recordings of these lengths, one a worker, in which nothing predicts anything."""
    rng, count = np.random.default_rng(seed), sum(lengths)
    recording = np.repeat(np.arange(len(lengths)), lengths)
    return Tasks(
        worker=recording * 1000,
        recording=recording,
        ids=np.column_stack([rng.integers(0, 20, count), np.full((count, 2), UNKNOWN_ID)]),
        measures=rng.lognormal(size=(count, len(MEASURES))),
        tracked=np.ones(count, dtype=bool),
        rate_hz=np.full(count, 90.0),
        correct=rng.integers(0, 2, count).astype(float),
        reading=rng.normal(size=(count, width)).astype(np.float32),
    )


def blank(rows):
    return np.full((len(rows), 64, 64, 3), 255, dtype=np.uint8)
