"""The Python client: one worker's samples and task markers, on their way to a gateway."""

import contextlib
import math
import secrets
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

import msgspec

from earsight.clients.clock import TrackerClock
from earsight.clients.link import MESSAGE_BYTES, Estimate, Link
from earsight.errors import BadInput, EarsightError, Unavailable
from earsight.gaze.events import MAX_ABS_T_MS, convert_event, encode_event

BUFFER_BYTES = 64 * 2**20
_SEND_EVERY_MS = 250
_SAMPLES_PER_EVENT = 2000
_LINGER_S = 2.0  # the last task's estimate follows its acknowledgement

Areas = Mapping[str, Sequence[Sequence[float]]]


class Recording:
    """Safe to share between threads. Only `flush` and `close` wait for the network.

    A call that raises has recorded nothing: `BadInput` for a wrong argument or a refusal by the gateway,
    and `Unavailable` once an outage has filled the buffer.
    """

    def __init__(
        self,
        url: str,
        token: str,
        worker: str,
        *,
        screen: tuple[float, float],
        recording: str | None = None,
        tracker: str | None = None,
        screen_cm: tuple[float, float] | None = None,
        distance_cm: float | None = None,
        practice: bool = False,
        on_estimate: Callable[[Estimate], None] | None = None,
        buffer_bytes: int = BUFFER_BYTES,
    ) -> None:
        self.id = recording or time.strftime("%Y%m%dT%H%M%S-", time.gmtime()) + secrets.token_hex(4)
        self._names = {"worker": worker, "recording": self.id}
        self._buffer_bytes, self._wants_estimates = buffer_bytes, on_estimate is not None
        self._lock = threading.RLock()
        self._began = time.perf_counter()
        self._clock, self._on_own_clock = TrackerClock(), False
        self._samples: list[tuple[float, float | None, float | None]] = []
        self._sealed_ms = 0.0
        self._seq = 0
        self._task: str | None = None
        self._tasks = 0
        self._ended = False
        setup = {"screen": screen, "screen_cm": screen_cm, "distance_cm": distance_cm}
        start = self._encode("recording_start", **setup, tracker=tracker, practice=practice)
        hello = {"type": "hello", "token": token, **self._names, "estimates": self._wants_estimates}
        self._link = Link(url, msgspec.json.encode(hello), self._seal_if_due, on_estimate)
        self._push(start)

    def now_ms(self) -> float:
        """The tracker's time if samples bring their own; otherwise the time since the recording began."""
        with self._lock:
            if self._clock.is_set:
                return self._clock.read(self._local_ms())
            self._on_own_clock = True
            return self._local_ms()

    def sample(self, x: float | None, y: float | None, t_ms: float | None = None) -> None:
        """Pixels from the top left; None or NaN for a lost sample. Call it as the sample arrives."""
        with self._lock:
            self._check_room()
            if t_ms is not None:
                if not abs(t_ms) <= MAX_ABS_T_MS:
                    raise BadInput("A sample's t_ms must be a number of milliseconds.")
                if self._on_own_clock:
                    raise BadInput(
                        "This sample is on the tracker's clock, but earlier events are not. "
                        "Wait for the first sample before marking a task."
                    )
                self._clock.observe(float(t_ms), self._local_ms())
            self._samples.append((self.now_ms() if t_ms is None else float(t_ms), _position(x), _position(y)))
            self._seal_if_due()

    def start_task(self, task: str, areas: Areas | None = None, *, t_ms: float | None = None) -> float:
        """Like the other markers, returns its time. A task still under way ends here, without an answer."""
        with self._lock:
            t_ms = self._marker_ms(t_ms)
            start = self._encode("task_start", t_ms=t_ms, task=task)
            layout = [] if areas is None else [self._encode("layout", 1, t_ms=t_ms, areas=areas)]
            self._push(start, *layout)
            self._task, self._tasks = task, self._tasks + 1
            return t_ms

    def layout(self, areas: Areas, *, t_ms: float | None = None) -> float:
        """Boxes `[x, y, w, h]` by area, until the next layout. The features use `question` and `choices`."""
        with self._lock:
            t_ms = self._marker_ms(t_ms)
            self._push(self._encode("layout", t_ms=t_ms, areas=areas))
            return t_ms

    def end_task(
        self,
        answer: str | float | None = None,
        confidence: float | None = None,
        *,
        correct: bool | None = None,
        t_ms: float | None = None,
    ) -> float:
        """Only an admin's token may give `correct`."""
        with self._lock:
            if self._task is None:
                raise BadInput("No task is under way.")
            t_ms = self._marker_ms(t_ms)
            response = {"answer": answer, "confidence": confidence, "correct": correct}
            self._push(self._encode("task_end", t_ms=t_ms, task=self._task, **response))
            self._task = None
            return t_ms

    def flush(self, timeout_s: float | None = 30) -> None:
        """Wait until everything so far is durable."""
        with self._lock:
            self._seal()
            last = self._seq - 1
        self._link.await_acknowledgement(last, timeout_s)

    def close(self, timeout_s: float | None = 30) -> None:
        """End the recording and flush it. If that times out, sending goes on: call it again, or `save_unsent`."""
        with self._lock:
            if not self._ended:
                self._seal()
                self._push(self._encode("recording_end", t_ms=self.now_ms()))
                self._ended = True
        self.flush(timeout_s)
        if self._wants_estimates:
            self._link.await_estimate(self._tasks - 1, _LINGER_S)
        self._link.stop()

    def save_unsent(self, path: Path | str) -> int:
        """Stop sending, and write what is left to a new file for `earsight replay`. Returns the number of events."""
        with self._lock:
            self._seal()
            self._ended = True
        self._link.stop()
        events = self._link.unsent()
        with Path(path).open("xb") as file:
            file.writelines(event + b"\n" for event in events)
        return len(events)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        with contextlib.suppress(EarsightError) if kind else contextlib.nullcontext():
            self.close()

    def _local_ms(self) -> float:
        return (time.perf_counter() - self._began) * 1000

    def _check_room(self) -> None:
        self._link.check()
        if self._ended:
            raise BadInput("The recording is closed.")
        if self._link.held_bytes >= self._buffer_bytes:
            raise Unavailable(f"The gateway is out of reach, and the buffer of {self._buffer_bytes:,} bytes is full.")

    def _marker_ms(self, t_ms: float | None) -> float:
        """The samples so far go first, so that a task's estimate has them."""
        self._check_room()
        self._seal()
        return self.now_ms() if t_ms is None else t_ms

    def _seal_if_due(self) -> None:
        with self._lock:
            if len(self._samples) >= _SAMPLES_PER_EVENT or self._local_ms() - self._sealed_ms >= _SEND_EVERY_MS:
                self._seal()

    def _seal(self) -> None:
        if self._samples:
            t_ms, x, y = zip(*self._samples, strict=True)
            self._push(self._encode("samples", t_ms=t_ms, x=x, y=y))
            self._samples, self._sealed_ms = [], self._local_ms()

    def _encode(self, kind: str, ahead: int = 0, /, **fields: object) -> bytes:
        """Checked here, since one bad event would make the gateway refuse all that follow."""
        try:
            plain = msgspec.to_builtins(fields, enc_hook=lambda array: array.tolist())
            event = encode_event(convert_event({"type": kind, **self._names, "seq": self._seq + ahead, **plain}))
        except (AttributeError, UnicodeError) as error:
            raise BadInput(f"Not a gaze event: {error}") from None
        if len(event) > MESSAGE_BYTES:
            raise BadInput(f"An event may take at most {MESSAGE_BYTES:,} bytes.")
        return event

    def _push(self, *events: bytes) -> None:
        for event in events:
            self._link.push(self._seq, event)
            self._seq += 1


def _position(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
