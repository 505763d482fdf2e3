"""The detectors written the slow and obvious way, over a whole recording."""

import math
from statistics import fmean, median_low

import numpy as np

from earsight_models.gaze import adaptive


def tracked(samples):
    return [tuple(sample) for sample in samples.T.tolist() if not math.isnan(sample[1] + sample[2])]


def summary(members):
    return members[0][0], members[-1][0], fmean(m[1] for m in members), fmean(m[2] for m in members)


def is_blink(gap_ms, period_ms):
    return gap_ms > max(75, 2.5 * period_ms)


def buscher(samples):
    def fit(points, side):
        return all(np.ptp([point[axis] for point in points]) <= side for axis in (1, 2))

    def is_four(points):
        n = len(points)
        return n >= 4 and (points[-1][0] - points[0][0]) * n / (n - 1) >= 80 - 1e-6

    def opening(points):
        window = next((points[:n] for n in range(4, len(points) + 1) if is_four(points[:n])), None)
        if window and fit(window, 30):
            *others, widest = sorted(np.diff([point[0] for point in window]))
            return None if is_blink(widest, fmean(others)) else window
        return None

    rest, fixations = tracked(samples), []
    while rest:
        if not (members := opening(rest)):
            rest = rest[1:]
            continue
        rest, misfits = rest[len(members) :], []
        while rest and not is_four(misfits):
            period_ms = (members[-1][0] - members[0][0]) / (len(members) - 1)
            if is_blink(rest[0][0] - (misfits or members)[-1][0], period_ms):
                break
            point = rest.pop(0)
            members, misfits = ([*members, point], []) if fit([*members, point], 50) else (members, [*misfits, point])
        fixations.append(summary(members))
        rest = misfits + rest
    return fixations


def annotated(points, tuning):
    """Each sample without spikes, with its speed and the interval, noise and window measured for its block."""
    t = [point[0] for point in points]

    def calm(i):
        near = [min(max(j, 0), len(t) - 1) for j in np.clip(i, 0, len(t) - 1) + np.array([-1, 0, 1])]
        return np.median([points[j][1:] for j in near], axis=0)

    begin = blocks = period = step = typical = 0
    while begin < len(t):
        block = [i for i in range(begin, len(t)) if i < begin + 32 or t[i] < t[begin] + 1000]
        size = min(1, len(block) / 32)
        blocks += size
        weight, stride, lag = size / min(blocks, 4), 1 + len(block) // 48, min(4, len(block) - 1)
        interval = median_low([(t[i] - t[i - lag]) / max(lag, 1) for i in block[lag :: 4 * stride]])
        period += weight * ((interval or max((t[block[-1]] - t[begin]) / len(block), 0.1)) - period)
        pairs = [(points[i], points[i - 1]) for i in block[1 :: stride | 1]]
        step += weight * (median_low([math.dist(a[1:], b[1:]) for a, b in pairs if a != b] or [0]) - step)
        wanted = max((step / period / tuning.tolerated_noise_speed) ** (2 / 3), tuning.smoothing_ms / period)
        k = int(np.clip(min(wanted, adaptive.MOST_SMOOTHING_MS / period) + 0.5, 1, 32))
        path = np.array([calm(i) for i in range(begin - k, block[-1] + k + 1)])
        speeds = [
            math.dist(path[j : j + k].mean(axis=0), path[j + k : j + 2 * k].mean(axis=0)) / (k * period)
            for j in range(len(block))
        ]
        typical += weight * (median_low(speeds[::stride]) - typical)
        for j, i in enumerate(block):
            yield (t[i], *path[j + k]), speeds[j], typical, period, step, k * period
        begin += len(block)


def auto(samples, tuning=adaptive.TUNING):
    fixations, run, rested = [], [], []
    mergeable, before_ms, before_speed, landed_ms, step = False, None, 0, -math.inf, 0

    def close():
        nonlocal run, rested, mergeable
        if len(rested) >= 2:
            if (
                mergeable
                and rested[0][0] - fixations[-1][-1][0] <= 75
                and math.dist(summary(rested)[2:], summary(fixations[-1])[2:])
                <= math.hypot(tuning.merge_floor_px, tuning.merge_steps * step)
            ):
                fixations[-1] += rested
            elif len(rested) >= 3 and rested[-1][0] - rested[0][0] >= 40:
                fixations.append(rested)
                mergeable = True
        run, rested = [], []

    for point, speed, typical, period, step, window_ms in annotated(tracked(samples), tuning):
        saccade = math.hypot(tuning.saccade_floor, tuning.saccade_medians * typical)
        rest = math.hypot(tuning.rest_floor, tuning.rest_medians * typical)
        if before_ms is not None and is_blink(point[0] - before_ms, period):
            close()
            mergeable = False
        if run:
            settled = rested[-1][0] - run[0][0] >= tuning.settling_ms
            limit = rest if len(run) == 1 else saccade if settled else min(saccade, rest * tuning.settling_factor)
            if speed > limit or math.dist(point[1:], summary(run)[2:]) > math.hypot(40, 2 * step):
                close()
        if speed > saccade and before_speed > rest:
            landed_ms = point[0] + min(tuning.landing_ms, 4 * (window_ms - tuning.smoothing_ms))
        before_ms, before_speed = point[0], speed
        if point[0] >= landed_ms:
            run.append(point)
            if speed <= rest or len(run) == 1:
                rested = list(run)
    close()
    return [summary(members) for members in fixations]
