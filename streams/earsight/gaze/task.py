"""A finished task, as the agent stores it and the estimators read it."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from earsight.gaze.events import Answer
from earsight_models.gaze.measures import GazeFeatures, gaze_image, unpack_ink

RECENT_TASKS = 30


class TaskSpan(msgspec.Struct, frozen=True):
    """Which task of which recording, and when."""

    worker: str
    recording: str
    index: int
    """Counts the recording's tasks from 0. A task that is shown twice has two entries."""
    task: str
    """A recording without markers is one task, named after it."""
    start_ms: float
    end_ms: float
    final: bool
    """False while samples from before `end_ms` may still come."""


class Task(TaskSpan, frozen=True, array_like=True):
    practice: bool
    answer: Answer | None
    confidence: float | None
    correct: bool | None
    gaze: GazeFeatures
    packed_ink: bytes
    """Empty if the task was read without its image."""

    @property
    def f5(self) -> float:
        """Answering time in seconds."""
        return (self.end_ms - self.start_ms) / 1000

    @property
    def f6(self) -> float | None:
        """The worker's confidence in the answer."""
        return self.confidence

    @property
    def ink(self) -> NDArray[np.uint8]:
        """64x64: all that the image holds, in one channel."""
        return unpack_ink(self.packed_ink)

    @property
    def image(self) -> NDArray[np.uint8]:
        """64x64x3: the gaze image that the CNN sees."""
        return gaze_image(self.ink)


class Update(msgspec.Struct, frozen=True):
    """What one commit did to a recording, for the live estimator. Truth is joined into every task."""

    worker: str
    recording: str
    recent: list[Task]
    """The last `RECENT_TASKS`, oldest first."""
    changed: list[Task]
    """Reported in this commit. A task is usually reported twice: provisional, then final."""
    labelled: list[Task]
    """Those whose truth a label has just set or corrected, however old; an old one has no image."""
