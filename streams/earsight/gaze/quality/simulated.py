"""The simulated crowd as gaze events, for the demo and for load tests."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from earsight.gaze.events import GazeEvent, Layout, RecordingEnd, RecordingStart, Samples, TaskEnd, TaskStart
from earsight_models.gaze.simulate import CHOICES, QUESTION, SCREEN, Crowd, Recording, recordings


class _Owner(TypedDict):
    worker: str
    recording: str


def events(crowd: Crowd, labelled_workers: int | None = None, gold_every: int = 0) -> Iterator[GazeEvent]:
    """Every recording in turn. Past the first `labelled_workers`, only each `gold_every`th task has a label."""
    for recording in recordings(crowd):
        labelled = labelled_workers is None or recording.worker < labelled_workers
        yield from recording_events(recording, label_every=1 if labelled else gold_every)


def recording_events(recording: Recording, label_every: int = 1, samples_per_event: int = 4096) -> Iterator[GazeEvent]:
    """One recording in time order. With `label_every` 0 no task has a label."""
    owner = _Owner(worker=f"worker-{recording.worker:03}", recording=f"simulated-{recording.worker:03}")

    def samples(low: int, high: int) -> Iterator[Samples]:
        for start in range(low, high, samples_per_event):
            part = slice(start, min(start + samples_per_event, high))
            t_ms, x, y = (column[part].tolist() for column in (recording.t_ms, recording.x, recording.y))
            yield Samples(**owner, t_ms=t_ms, x=x, y=y)

    yield RecordingStart(**owner, screen=SCREEN, tracker="simulated")
    yield Layout(**owner, t_ms=0.0, areas={"question": [QUESTION], "choices": list(CHOICES)})
    starts = np.searchsorted(recording.t_ms, [*recording.start_ms, np.inf])
    ends = np.searchsorted(recording.t_ms, recording.end_ms, side="right")
    for index, question in enumerate(recording.question):
        task = f"question-{question:03}"
        labelled = label_every > 0 and (index + 1) % label_every == 0
        yield TaskStart(**owner, t_ms=float(recording.start_ms[index]), task=task)
        yield from samples(starts[index], ends[index])
        yield TaskEnd(
            **owner,
            t_ms=float(recording.end_ms[index]),
            task=task,
            answer="ABCD"[recording.answer[index]],
            confidence=float(recording.confidence[index]),
            correct=bool(recording.correct[index]) if labelled else None,
        )
        yield from samples(ends[index], starts[index + 1])
    yield RecordingEnd(**owner, t_ms=float(recording.t_ms[-1]))
