"""Earsight's own gaze events, as JSON Lines or a JSON array."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from earsight.files.documents import json_lines, loads
from earsight.files.options import ReadOptions
from earsight.files.probe import Probe, Reader
from earsight.files.sources import Source
from earsight.gaze.events import GazeEvent, Samples

CHUNK_SAMPLES = 2000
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
        if records.path is None:
            yield from json_lines(source, _decode)
            return
        for record in records(source):
            try:
                yield msgspec.convert(record, GazeEvent)
            except msgspec.ValidationError:
                source.skip("invalid record")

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


def _decode(line: bytes) -> GazeEvent:
    try:
        return _decoder.decode(line)
    except msgspec.DecodeError:
        event: GazeEvent = msgspec.convert(loads(line), GazeEvent)
        return event
