"""The `auto` detector: velocity thresholds and a dispersion limit that follow the tracker's rate and noise.

Samples are taken in blocks of about a second. Each block updates the measured interval and noise, which set

1. how many samples are averaged on either side of a step to get its speed,
2. the speeds that count as a saccade and as rest (multiples of the median speed, after Engbert and Kliegl
   2003, with the separate onset threshold of Nyström and Holmqvist 2010), and
3. how far gaze may stray from a fixation's centre, which is what ends fixations on a webcam, where
   noise hides the saccades.
"""

from typing import Any, NamedTuple

import numpy as np

from earsight_models.gaze.blinks import longest_interval_ms
from earsight_models.gaze.members import FIELDS, emit, join
from earsight_models.kernel import Floats, kernel


class Tuning(NamedTuple):
    """Fitted by `benchmarks/fixation_agreement.py`. Speeds are in pixels a millisecond.

    A threshold is the root sum of squares of a floor and a multiple of the measured noise.
    """

    smoothing_ms: float = 7.73
    tolerated_noise_speed: float = 0.26
    saccade_floor: float = 0.72
    saccade_medians: float = 2.58
    rest_floor: float = 0.37
    rest_medians: float = 2.52
    settling_ms: float = 20.8
    settling_factor: float = 1.6
    landing_ms: float = 20.4
    merge_floor_px: float = 5.99
    merge_steps: float = 0.55


TUNING = Tuning()

BLOCK_MS = 1000.0
FEWEST_BLOCK_SAMPLES = 32
MOST_BLOCK_SAMPLES = 2048
MOST_SMOOTHING_MS = 28.0
MOST_SMOOTHING_SAMPLES = 32
CONTEXT_SAMPLES = MOST_SMOOTHING_SAMPLES + 1
MEDIAN_SAMPLES = 48
MEMORY_BLOCKS = 4.0
STRAY_FLOOR_PX = 40.0
STRAY_STEPS = 2.0
MERGE_GAP_MS = 75.0
FEWEST_MEMBERS = 3
SHORTEST_MS = 40.0

MEMORY = np.dtype(
    [
        ("context", np.int64),  # samples at the start of the input that were handled last time
        ("blocks", np.float64),
        ("period_ms", np.float64),
        ("step_px", np.float64),
        ("median_speed", np.float64),
        ("window_ms", np.float64),
        ("speed", np.float64),  # of the last step
        ("landing_ms", np.float64),  # time left before a fixation may start
        ("open", FIELDS),  # the fixation being built
        ("rested", FIELDS),  # the same, up to its last sample at rest
        ("previous", FIELDS),  # closed, but the next may yet merge with it
    ]
)


@kernel
def scan(t: Floats, x: Floats, y: Floats, memory: Any, last: bool, out: Floats, tuning: Tuning) -> tuple[int, int]:
    """Write finished fixations to `out`; return their number and the first sample still needed."""
    state = memory[0]
    found = 0
    begin = state.context
    work = np.empty((6, min(len(t), MOST_BLOCK_SAMPLES) + 2 * CONTEXT_SAMPLES))
    while begin < len(t):
        end = begin + np.searchsorted(t[begin : begin + MOST_BLOCK_SAMPLES], t[begin] + BLOCK_MS)
        end = max(end, begin + FEWEST_BLOCK_SAMPLES)
        if end >= len(t) and not last:
            break
        # A short last block counts for less, since its medians are unsure.
        size = min(1.0, (len(t) - begin) / FEWEST_BLOCK_SAMPLES)
        weight = size / min(state.blocks + size, MEMORY_BLOCKS)
        end = min(end, len(t))
        period_ms, step_px = _measure(t[begin:end], x[begin:end], y[begin:end], work[0])
        period_ms = state.period_ms + weight * (period_ms - state.period_ms)
        step_px = state.step_px + weight * (step_px - state.step_px)
        width = _smoothing_width(period_ms, step_px, tuning)
        if end + width + 1 > len(t) and not last:
            break
        state.blocks += size
        state.period_ms, state.step_px, state.window_ms = period_ms, step_px, width * period_ms

        calm_x, calm_y, speed = _speeds(x, y, begin, end, width, period_ms, work)
        sampled = speed[:: 1 + len(speed) // MEDIAN_SAMPLES]
        for i, value in enumerate(sampled):
            work[0, i] = value
        state.median_speed += weight * (_median(work[0], len(sampled)) - state.median_speed)
        before_ms = t[max(begin - 1, 0)]
        found = _classify(t[begin:end], calm_x, calm_y, speed, before_ms, state, tuning, out, found)
        begin = end
    if last:
        found = _close(state, tuning, out, found)
        found = emit(state.previous, out, found)
    state.context = min(begin, CONTEXT_SAMPLES)
    return found, begin - state.context


@kernel
def _measure(t: Floats, x: Floats, y: Floats, scratch: Floats) -> tuple[float, float]:
    """The typical interval, taken over four so that stamps may come in bursts, and the median step."""
    stride = 1 + len(t) // MEDIAN_SAMPLES
    lag = min(4, len(t) - 1)
    count = 0
    for i in range(lag, len(t), 4 * stride):
        scratch[count] = (t[i] - t[i - lag]) / max(lag, 1)
        count += 1
    period_ms = _median(scratch, count)
    if period_ms == 0:
        period_ms = max((t[-1] - t[0]) / len(t), 0.1)
    count = 0
    for i in range(1, len(t), stride | 1):
        squared = (x[i] - x[i - 1]) ** 2 + (y[i] - y[i - 1]) ** 2
        if squared > 0 or t[i] > t[i - 1]:  # a sample sent twice says nothing about noise
            scratch[count] = squared
            count += 1
    return period_ms, np.sqrt(_median(scratch, count))


@kernel
def _median(values: Floats, count: int) -> float:
    """The lower median of the first `count`, by counting: for so few, faster than any sort's branches."""
    rank = (count - 1) // 2
    for i in range(count):
        below = equal = 0
        for j in range(count):
            below += values[j] < values[i]
            equal += values[j] == values[i]
        if below <= rank < below + equal:
            return float(values[i])
    return 0.0


@kernel
def _smoothing_width(period_ms: float, step_px: float, tuning: Tuning) -> int:
    """White noise in a speed taken between two means of `k` samples falls as `k` to the power 1.5."""
    for_noise = (step_px / period_ms / tuning.tolerated_noise_speed) ** (2 / 3)
    wanted = min(max(for_noise, tuning.smoothing_ms / period_ms), MOST_SMOOTHING_MS / period_ms)
    return int(min(max(wanted + 0.5, 1), MOST_SMOOTHING_SAMPLES))


@kernel
def _speeds(
    x: Floats, y: Floats, begin: int, end: int, width: int, period_ms: float, work: Floats
) -> tuple[Floats, Floats, Floats]:
    """The block's positions without spikes, and the speed of the step into each."""
    count = end - begin
    calm_x, calm_y, shift_x, shift_y, speed = work[1], work[2], work[3], work[4], work[5]
    _despike(x, begin - width, calm_x[: count + 2 * width])
    _despike(y, begin - width, calm_y[: count + 2 * width])
    _shifts(calm_x, width, shift_x[:count])
    _shifts(calm_y, width, shift_y[:count])
    scale = 1 / (width * width * period_ms)
    for i in range(count):
        speed[i] = np.sqrt(shift_x[i] ** 2 + shift_y[i] ** 2) * scale
    return calm_x[width : width + count], calm_y[width : width + count], speed[:count]


@kernel
def _despike(values: Floats, first: int, out: Floats) -> None:
    """A median of three removes lone outliers and keeps steps sharp. The ends of the data repeat."""
    final = len(values) - 1
    for i in range(len(out)):
        at = min(max(first + i, 0), final)
        a, b, c = values[max(at - 1, 0)], values[at], values[min(at + 1, final)]
        out[i] = max(min(a, b), min(max(a, b), c))


@kernel
def _shifts(values: Floats, width: int, out: Floats) -> None:
    """The sum of `width` values less that of the `width` before them."""
    out[:] = 0.0
    for lag in range(width):
        before, after = values[lag:], values[lag + width :]
        for i in range(len(out)):
            out[i] += after[i] - before[i]


@kernel
def _classify(
    t: Floats,
    x: Floats,
    y: Floats,
    speed: Floats,
    before_ms: float,
    state: Any,
    tuning: Tuning,
    out: Floats,
    found: int,
) -> int:
    saccade = np.hypot(tuning.saccade_floor, tuning.saccade_medians * state.median_speed)
    rest = np.hypot(tuning.rest_floor, tuning.rest_medians * state.median_speed)
    # The eye wobbles after a saccade, so a young fixation starts again at a lower speed than ends an old one.
    wobble = min(saccade, rest * tuning.settling_factor)
    # A slow or noisy tracker cannot show the wobble, so a fixed time after each saccade is left out instead.
    landing_ms = min(tuning.landing_ms, 4 * (state.window_ms - tuning.smoothing_ms))
    stray_px = np.hypot(STRAY_FLOOR_PX, STRAY_STEPS * state.step_px)
    blink_ms = longest_interval_ms(state.period_ms)
    run = state.open
    for i in range(len(t)):
        blinked = t[i] - before_ms > blink_ms
        state.landing_ms -= t[i] - before_ms
        before_ms = t[i]
        settled = state.rested.end_ms - run.start_ms >= tuning.settling_ms
        offset = (x[i] * run.members - run.sum_x) ** 2 + (y[i] * run.members - run.sum_y) ** 2
        too_fast = speed[i] > (rest if run.members == 1 else saccade if settled else wobble)
        if blinked or too_fast or offset > (stray_px * run.members) ** 2:
            found = _close(state, tuning, out, found)
            if blinked:
                found = emit(state.previous, out, found)
        if speed[i] > saccade and state.speed > rest:
            state.landing_ms = landing_ms
        state.speed = speed[i]
        if state.landing_ms > 0:
            continue
        join(run, t[i], x[i], y[i])
        if speed[i] <= rest or run.members == 1:
            _copy(run, state.rested)
    return found


@kernel
def _close(state: Any, tuning: Tuning, out: Floats, found: int) -> int:
    """End the open run where it was last at rest; keep it if it is long enough or carries on the previous."""
    run, previous = state.rested, state.previous
    if run.members >= 2:
        apart_px = np.hypot(
            run.sum_x / run.members - previous.sum_x / previous.members,
            run.sum_y / run.members - previous.sum_y / previous.members,
        )
        near = apart_px <= np.hypot(tuning.merge_floor_px, tuning.merge_steps * state.step_px)
        if previous.members > 0 and near and run.start_ms - previous.end_ms <= MERGE_GAP_MS:
            previous.members += run.members
            previous.end_ms = run.end_ms
            previous.sum_x += run.sum_x
            previous.sum_y += run.sum_y
        elif run.members >= FEWEST_MEMBERS and run.end_ms - run.start_ms >= SHORTEST_MS:
            found = emit(previous, out, found)
            _copy(run, previous)
    state.open.members = state.open.sum_x = state.open.sum_y = run.members = 0.0
    return found


@kernel
def _copy(run: Any, to: Any) -> None:
    to.members, to.start_ms, to.end_ms = run.members, run.start_ms, run.end_ms
    to.sum_x, to.sum_y = run.sum_x, run.sum_y
