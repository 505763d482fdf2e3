"""jsPsych's data, as CSV or JSON, from experiments that use its WebGazer extension."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from earsight.files.columns import Columns
from earsight.files.options import ReadOptions
from earsight.files.probe import PassOver, Probe, Table
from earsight.files.sources import Source
from earsight.files.values import each_row
from earsight.gaze.events import Areas, Extent, Position
from earsight.gaze.formats.recordings import Trace
from earsight.gaze.formats.trace import NO_SAMPLES, Cue, Origin, Stretch

_COLUMNS = Columns(
    {
        "index": "trialindex",
        "end_ms": "timeelapsed",
        "type": "trialtype",
        "rt_ms": "rt",
        "width": "width",
        "height": "height",
        "gaze": "webgazerdata",
        "targets": "webgazertargets",
        "task": "trialname taskid task",
        "answer": "response",
        "correct": "correct",
        "worker": "worker workerid subject subjectid participant participantid prolificpid",
    },
    ["index", "end_ms", "type|gaze"],
)
_NUMBERS = ("index", "end_ms", "rt_ms", "width", "height")
_CHOICES = re.compile(r"(?i)(?!.*stimulus).*(choice|option|answer|btn|button)")


class _Point(msgspec.Struct, gc=False):
    t: float | None = None
    x: float | None = None
    y: float | None = None


class _Target(msgspec.Struct):
    x: Position
    y: Position
    width: Extent
    height: Extent


def jspsych(options: ReadOptions, probe: Probe) -> Trace | None:
    found = probe.table(_COLUMNS)
    if found is None:
        return None
    if "gaze" not in found and not probe.json:
        raise PassOver("it is jsPsych data without a webgazer_data column")
    return Trace(lambda source: _stretches(source, found), "webcam")


def _stretches(source: Source, found: Table) -> Iterator[Stretch]:
    """A trial's gaze is timed from its start, and the trial itself by its end."""
    origin, previous = Origin(), -math.inf
    trials = (row for rows in found.rows(source) for row in each_row(rows, _NUMBERS, ["correct"], whole=True))
    for written, values in trials:
        cells = {role: cell for role, cell in written.items() if cell != "null"}
        if values["index"] < previous:
            origin = Origin(part=origin.part + 1)
        previous = values["index"]
        origin = replace(origin, worker=origin.worker or cells.get("worker"))
        if cells.get("type") == "browser-check" and values["width"] > 0 and values["height"] > 0:
            origin = replace(origin, screen=(values["width"], values["height"]))
        try:
            points = msgspec.json.decode(cells.get("gaze", "[]"), type=list[_Point] | None)
            areas = _areas(cells.get("targets", "{}"))
        except (msgspec.DecodeError, RecursionError):
            source.skip("malformed JSON")
            continue
        if not points:
            source.skip("trial without gaze")
            continue
        samples = np.array([(each.t, each.x, each.y) for each in points], np.float64).T
        start_ms = values["end_ms"] - np.fmax(values["rt_ms"], np.fmax.reduce(samples[0]))
        samples[0] += start_ms
        task = cells.get("task") or f"trial {values['index']:.0f}"
        correct = None if math.isnan(values["correct"]) else bool(values["correct"])
        yield Stretch(origin, samples, Cue(start_ms, task, areas, cells.get("answer"), correct=correct))
        yield Stretch(origin, NO_SAMPLES, Cue(values["end_ms"], None))


def _areas(targets: str) -> Areas:
    """A target is one of the choices if its selector says so, and otherwise part of the question."""
    areas: Areas = {}
    for selector, box in msgspec.json.decode(targets, type=dict[str, _Target]).items():
        area = "choices" if _CHOICES.match(selector) else "question"
        areas.setdefault(area, []).append((box.x, box.y, box.width, box.height))
    return areas
