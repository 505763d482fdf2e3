"""Reads a tracker's clock between its samples."""

import math

_DRIFT = 2e-4  # more than two quartz clocks differ by


class TrackerClock:
    """The sample that came quickest tells the offset best. Its lead fades slowly, so that drift is followed."""

    def __init__(self) -> None:
        self._offset_ms = -math.inf
        self._local_ms = 0.0

    @property
    def is_set(self) -> bool:
        return self._offset_ms > -math.inf

    def observe(self, t_ms: float, local_ms: float) -> None:
        faded_ms = self._offset_ms - _DRIFT * (local_ms - self._local_ms)
        self._offset_ms, self._local_ms = max(t_ms - local_ms, faded_ms), local_ms

    def read(self, local_ms: float) -> float:
        return local_ms + self._offset_ms
