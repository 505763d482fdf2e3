"""Fixation detection beside pymovements' I-DT, on simulated gaze with known fixations.

The algorithms differ, so "the same answer" means that both find the planted fixations: see `recovered`.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from earsight_models.gaze.fixations import detect_fixations
from earsight_models.kernel import Floats

SACCADE_MS = 30.0


@dataclass(frozen=True)
class Trace:
    """Stamps are whole and evenly spaced, as pymovements demands."""

    t_ms: Floats
    x: Floats
    y: Floats
    planted_ms: Floats
    """The middle of each planted fixation."""


def trace(samples: int = 500_000, period_ms: int = 10, noise_px: float = 2.0, seed: int = 0) -> Trace:
    rng = np.random.default_rng(seed)
    t_ms = np.arange(samples, dtype=np.float64) * period_ms
    lasts_ms = rng.uniform(160, 400, int(t_ms[-1] / 160))
    end_ms = np.cumsum(lasts_ms + SACCADE_MS)
    corners_ms = np.column_stack([end_ms - lasts_ms, end_ms]).ravel()
    steps = np.arange(len(end_ms))
    words, lines = 200 + 120 * (steps % 12), 200 + 60 * (steps // 12 % 10)
    x, y = (
        np.interp(t_ms, corners_ms, np.repeat(path, 2)) + rng.normal(0, noise_px, samples) for path in (words, lines)
    )
    return Trace(t_ms, x, y, (end_ms - lasts_ms / 2)[end_ms <= t_ms[-1]])


def earsight_fixations(gaze: Trace, detector: str = "auto") -> Floats:
    """Rows of start and end."""
    return detect_fixations(gaze.t_ms, gaze.x, gaze.y, detector)[:, :2]


def pymovements_fixations(gaze: Trace) -> Floats:
    """Its defaults of 100 ms and one degree, taken as 40 px."""
    from pymovements.events import idt

    events = idt(np.column_stack([gaze.x, gaze.y]), gaze.t_ms, dispersion_threshold=40.0)
    return np.array(events.frame.select("onset", "offset").to_numpy(), np.float64)


def recovered(gaze: Trace, fixations: Floats) -> float:
    """The F1 score of found against planted fixations; a match covers the middle of exactly one."""
    covered = np.searchsorted(gaze.planted_ms, fixations[:, 1]) - np.searchsorted(gaze.planted_ms, fixations[:, 0])
    return 2 * int(np.count_nonzero(covered == 1)) / (len(fixations) + len(gaze.planted_ms))


def main() -> None:
    detectors: dict[str, Callable[[Trace], Floats]] = {
        "pymovements I-DT": pymovements_fixations,
        "auto": earsight_fixations,
        "buscher": partial(earsight_fixations, detector="buscher"),
    }
    for period_ms in (2, 10):
        gaze = trace(period_ms=period_ms)
        for name, detect in detectors.items():
            detect(trace(1000))
            began = time.process_time()
            fixations = detect(gaze)
            rate = len(gaze.t_ms) / (time.process_time() - began)
            print(
                f"{1000 // period_ms} Hz, {name}: {rate:,.0f} samples a CPU-second, F1 {recovered(gaze, fixations):.3f}"
            )


if __name__ == "__main__":
    main()
