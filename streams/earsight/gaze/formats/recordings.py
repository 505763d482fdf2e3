"""Turns the stretches of a tracker's file into gaze events, the same ones however the file was cut up."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import xxhash

from earsight.files.options import ReadOptions
from earsight.files.sources import Source
from earsight.gaze import events
from earsight.gaze.events import MAX_ABS_T_MS, MAX_ANSWER_CHARS, GazeEvent
from earsight.gaze.formats.eyes import Floats
from earsight.gaze.formats.native import CHUNK_SAMPLES, NO_TIME, GazeEvents, batched
from earsight.gaze.formats.task_table import TaskRow, rows_about, schedule
from earsight.gaze.formats.trace import NO_SAMPLES, Cue, Origin, Stretch

ID_SAMPLES = 100_000
_NAME_CHARS = events.MAX_NAME_CHARS - 16
_TRIAL_GAP_MS = 1000.0
_JITTER_MS = 50.0
_RESTART_SAMPLES = 10


@dataclass(frozen=True)
class Trace:
    """How to read one file.

    In a `shared` table the rows of several recordings may alternate, and its workers outrank `--worker`.
    With `has_ids`, the recordings' names are their ids.
    """

    stretches: Callable[[Source], Iterator[Stretch]]
    tracker: str | None = None
    shared: bool = False
    has_ids: bool = False


def read_trace(trace: Trace, options: ReadOptions, tasks: list[TaskRow], source: Source) -> Iterator[GazeEvents]:
    def stream() -> Iterator[GazeEvent]:
        recordings: dict[Origin, _Recording] = {}
        for stretch in trace.stretches(source):
            if stretch.origin not in recordings:
                if recordings and not trace.shared:
                    yield from recordings.popitem()[1].close()
                recordings[stretch.origin] = _Recording(source, trace, stretch.origin, options, tasks)
            yield from recordings[stretch.origin].add(stretch)
        for recording in recordings.values():
            yield from recording.close()

    empty = True
    for batch in batched(stream()):
        empty = False
        yield batch
    if empty and source.alone:
        raise source.error("holds no gaze samples with a time")
    source.skip("file without gaze samples", empty)


class _Recording:
    """Holds its events back until it has seen the samples from which its id is made."""

    def __init__(
        self, source: Source, trace: Trace, origin: Origin, options: ReadOptions, tasks: list[TaskRow]
    ) -> None:
        self._source, self._trace, self._origin = source, trace, origin
        self._worker = (origin.worker or options.worker) if trace.shared else (options.worker or origin.worker)
        self._screen = origin.screen or options.screen
        rows = rows_about(tasks, source, self._worker, origin.name)
        self._described = {row.cue.task: row.cue for row in rows if not row.timed}
        self._schedule = deque(schedule(rows))
        self._own_cues = not self._schedule
        self._names: dict[str, str] | None = None
        self._steps: list[Floats | Callable[..., GazeEvent]] = []
        self._pending = NO_SAMPLES
        self._count = 0
        self._last_ms = self._cue_ms = -np.inf
        self._shift_ms = 0.0
        self._task: tuple[Cue, str] | None = None
        self._showings: Counter[str | None] = Counter()
        self._has_layout = False

    def add(self, stretch: Stretch) -> Iterator[GazeEvent]:
        self._screen = stretch.origin.screen or self._screen
        cue, samples = stretch.cue, stretch.samples
        timed = np.abs(samples[0]) <= MAX_ABS_T_MS
        self._source.skip(NO_TIME, int((~timed).sum()))
        samples = samples[:, timed]
        if cue and self._own_cues and abs(cue.t_ms) <= MAX_ABS_T_MS:
            self._follow(cue, samples[0].min(initial=np.inf), stretch.ends_at_last_sample)
        samples[0] += self._shift_ms
        samples = self._in_order(samples)
        while self._schedule and samples.size and self._schedule[0].t_ms <= samples[0, -1]:
            before, samples = np.hsplit(samples, [np.searchsorted(samples[0], self._schedule[0].t_ms)])
            self._append(before)
            self._cue(self._schedule.popleft())
        self._append(samples)
        if self._count >= self._id_samples + CHUNK_SAMPLES:
            yield from self._release()

    def close(self) -> Iterator[GazeEvent]:
        if not self._count:
            return
        while self._schedule:
            self._cue(self._schedule.popleft())
        self._cue(Cue(self._last_ms, None))
        if self._described and not any(task in self._showings for task in self._described):
            raise self._source.error(
                "marks none of the tasks that the --tasks table names. Give that table start_ms and end_ms"
            )
        self._steps.append(partial(events.RecordingEnd, t_ms=self._cue_ms))
        yield from self._release()

    @property
    def _id_samples(self) -> int:
        """Many recordings may be open at once in a shared table, so there each holds back less."""
        return CHUNK_SAMPLES if self._trace.shared and self._origin != Origin() else ID_SAMPLES

    def _follow(self, cue: Cue, first_sample_ms: float, ends_at_last_sample: bool) -> None:
        if cue.task == (self._task and self._task[0].task):
            return
        if ends_at_last_sample:
            self._cue(Cue(self._last_ms, None))
        if first_sample_ms + self._shift_ms < self._last_ms - _JITTER_MS:
            # Each trial has a clock of its own, so it is laid after the one before.
            self._shift_ms = self._last_ms + _TRIAL_GAP_MS - min(cue.t_ms, first_sample_ms)
        self._cue(replace(cue, t_ms=cue.t_ms + self._shift_ms))

    def _in_order(self, samples: Floats) -> Floats:
        t_ms = samples[0]
        latest = np.maximum.accumulate(np.append(self._last_ms, t_ms))[:-1]
        if not (t_ms < latest).any():
            return samples
        behind = t_ms < latest - _TRIAL_GAP_MS
        if behind.sum() >= _RESTART_SAMPLES and 10 * (np.diff(t_ms) < 0).sum() < len(t_ms):
            raise self._source.error(
                f"its clock jumps back from {latest[behind][0]:.15g} ms to {t_ms[behind][0]:.15g} ms. "
                "If it holds several recordings or trials, give it a recording or task column"
            )
        samples = samples[:, np.argsort(t_ms, kind="stable")]
        late = int(np.searchsorted(samples[0], self._last_ms))
        self._source.skip("sample out of order", late)
        return samples[:, late:]

    def _append(self, samples: Floats) -> None:
        if not samples.size:
            return
        self._count += samples.shape[1]
        self._last_ms = samples[0, -1]
        pending = np.hstack([self._pending, samples])
        *chunks, rest = np.hsplit(pending, range(CHUNK_SAMPLES, pending.shape[1], CHUNK_SAMPLES))
        self._steps += chunks
        self._pending = rest.copy()

    def _cue(self, cue: Cue) -> None:
        if self._pending.size:
            self._steps.append(self._pending)
            self._pending = NO_SAMPLES
        self._cue_ms = t_ms = float(max(cue.t_ms, self._last_ms, self._cue_ms))
        if self._task:
            (ended, name), self._task = self._task, None
            end = partial(events.TaskEnd, answer=ended.answer and ended.answer[:MAX_ANSWER_CHARS])
            self._steps.append(partial(end, t_ms=t_ms, task=name, confidence=ended.confidence, correct=ended.correct))
        if cue.task is None:
            return
        if described := self._described.get(cue.task):
            known = {name: value for name, value in vars(described).items() if value is not None}
            cue = replace(cue, **known)
        self._showings[cue.task] += 1
        showing = self._showings[cue.task]
        name = str(cue.task)[:_NAME_CHARS] + (f"#{showing}" if showing > 1 else "")
        self._task = cue, name
        self._steps.append(partial(events.TaskStart, t_ms=t_ms, task=name))
        if cue.areas or self._has_layout:
            self._has_layout = bool(cue.areas)
            self._steps.append(partial(events.Layout, t_ms=t_ms, areas=cue.areas or {}))

    def _release(self) -> Iterator[GazeEvent]:
        if self._names is None:
            recording = self._id()
            self._names = {
                "worker": (self._worker or recording)[: events.MAX_NAME_CHARS],
                "recording": recording,
            }
            if self._screen:
                start = partial(events.RecordingStart, screen=self._screen, tracker=self._trace.tracker)
                self._steps.insert(0, start)
        steps, self._steps = self._steps, []
        for step in steps:
            yield (step if callable(step) else _samples(step))(**self._names)

    def _id(self) -> str:
        """The name alone would join different recordings, and the path would not survive a move."""
        name = (self._origin.name or self._source.stem)[:_NAME_CHARS]
        if self._trace.has_ids and self._origin.name:
            return name
        samples = np.hstack([step for step in self._steps if not callable(step)])[:, : self._id_samples]
        return f"{name}-{xxhash.xxh3_64_hexdigest(np.nan_to_num(samples, nan=-1).astype('<f8').tobytes())[:10]}"


def _samples(chunk: Floats) -> Callable[..., GazeEvent]:
    t_ms, x, y = chunk.tolist()
    for lost in np.flatnonzero(np.isnan(chunk[1:]).any(axis=0)).tolist():
        x[lost] = y[lost] = None
    return partial(events.Samples, t_ms=t_ms, x=x, y=y)
