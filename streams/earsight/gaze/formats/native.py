"""Earsight's own gaze events, as JSON Lines or a JSON array."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import msgspec

from earsight.files.documents import json_lines, loads
from earsight.files.options import ReadOptions
from earsight.files.probe import Probe, Reader
from earsight.files.sources import Source
from earsight.gaze.events import GazeEvent, Samples

CHUNK_SAMPLES = 2000
NO_TIME = "sample without a time"
_SAMPLE_FIELDS = ("t_ms", "x", "y")
_BATCH_SAMPLES = 50_000
_decoder: msgspec.json.Decoder[GazeEvent] = msgspec.json.Decoder(GazeEvent)


@dataclass(frozen=True)
class GazeEvents:
    """Events in the order in which they are to be sent."""

    events: list[GazeEvent]


def events(options: ReadOptions, probe: Probe) -> Reader[GazeEvents] | None:
    records = probe.records("type", "worker", "recording")
    if records is None:
        return None
    if options.worker or options.screen or options.tasks:
        probe.remarks.append("names its own workers, screens and tasks, so the options do not apply")

    def decoded(source: Source) -> Iterator[GazeEvent]:
        value: Any
        for value in records(source) if records.path is not None else json_lines(source, _decode):
            try:
                yield value if isinstance(value, GazeEvent) else _mended(source, value)
            except msgspec.ValidationError:
                source.skip("invalid gaze event")

    return lambda source: batched(decoded(source))


def batched(stream: Iterator[GazeEvent]) -> Iterator[GazeEvents]:
    batch: list[GazeEvent] = []
    samples = 0
    for event in stream:
        batch.extend(_chunks(event) if isinstance(event, Samples) else [event])
        samples += len(event.t_ms) + 10 if isinstance(event, Samples) else 10
        if samples >= _BATCH_SAMPLES:
            yield GazeEvents(batch)
            batch, samples = [], 0
    if batch:
        yield GazeEvents(batch)


def part(event: Samples, start: int, stop: int) -> Samples:
    span = slice(start, stop)
    return msgspec.structs.replace(event, t_ms=event.t_ms[span], x=event.x[span], y=event.y[span])


def _chunks(event: Samples) -> list[Samples]:
    """An event with a `seq` stays whole, since its parts would look like repeats of each other."""
    if event.seq is not None or len(event.t_ms) <= CHUNK_SAMPLES:
        return [event]
    return [part(event, start, start + CHUNK_SAMPLES) for start in range(0, len(event.t_ms), CHUNK_SAMPLES)]


def _decode(line: bytes) -> Any:
    try:
        return _decoder.decode(line)
    except msgspec.DecodeError:
        return loads(line)


def _mended(source: Source, fields: Any) -> GazeEvent:
    """Takes numbers written as text, and leaves out only those of an event's samples that have no time."""
    columns = [fields.get(name) for name in _SAMPLE_FIELDS] if isinstance(fields, dict) else [None]
    lists = [column for column in columns if isinstance(column, list)]
    if len(lists) == len(_SAMPLE_FIELDS) and len({len(column) for column in lists}) == 1:
        timed = [t_ms is not None for t_ms in lists[0]]
        source.skip(NO_TIME, timed.count(False))
        fields = fields | {name: list(compress(fields[name], timed)) for name in _SAMPLE_FIELDS}
    event: GazeEvent = msgspec.convert(fields, GazeEvent, strict=False)
    return event
