"""Cuts one recording into tasks and fixations, whatever the pieces that its samples arrive in.

A marker may overtake samples or trail them, so samples are held until their task is final: it has ended and
a later sample has come. Only then are they measured for good and dropped. Until then a report on the task is
provisional, and is worked out from the held samples without changing anything.
"""

import copy
import math
from bisect import bisect_right, insort
from dataclasses import dataclass, field
from operator import attrgetter

import msgspec
import numpy as np

from earsight_models.gaze.features import Tally
from earsight_models.gaze.fixations import Detection, in_time_order
from earsight_models.gaze.measures import Detector, GazeFeatures, Response, Screen
from earsight_models.kernel import Floats

# At any of these limits the older half is measured and dropped, which bounds the memory of a recording.
MOST_HELD_SAMPLES = 2**17
MOST_HELD_BOXES = 2**15
MOST_HELD_TASKS = 2**12
MOST_REPORTED_SCREENS = 16

_SAMPLE_BYTES = 3 * 8
_time = attrgetter("t_ms")


class MarkerError(ValueError):
    """A marker contradicts the earlier ones."""


@dataclass(frozen=True)
class Segment:
    """A report on the recording's task number `index`. `task` is None in a recording without markers."""

    index: int
    task: str | None
    start_ms: float
    end_ms: float
    final: bool
    response: Response
    features: GazeFeatures
    ink: bytes
    screens: list[Screen]


@dataclass
class Findings:
    """Each entry replaces any earlier one under its key."""

    segments: dict[int, Segment] = field(default_factory=dict)
    """By the task's index."""
    fixations: dict[tuple[int, int], Floats] = field(default_factory=dict)
    """By the task's index and part. Only a very long or interrupted task has more than one part."""
    withdrawn: bool = False
    """Earlier findings are void: they took the recording for one task, and then a marker came."""


class _Span(msgspec.Struct, omit_defaults=True):
    """A task that is not final yet."""

    index: int
    task: str | None
    start_ms: float
    end_ms: float | None = None
    response: Response | None = None
    """None until the task's own end marker; the start of the next task also sets `end_ms`."""
    reported: bool = False
    parts: int = 0
    measured_ms: float | None = None
    detection: Detection | None = None
    tally: Tally | None = None
    screens: list[Screen] = []


class Segmenter(msgspec.Struct):
    """The state of one recording. Give it markers and samples as they come, with the `Findings` to add to."""

    detector: Detector = Detector.AUTO
    size_px: tuple[float, float] | None = None
    held: bytearray = msgspec.field(default_factory=bytearray)
    screens: list[Screen] = []
    boxes: int = 0
    spans: list[_Span] = []
    marked_tasks: int = 0
    last_end: tuple[str, float] | None = None
    newest_ms: float | None = None
    """The stamp of the sample that came last."""

    @property
    def awaits_samples(self) -> bool:
        """Whether the very next samples could finish a task."""
        return bool(self.spans) and self._ended_ms() < math.inf

    def start_task(self, t_ms: float, task: str, findings: Findings) -> None:
        if not self.marked_tasks and self.spans:
            self.spans.clear()
            findings.segments.clear()
            findings.fixations.clear()
            findings.withdrawn = True
        if self.spans and (previous := self.spans[-1]).end_ms is None:
            previous.end_ms, previous.reported = max(t_ms, previous.start_ms), False
        self.spans.append(_Span(self.marked_tasks, task, t_ms))
        self.marked_tasks += 1
        if len(self.spans) > MOST_HELD_TASKS:
            self._finish_first(findings)

    def end_task(self, t_ms: float, task: str, response: Response, findings: Findings) -> None:
        """A task that never started starts where the one before ended, or with the first sample."""
        if not self.marked_tasks and self.spans:
            self.spans[0].task, self.marked_tasks = task, 1
        unanswered = [span for span in self.spans[-2:] if span.response is None]
        span = next((span for span in unanswered if span.task == task), None)
        if span is None:
            if any(span.end_ms is None for span in unanswered):
                raise MarkerError("an end marker for a task other than the one under way")
            if self.last_end and self.last_end[0] == task:
                raise MarkerError("a different end marker for a task that has already ended")
            self.start_task(min(t_ms, self.last_end[1]) if self.last_end else t_ms, task, findings)
            span = self.spans[-1]
        span.end_ms, span.response, span.reported = max(t_ms, span.start_ms), response, False
        self.last_end = task, span.end_ms
        self._finish_passed(findings)

    def show(self, screen: Screen, findings: Findings) -> None:
        insort(self.screens, screen, key=_time)
        self.boxes += _weight(screen)
        self._touch(screen.t_ms, math.inf)
        if self.boxes > MOST_HELD_BOXES and len(self.screens) > 1:
            self._release(self.screens[len(self.screens) // 2].t_ms, findings)

    def add_samples(self, samples: Floats, findings: Findings) -> None:
        """Stops at each sample that finishes a task or fills the hold, so the chunking cannot matter."""
        while samples.shape[1]:
            if not self.marked_tasks and not self.spans:
                self.spans.append(_Span(0, None, float(samples[0, 0])))
            t = samples[0, : MOST_HELD_SAMPLES - len(self.held) // _SAMPLE_BYTES]
            if self.awaits_samples and (passing := t > self._ended_ms()).any():
                t = t[: passing.argmax() + 1]
            self.held += samples[:, : len(t)].T.tobytes()
            samples = samples[:, len(t) :]
            self.newest_ms = float(t[-1])
            self._touch(float(t.min()), float(t.max()))
            self._finish_passed(findings)
            if len(self.held) == MOST_HELD_SAMPLES * _SAMPLE_BYTES:
                middle_ms = float(np.median(self._held_samples()[0]))
                self._release(math.nextafter(middle_ms, math.inf), findings)

    def report(self, findings: Findings, *, unfinished: bool = False) -> None:
        """Add provisional reports on the tasks that have changed; on one under way only if asked."""
        for span in self.spans:
            if not span.reported and (unfinished or span.end_ms is not None):
                span.reported = True
                self._conclude(copy.copy(span), findings, final=False)

    def close(self, findings: Findings, t_ms: float | None = None) -> None:
        """Make every task final and drop the samples. Without `t_ms`, the task under way may yet go on."""
        while self.spans and self.spans[0].end_ms is not None:
            self._finish_first(findings)
        if self.spans:
            span = self.spans[0]
            if t_ms is not None:
                span.end_ms = max(t_ms, self._reached_ms(span))
            self._conclude(span, findings, final=True)
        self.held.clear()
        self._drop_screens(self.screens[-1].t_ms if self.screens else 0.0)
        if t_ms is not None:
            self.spans.clear()

    def _ended_ms(self) -> float:
        """When the first task ended. One cut short by the next waits for its own marker until that ends too."""
        span = self.spans[0]
        sure = span.response is not None or (len(self.spans) > 1 and self.spans[1].end_ms is not None)
        return span.end_ms if sure and span.end_ms is not None else math.inf

    def _reached_ms(self, span: _Span) -> float:
        stamps = np.frombuffer(bytes(self.held))[::3]
        return float(stamps.max(initial=span.start_ms if span.measured_ms is None else span.measured_ms))

    def _touch(self, from_ms: float, to_ms: float) -> None:
        """What is held of that time has changed, so reports on it are out of date."""
        for span in self.spans:
            if span.end_ms is None or (span.start_ms <= to_ms and from_ms <= span.end_ms):
                span.reported = False

    def _finish_passed(self, findings: Findings) -> None:
        while self.spans and self.newest_ms is not None and self.newest_ms > self._ended_ms():
            self._finish_first(findings)

    def _finish_first(self, findings: Findings) -> None:
        span = self.spans.pop(0)
        end_ms = self._conclude(span, findings, final=True)
        before_ms = min(end_ms, self.spans[0].start_ms) if self.spans else end_ms
        self._drop_samples(before_ms)
        self._drop_screens(before_ms)

    def _release(self, before_ms: float, findings: Findings) -> None:
        while self.spans and (end_ms := self.spans[0].end_ms) is not None and end_ms < before_ms:
            self._finish_first(findings)
        if self.spans and self.spans[0].start_ms < before_ms:
            self._measure(self.spans[0], math.nextafter(before_ms, -math.inf), findings, last=False)
        self._drop_samples(before_ms)
        self._drop_screens(before_ms)

    def _conclude(self, span: _Span, findings: Findings, *, final: bool) -> float:
        if span.task is None and span.measured_ms is None and self.held:
            span.start_ms = float(self._held_samples()[0].min())
        end_ms = self._reached_ms(span) if span.end_ms is None else span.end_ms
        tally = self._measure(span, end_ms, findings, last=True)
        features = tally.features(end_ms - span.start_ms, self.size_px)
        findings.segments[span.index] = Segment(
            span.index,
            span.task,
            span.start_ms,
            end_ms,
            final,
            span.response or Response(),
            features,
            tally.ink(),
            span.screens,
        )
        return end_ms

    def _measure(self, span: _Span, to_ms: float, findings: Findings, *, last: bool) -> Tally:
        """Take in the held samples up to and including `to_ms`. Replaces the span's fields, never changes them."""
        from_ms = span.start_ms if span.measured_ms is None else span.measured_ms
        samples = self._held_samples()
        samples = in_time_order(samples.compress((samples[0] >= from_ms) & (samples[0] <= to_ms), axis=1))
        screens = self.screens[self._shown_at(from_ms) : bisect_right(self.screens, to_ms, key=_time)]
        span.detection, fixations = (span.detection or Detection(self.detector)).advance(samples, last=last)
        span.tally = tally = copy.copy(span.tally or Tally())
        tally.add_samples(samples, screens, self.size_px)
        # Fixations left over from the part before lie in the last screen of that part.
        tally.add_fixations(fixations, [Screen(-math.inf, s.areas) for s in screens[:1] if span.parts] + screens)
        tally.add_screens(screens, from_ms, to_ms)
        unseen = [screen for screen in screens if screen.t_ms < to_ms and screen not in span.screens[-1:]]
        span.screens = (span.screens + unseen)[:MOST_REPORTED_SCREENS]
        findings.fixations[span.index, span.parts] = fixations
        span.parts += 1
        span.measured_ms = max(from_ms, to_ms)
        return tally

    def _held_samples(self) -> Floats:
        return np.frombuffer(bytes(self.held)).reshape(-1, 3).T

    def _shown_at(self, t_ms: float) -> int:
        return max(bisect_right(self.screens, t_ms, key=_time) - 1, 0)

    def _drop_samples(self, before_ms: float) -> None:
        rows = self._held_samples().T
        self.held = bytearray(rows.compress(rows[:, 0] >= before_ms, axis=0).tobytes())
        self._touch(-math.inf, before_ms)

    def _drop_screens(self, before_ms: float) -> None:
        first = self._shown_at(before_ms)
        self.boxes -= sum(map(_weight, self.screens[:first]))
        del self.screens[:first]


def _weight(screen: Screen) -> int:
    return 8 + sum(map(len, screen.areas.values()))
