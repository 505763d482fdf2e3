"""Fixation detection, over whole arrays or a piece at a time.

Samples are three rows, `t_ms`, `x` and `y`, with NaN for a lost position. Fixations are one row each:
`start_ms`, `end_ms`, `x`, `y`, from the stamp of the first member to that of the last.
"""

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from earsight_models.gaze import adaptive, buscher
from earsight_models.gaze.measures import Detector
from earsight_models.kernel import Floats, kernel


class Detection(msgspec.Struct, frozen=True):
    """All that a detector remembers between pieces: a few numbers, and the samples it has yet to judge."""

    detector: Detector = Detector.AUTO
    memory: bytes = b""
    waiting: bytes = b""

    def advance(self, samples: Floats, *, last: bool = False) -> tuple["Detection", Floats]:
        """The next state, and the fixations that have ended. Any cutting into pieces gives the same ones."""
        layout = buscher.MEMORY if self.detector is Detector.BUSCHER else adaptive.MEMORY
        memory = np.frombuffer(bytearray(self.memory or layout.itemsize), layout)
        t, x, y = _tracked(np.frombuffer(self.waiting).reshape(3, -1), samples[0], samples[1], samples[2])
        out = np.empty((len(t) // 3 + 3, 4))
        if self.detector is Detector.BUSCHER:
            found, needed = buscher.scan(t, x, y, memory, last, out)
        else:
            found, needed = adaptive.scan(t, x, y, memory, last, out, adaptive.TUNING)
        if last:
            return Detection(self.detector), out[:found].copy()
        waiting = np.concatenate([t[needed:], x[needed:], y[needed:]])
        return Detection(self.detector, memory.tobytes(), waiting.tobytes()), out[:found].copy()


def detect_fixations(t_ms: ArrayLike, x: ArrayLike, y: ArrayLike, detector: str = Detector.AUTO) -> Floats:
    """The fixations of one stretch of gaze.

    >>> t_ms = np.arange(40) * 20
    >>> detect_fixations(t_ms, np.where(t_ms < 400, 100, 500), np.full(40, 300)).tolist()
    [[0.0, 380.0, 100.0, 300.0], [400.0, 780.0, 500.0, 300.0]]
    """
    samples = in_time_order(np.array([t_ms, x, y], dtype=np.float64))
    return Detection(Detector(detector)).advance(samples, last=True)[1]


def in_time_order(samples: Floats) -> Floats:
    t = samples[0]
    return samples.take(np.argsort(t, kind="stable"), axis=1) if (t[1:] < t[:-1]).any() else samples


@kernel
def _tracked(waiting: Floats, t: Floats, x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """The waiting samples, then the new ones that have a position. No stamp is earlier than the one before."""
    count = waiting.shape[1]
    out = np.empty((3, count + len(t)))
    for i in range(count):  # assigning a slice would take seconds longer to compile
        out[0, i], out[1, i], out[2, i] = waiting[0, i], waiting[1, i], waiting[2, i]
    now_ms = waiting[0, -1] if count else -np.inf
    for i in range(len(t)):
        if np.isfinite(t[i] + x[i] + y[i]):
            now_ms = max(now_ms, t[i])
            out[0, count], out[1, count], out[2, count] = now_ms, x[i], y[i]
            count += 1
    return out[0, :count], out[1, :count], out[2, :count]
