"""Stored tasks as the columns that the models read."""

from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter

import numpy as np

from earsight.gaze.task import Task
from earsight.names import fingerprint
from earsight_models.gaze.measures import IMAGE_SIDE, GazeFeatures, gaze_image
from earsight_models.gaze.quality.model import Images
from earsight_models.gaze.quality.tasks import MEASURES, UNKNOWN_ID, Tasks
from earsight_models.kernel import Bytes, Ints

MIN_RATE_HZ = 8.0
MIN_USABLE_SHARE = 0.6

_measures = attrgetter(*(name if hasattr(Task, name) else f"gaze.{name}" for name in MEASURES))


def tracker_worked(gaze: GazeFeatures) -> bool:
    """It gave moving positions on the screen for most of the task, often enough to find fixations in."""
    usable_share = (1 - gaze.loss) * (1 - (gaze.off_screen or 0))
    frozen = max(gaze.spread_x or 0, gaze.spread_y or 0) < 1e-4
    return usable_share >= MIN_USABLE_SHARE and (gaze.rate_hz or 0) >= MIN_RATE_HZ and gaze.fixations > 0 and not frozen


def columns(tasks: Sequence[Task]) -> Tasks:
    """Each recording's tasks must be adjacent and in order. Their images are not read yet."""
    recordings: dict[tuple[str, str], int] = {}
    return Tasks(
        worker=np.array([fingerprint(task.worker) for task in tasks], dtype=np.int64),
        recording=np.array(
            [recordings.setdefault((t.worker, t.recording), len(recordings)) for t in tasks], dtype=np.int64
        ),
        ids=np.array([_ids(task.task) for task in tasks], dtype=np.int64).reshape(-1, 3),
        measures=np.array([_measures(task) for task in tasks], dtype=np.float64).reshape(-1, len(MEASURES)),
        tracked=np.array([tracker_worked(task.gaze) for task in tasks], dtype=bool),
        rate_hz=np.array([task.gaze.rate_hz for task in tasks], dtype=np.float64),
        correct=np.array([task.correct for task in tasks], dtype=np.float64),
        reading=np.empty((len(tasks), 0), dtype=np.float32),
    )


def images(tasks: Sequence[Task]) -> Images:
    def draw(rows: Ints) -> Bytes:
        ink = np.array([tasks[row].ink for row in rows], dtype=np.uint8)
        return gaze_image(ink.reshape(-1, IMAGE_SIDE, IMAGE_SIDE))

    return draw


@lru_cache(maxsize=1 << 16)
def _ids(task: str) -> tuple[int, int, int]:
    before, slash, after = task.rpartition("/")
    if not slash:
        return fingerprint(f"={task}"), UNKNOWN_ID, UNKNOWN_ID
    return fingerprint(f"={task}"), fingerprint(f"<{before}"), fingerprint(f">{after}")
