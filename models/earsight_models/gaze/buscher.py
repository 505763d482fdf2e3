"""The fixation detector of Buscher, Dengel and van Elst (2008), made for 50 Hz.

Four consecutive samples within 30x30 px open a fixation. A sample joins while all members fit in 50x50 px.
Up to three consecutive misfits are outliers; a fourth closes the fixation, and those four may open the next.
At higher rates "four samples" means at least four that last 80 ms, as four do at 50 Hz.
"""

from typing import Any

import numpy as np

from earsight_models.gaze.blinks import longest_interval_ms
from earsight_models.gaze.members import FIELDS, emit, join
from earsight_models.kernel import Floats, kernel

OPENING_BOX_PX = 30.0
GROWING_BOX_PX = 50.0
RUN_SAMPLES = 4
RUN_MS = 80.0
# Bounds the samples held back when a tracker's clock sticks.
LONGEST_RUN_SAMPLES = 512

MEMORY = np.dtype([("fixation", FIELDS), ("box", [(side, np.float64) for side in ("left", "right", "top", "bottom")])])


@kernel
def scan(t: Floats, x: Floats, y: Floats, memory: Any, last: bool, out: Floats) -> tuple[int, int]:
    """Write finished fixations to `out`; return their number and the first sample still needed."""
    fixation, box = memory[0].fixation, memory[0].box
    found = 0
    first = 0  # of the run of samples that belong to no fixation yet
    i = 0
    while i < len(t):
        if fixation.members == 0:
            if not _fits(box, x[i], y[i], OPENING_BOX_PX, first == i):
                first += 1
                i = first
                continue
            if _is_run(t, first, i):
                if _has_blink(t, first, i):
                    first += 1
                    i = first
                    continue
                for member in range(first, i + 1):
                    join(fixation, t[member], x[member], y[member])
                first = i + 1
            i += 1
            continue
        period_ms = (fixation.end_ms - fixation.start_ms) / (fixation.members - 1)
        blinked = t[i] - (fixation.end_ms if first == i else t[i - 1]) > longest_interval_ms(period_ms)
        if not blinked and _fits(box, x[i], y[i], GROWING_BOX_PX, False):
            join(fixation, t[i], x[i], y[i])
            first = i = i + 1
        elif blinked or _is_run(t, first, i):
            found = emit(fixation, out, found)
            i = first
        else:
            i += 1
    if last:
        found = emit(fixation, out, found)
    return found, first


@kernel
def _fits(box: Any, x: float, y: float, side_px: float, afresh: bool) -> bool:
    """Grow the box around the point, unless that would make it larger than `side_px`."""
    if afresh:
        box.left = box.right = x
        box.top = box.bottom = y
    left, right, top, bottom = min(box.left, x), max(box.right, x), min(box.top, y), max(box.bottom, y)
    if right - left > side_px or bottom - top > side_px:
        return False
    box.left, box.right, box.top, box.bottom = left, right, top, bottom
    return True


@kernel
def _is_run(t: Floats, first: int, final: int) -> bool:
    """Each sample lasts one mean interval, so four at 50 Hz last 80 ms though their stamps span 60."""
    count = final - first + 1
    long_enough = (t[final] - t[first]) * count >= RUN_MS * (count - 1) - 1e-6
    return count >= LONGEST_RUN_SAMPLES or (count >= RUN_SAMPLES and bool(long_enough))


@kernel
def _has_blink(t: Floats, first: int, final: int) -> bool:
    widest_ms = 0.0
    for i in range(first, final):
        widest_ms = max(widest_ms, t[i + 1] - t[i])
    period_ms = (t[final] - t[first] - widest_ms) / (final - first - 1)
    return widest_ms > longest_interval_ms(period_ms)
