"""Tobii Pro Lab's data export, and logs of the Tobii Pro SDK's samples."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from earsight.files.columns import Columns, key
from earsight.files.options import ReadOptions
from earsight.files.probe import PassOver, Probe
from earsight.files.sources import Source
from earsight.files.values import flags, keep, numbers, text
from earsight.gaze.formats.eyes import Floats, Screen, gaze, in_pixels, point
from earsight.gaze.formats.recordings import Trace
from earsight.gaze.formats.tabular import eye, milliseconds, time_unit
from earsight.gaze.formats.trace import Origin, Stretch, by_recording, by_task, required_screen

_EYES = ("left", "right")
_POINTS = {f"{side}_{axis}".lstrip("_"): f"gazepoint{side}{axis}" for side in ("", *_EYES) for axis in "xy"}
_PRO_LAB = Columns(
    {
        "time": "recordingtimestamp",
        **{role: f"{name}dacspx {name}adcspx {name}" for role, name in _POINTS.items()},
        **{f"{side}_valid": f"validity{side}" for side in _EYES},
        "sensor": "sensor",
        "event": "event",
        "worker": "participantname",
        "recording": "recordingname",
        "width": "recordingresolutionwidth",
        "height": "recordingresolutionheight",
        "task": "presentedstimulusname presentedmedianame",
    },
    ["time"],
)
_SDK = Columns(
    {
        "time": "devicetimestamp systemtimestamp",
        **{side: f"{side}gazepointondisplayarea" for side in _EYES},
        **{f"{side}_{axis}": f"{side}gazepointondisplayarea{axis}" for side in _EYES for axis in "xy"},
        **{f"{side}_valid": f"{side}gazepointvalidity" for side in _EYES},
    },
    ["time", "left|right|left_x|right_x"],
)
_CALIBRATION = "Eyetracker Calibration"
_PAIR = r"^\W*?(?P<x>[-\w.+]+)[,;\s]+(?P<y>[-\w.+]+)\W*$"


def pro_lab(options: ReadOptions, probe: Probe) -> Trace | None:
    found = probe.table(_PRO_LAB)
    if found is None:
        return None
    not_pixels = [role for role in _POINTS if key(found.headings.get(role, "")).endswith(("mm", "norm"))]
    if not any(role in found and role not in not_pixels for role in _POINTS):
        raise PassOver("it is a Pro Lab export without gaze points in pixels: export Gaze point X and Y too")
    first = found.first_rows(probe.source)
    unit = time_unit(probe, found, first.filter(_is_sample(first)))

    def stretches(source: Source) -> Iterator[Stretch]:
        for block in found.rows(source):
            block = keep(source, block.drop_columns(not_pixels), _is_sample(block), "mouse or event row")
            for worker, recording, rows in by_recording(block):
                t_ms = milliseconds(source, rows["time"], unit, whole=unit != "s")
                samples = np.vstack([t_ms, _pro_lab_gaze(rows)])
                tasks = text(rows["task"]).fill_null("") if "task" in found else None
                tasks = tasks and pc.if_else(pc.equal(tasks, _CALIBRATION), "", tasks)
                yield from by_task(Origin(worker, recording, screen=_resolution(rows)), samples, tasks)

    return Trace(stretches, "Tobii")


def sdk(options: ReadOptions, probe: Probe) -> Trace | None:
    found = probe.table(_SDK)
    if found is None:
        return None
    screen = required_screen(probe.source, options)

    def seen(rows: pa.Table, side: str) -> Floats:
        valid = flags(rows[f"{side}_valid"]) if f"{side}_valid" in found else np.ones(rows.num_rows)
        if side not in found:
            return eye(rows, f"{side}_", valid)
        x, y = pc.extract_regex(rows[side], _PAIR).flatten()
        return point(numbers(x), numbers(y), valid)

    def stretches(source: Source) -> Iterator[Stretch]:
        source.is_log = True
        for rows in found.rows(source):
            positions = in_pixels(gaze(seen(rows, "left"), seen(rows, "right")), screen)
            yield Stretch(Origin(), np.vstack([milliseconds(source, rows["time"], "\u00b5s"), positions]))

    return Trace(stretches, "Tobii")


def _is_sample(rows: pa.Table) -> pa.ChunkedArray:
    """Other rows have no gaze either, and would pass for blinks."""
    if "sensor" in rows.column_names:
        return pc.match_substring(rows["sensor"], "eye", ignore_case=True)
    if validity := [role for role in rows.column_names if role.endswith("_valid")]:
        return pc.is_valid(pc.coalesce(*(text(rows[role]) for role in validity)))
    return pc.is_null(text(rows["event"])) if "event" in rows.column_names else pc.is_valid(rows["time"])


def _pro_lab_gaze(rows: pa.Table) -> Floats:
    def valid(side: str) -> Floats:
        if f"{side}_valid" not in rows.column_names:
            return np.ones(rows.num_rows)
        return numbers(pc.not_equal(pc.utf8_lower(text(rows[f"{side}_valid"])), "invalid"))

    left, right = valid("left"), valid("right")
    seen = {"left_": left, "right_": right, "": left + right}
    return gaze(*(eye(rows, prefix, validity, whole=True) for prefix, validity in seen.items()))


def _resolution(rows: pa.Table) -> Screen | None:
    sides = [float(numbers(rows[side][:1], whole=True)[0]) for side in ("width", "height") if side in rows.column_names]
    return (sides[0], sides[1]) if len(sides) == 2 and sides[0] > 0 and sides[1] > 0 else None
