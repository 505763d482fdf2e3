"""Plain tables of time, x and y, and what trackers' tables have in common with them."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from earsight.files.columns import Columns, key
from earsight.files.options import ReadOptions
from earsight.files.probe import Probe, Table
from earsight.files.sources import Source
from earsight.files.times import instants
from earsight.files.values import flags, numbers, pixels, text, ticks
from earsight.gaze.formats.eyes import Floats, gaze, in_pixels, point
from earsight.gaze.formats.recordings import Trace
from earsight.gaze.formats.trace import Origin, Stretch, by_recording, by_task, required_screen

MS_PER_UNIT = {"s": 1e3, "ms": 1.0, "\u00b5s": 1e-3, "ns": 1e-6}
_UNIT_WORDS = {
    "s": "s|sec|secs|seconds",
    "ms": "ms|msec|millis|milliseconds",
    "\u00b5s": "us|\u03bcs|usec|micros|microseconds",
    "ns": "ns|nanoseconds",
}
# Trackers sample 4 to 2,500 times a second, so the usual step between samples gives the unit away.
_STEP_BELOW = {"s": 0.3, "ms": 300, "\u00b5s": 3e5, "ns": np.inf}
_CLOCKS = ("t", "time", "timestamp", "ts", "elapsed")
_TIMES = [clock + unit for words in (*_UNIT_WORDS.values(), "") for unit in words.split("|") for clock in _CLOCKS]


def _eye(side: str) -> dict[str, str]:
    names = "{s}{a} {a}{s} {i}{a} {a}{i} {s}gaze{a} gaze{s}{a} gaze{a}{s} {s}eye{a}"
    axes = {f"{side}_{axis}": names.format(s=side, i=side[0], a=axis) for axis in "xy"}
    return axes | {f"{side}_valid": f"{side}valid valid{side} {side}validity validity{side}"}


_COLUMNS = Columns(
    {
        "time": " ".join(_TIMES),
        **{a: f"{a} gaze{a} {a}px gaze{a}px {a}gaze gazepoint{a} pos{a} {a}pos {a}pix" for a in "xy"},
        **_eye("left"),
        **_eye("right"),
        "valid": "valid isvalid validity",
        "worker": "worker workerid participant participantid subject subjectid",
        "recording": "recording recordingid session sessionid",
        "task": "task taskid trial trialid stimulus",
    },
    ["time", "x|left_x|right_x", "y|left_y|right_y"],
)


def table(options: ReadOptions, probe: Probe) -> Trace | None:
    found = probe.chosen(_COLUMNS, options.columns)
    if found is None:
        return None
    first = found.first_rows(probe.source)
    unit = time_unit(probe, found, first)
    seen = np.abs(_positions(first))
    shares = np.isfinite(seen).any() and np.nanmedian(seen) <= 1 and bool(np.nanmax(seen % 1))
    screen = required_screen(probe.source, options) if shares else None
    if not options.screen:
        probe.remarks.append("gives no screen size: pass --screen if you know it")

    def stretches(source: Source) -> Iterator[Stretch]:
        for block in found.rows(source):
            for worker, recording, rows in by_recording(block):
                positions = in_pixels(_positions(rows), screen) if screen else _positions(rows)
                tasks = text(rows["task"]).fill_null("") if "task" in found else None
                samples = np.vstack([milliseconds(source, rows["time"], unit), positions])
                yield from by_task(Origin(worker, recording), samples, tasks)

    return Trace(stretches, shared=True, has_ids=not key(found.headings.get("recording", "")).startswith("session"))


def time_unit(probe: Probe, found: Table, first: pa.Table) -> str | None:
    """The unit in the heading, or else the one that makes a tracker's rate; None for times of day."""
    times = [rows["time"] for _, _, rows in by_recording(first)]
    if pa.types.is_timestamp(first["time"].type) or np.isnan(numbers(first["time"])).all():
        return None
    heading = key(found.headings["time"])
    for unit, words in _UNIT_WORDS.items():
        if heading != "ts" and re.fullmatch(rf".*(?:^t|^ts|time|stamp|elapsed)(?:{words})", heading):
            return unit
    steps = np.concatenate([np.diff(np.unique(ticks(column))) for column in times])
    step = np.median(steps[steps > 0]) if (steps > 0).any() else 1
    unit = next(unit for unit, below in _STEP_BELOW.items() if step < below)
    probe.remarks.append(f"times taken to be in {unit}")
    return unit


def milliseconds(source: Source, column: pa.ChunkedArray, unit: str | None, *, whole: bool = False) -> Floats:
    """Rounded to the microsecond, so that the same instant in any unit is the same number."""
    t_ms = ticks(column, whole=whole) * MS_PER_UNIT[unit] if unit else instants(source, column).seconds * 1e3
    return np.round(t_ms, 3)


def eye(rows: pa.Table, prefix: str, valid: Floats | None = None, *, whole: bool = False) -> Floats:
    """The point in the columns `prefix` x and y, which is lost throughout if the table has none."""
    x, y = (
        pixels(rows[role], whole=whole) if role in rows.column_names else np.full(rows.num_rows, np.nan)
        for role in (f"{prefix}x", f"{prefix}y")
    )
    return point(x, y, 1 if valid is None else valid)


def _positions(rows: pa.Table) -> Floats:
    """Exactly (0, 0) is how many programs write a lost sample."""
    valid = {role: flags(rows[role]) for role in rows.column_names if role.endswith("valid")}
    points = [eye(rows, prefix, valid.get(f"{prefix}valid")) for prefix in ("left_", "right_", "")]
    return gaze(*(np.where((each == 0).all(axis=0), np.nan, each) for each in points))
