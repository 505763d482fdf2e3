"""A fixation in the making, as both detectors keep it: the span of its members and the sums of their positions."""

from typing import Any

import numpy as np

from earsight_models.kernel import Floats, kernel

FIELDS = [(name, np.float64) for name in ("members", "start_ms", "end_ms", "sum_x", "sum_y")]


@kernel
def join(fixation: Any, t_ms: float, x: float, y: float) -> None:
    if fixation.members == 0:
        fixation.start_ms, fixation.sum_x, fixation.sum_y = t_ms, 0.0, 0.0
    fixation.members += 1
    fixation.end_ms = t_ms
    fixation.sum_x += x
    fixation.sum_y += y


@kernel
def emit(fixation: Any, out: Floats, found: int) -> int:
    """Move it, if it has members, to row `found` of `out`, and return the new number of rows."""
    if fixation.members == 0:
        return found
    out[found, 0] = fixation.start_ms
    out[found, 1] = fixation.end_ms
    out[found, 2] = fixation.sum_x / fixation.members
    out[found, 3] = fixation.sum_y / fixation.members
    fixation.members = 0.0
    return found + 1
