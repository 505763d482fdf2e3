"""A value derived from the whole store, kept nearly current at a bounded share of the processor."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

_CHEAP_S = 0.01
_REFRESH_AFTER_COSTS = 20
_WAIT_AFTER_COSTS = 100
_T = TypeVar("_T")


class Following(Generic[_T]):
    """`refresh` takes the previous value, and returns that same object if nothing has changed."""

    def __init__(self, refresh: Callable[[_T | None], _T]) -> None:
        self._refresh = refresh
        self._value: _T | None = None
        self._checked_at = self._cost_s = 0.0
        self._refreshing = threading.Lock()

    def current(self) -> _T:
        with self._refreshing:
            began, processor_s = time.monotonic(), time.thread_time()
            value = self._refresh(self._value)
            if self._value is not None and value is not self._value:  # the first also pays for loading kernels
                self._cost_s = time.thread_time() - processor_s
            self._value, self._checked_at = value, began
            return value

    def recent(self, tolerance_s: float = 0.0) -> _T:
        """Current when that is cheap. Otherwise a little older, and refreshed in the background."""
        value, age_s = self._value, time.monotonic() - self._checked_at
        if value is not None and age_s < tolerance_s:
            return value
        if value is None or self._cost_s < _CHEAP_S or age_s > _WAIT_AFTER_COSTS * self._cost_s:
            return self.current()
        if age_s > _REFRESH_AFTER_COSTS * self._cost_s and not self._refreshing.locked():
            threading.Thread(target=self._refresh_quietly, daemon=True).start()
        return value

    def _refresh_quietly(self) -> None:
        with contextlib.suppress(Exception):  # a lasting fault reaches the caller who next has to wait
            self.current()
