"""One point of gaze from two eyes, and the trackers' own messages as samples.

The functions that take `Values` work alike on one sample's numbers and on whole columns.
"""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Values = float | Floats
Screen = tuple[float, float]

GAZEPOINT_FIELDS = ("TIME", *(f"{eye}POG{part}" for eye in "LRBF" for part in "XYV"))
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')


class Sample(NamedTuple):
    """Pixels from the top left; both are None where no eye was seen."""

    t_ms: float
    x: float | None
    y: float | None


def point(x: Values, y: Values, valid: Values = 1) -> Floats:
    """x and y stacked, both NaN if either is or if `valid` is 0."""
    return np.where(np.isfinite(x) & np.isfinite(y) & (np.asarray(valid) != 0), np.array([x, y]), np.nan)


def gaze(left: Floats, right: Floats, combined: Floats | None = None) -> Floats:
    """The valid eye where only one is; otherwise the tracker's `combined` point, or else the eyes' mean."""
    one_eye = np.isnan(left) != np.isnan(right)
    both = (left + right) / 2
    if combined is not None:
        both = np.where(np.isnan(combined), both, combined)
    return np.where(one_eye, np.fmax(left, right), both)


def in_pixels(shares: Floats, screen: Screen) -> Floats:
    return np.array([shares[0] * screen[0], shares[1] * screen[1]])


def gazepoint_gaze(fields: Mapping[str, Values], screen: Screen) -> Floats:
    """The filtered point `FPOG` serves only where the tracker was not asked for any other."""
    absent = fields["TIME"] * np.nan
    left, right, best, filtered = (point(*(fields.get(f"{eye}POG{part}", absent) for part in "XYV")) for eye in "LRBF")
    unfiltered = np.any([np.isfinite(fields.get(f"{eye}POGX", absent)) for eye in "LRB"], axis=0)
    return in_pixels(gaze(left, right, np.where(unfiltered, best, filtered)), screen)


def gazepoint_attributes(message: str) -> dict[str, str]:
    """The attributes of one Open Gaze API message, such as `<ACK ID="SCREEN_SIZE" WIDTH="1920" ... />`."""
    return dict(_ATTRIBUTE.findall(message))


def gazepoint_sample(message: str, screen: Screen) -> Sample | None:
    """None unless the message is a `REC` with a time."""
    attributes = gazepoint_attributes(message) if message.lstrip().startswith("<REC") else {}
    fields = {name: _number(attributes.get(name)) for name in GAZEPOINT_FIELDS}
    return _sample(fields["TIME"] * 1000, gazepoint_gaze(fields, screen))


def tobii_sample(fields: Mapping[str, Any], screen: Screen) -> Sample | None:
    """From the dictionary that the Tobii Pro SDK passes to a gaze callback, on the device's clock."""

    def seen(eye: str) -> Floats:
        x, y = fields[f"{eye}_gaze_point_on_display_area"]
        return point(_number(x), _number(y), fields[f"{eye}_gaze_point_validity"])

    left, right = seen("left"), seen("right")
    return _sample(_number(fields.get("device_time_stamp")) / 1000, in_pixels(gaze(left, right), screen))


def _sample(t_ms: float, position: Floats) -> Sample | None:
    if not math.isfinite(t_ms):
        return None
    return Sample(t_ms, None, None) if np.isnan(position[0]) else Sample(t_ms, *position.tolist())


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan
