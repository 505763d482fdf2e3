"""From a recording's events to its tasks and fixations, with no server."""

from collections.abc import Iterable
from itertools import groupby
from typing import cast

import msgspec
import numpy as np

from earsight.errors import BadInput
from earsight.gaze.batches import pack_samples, unpack_samples
from earsight.gaze.events import (
    MAX_ABS_PX,
    GazeEvent,
    Label,
    Layout,
    RecordingEnd,
    RecordingStart,
    Samples,
    TaskEnd,
    TaskStart,
)
from earsight.gaze.task import Task
from earsight_models.gaze.measures import Detector, Response, Screen
from earsight_models.gaze.segmentation import Findings, MarkerError, Segment, Segmenter


class Recording(msgspec.Struct):
    """State plus events in, state plus findings out. `snapshot` and `resume` may come between any two events."""

    worker: str
    recording: str
    segmenter: Segmenter
    practice: bool = False

    def apply(self, event: GazeEvent | bytes, findings: Findings) -> None:
        """Samples may also come packed. Labels are not part of this state, and pass through."""
        match event:
            case Samples():
                self.apply(pack_samples(event), findings)
            case bytes():
                samples = unpack_samples(event).T.copy()
                samples[1:, ~(np.abs(samples[1:]) <= MAX_ABS_PX).all(axis=0)] = np.nan
                self.segmenter.add_samples(samples, findings)
            case Layout():
                self.segmenter.show(Screen(event.t_ms, event.areas), findings)
            case TaskStart():
                self.segmenter.start_task(event.t_ms, event.task, findings)
            case TaskEnd():
                response = Response(event.answer, event.confidence, event.correct)
                try:
                    self.segmenter.end_task(event.t_ms, event.task, response, findings)
                except MarkerError as error:
                    raise BadInput(str(error)) from None
            case RecordingStart():
                self.segmenter.size_px, self.practice = event.screen, event.practice
            case RecordingEnd():
                self.segmenter.close(findings, event.t_ms)

    def catch_up(self, events: Iterable[GazeEvent | bytes], findings: Findings) -> None:
        """The same as applying each, but faster for many small pieces of samples."""
        for packed, group in groupby(events, lambda event: isinstance(event, bytes)):
            for event in [b"".join(cast(Iterable[bytes], group))] if packed else group:
                self.apply(event, findings)

    def task(self, segment: Segment) -> Task:
        return Task(
            worker=self.worker,
            recording=self.recording,
            index=segment.index,
            task=segment.task or self.recording,
            start_ms=segment.start_ms,
            end_ms=segment.end_ms,
            final=segment.final,
            practice=self.practice,
            answer=segment.response.answer,
            confidence=segment.response.confidence,
            correct=segment.response.correct,
            gaze=segment.features,
            packed_ink=segment.ink,
        )

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @staticmethod
    def resume(worker: str, recording: str, detector: Detector, snapshot: bytes | None = None) -> "Recording":
        if snapshot is None:
            return Recording(worker, recording, Segmenter(detector))
        return msgspec.msgpack.decode(snapshot, type=Recording)


def tasks_of(events: Iterable[GazeEvent], detector: str = Detector.AUTO) -> list[Task]:
    """The labelled tasks of one or more whole recordings, recording by recording."""
    recordings: dict[tuple[str, str], tuple[Recording, Findings]] = {}
    labels: dict[tuple[str, str, str], bool] = {}
    for event in events:
        key = event.worker, event.recording
        if key not in recordings:
            recordings[key] = Recording.resume(*key, Detector(detector)), Findings()
        recording, findings = recordings[key]
        recording.apply(event, findings)
        if isinstance(event, Label):
            labels[*key, event.task] = event.correct
    tasks = []
    for key, (recording, findings) in recordings.items():
        recording.segmenter.close(findings)
        for index in sorted(findings.segments):
            task = recording.task(findings.segments[index])
            tasks.append(msgspec.structs.replace(task, correct=labels.get((*key, task.task), task.correct)))
    return tasks
