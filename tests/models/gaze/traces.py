"""Gaze with known fixations."""

import numpy as np
from hypothesis import strategies as st


def steady(*stops, period_ms=20.0, start_ms=0.0):
    """Samples that rest at each `(x, y, count)` in turn."""
    x, y, counts = np.array(stops, float).T
    positions = np.repeat([x, y], counts.astype(int), axis=1)
    return np.vstack([start_ms + period_ms * np.arange(positions.shape[1]), positions])


def wandering(seed, count, period_ms, noise_px, faults=True):
    """Fixations joined by saccades, with uneven stamps, spikes and blinks."""
    rng = np.random.default_rng(seed)
    t = np.cumsum(rng.uniform(0.7, 1.3, count) * period_ms)
    corners = np.cumsum(rng.uniform([60, 10], [400, 40], (count + 1, 2)))
    x, y = (
        np.interp(t, corners, np.roll(np.repeat(np.cumsum(rng.normal(0, 60, count + 1)) % 1000, 2), -1))
        + rng.normal(0, noise_px, count)
        for _ in "xy"
    )
    if faults:
        x[rng.random(count) < 0.02] += 200
        for begin in np.flatnonzero(rng.random(count) < 0.01):
            y[begin : begin + rng.integers(1, 20)] = np.nan
    return np.array([t, x, y])


traces = st.builds(
    wandering,
    st.integers(0, 2**32),
    st.sampled_from([0, 1, 3, 33, 150, 400, 700]),
    st.sampled_from([2.0, 4.0, 11.0, 20.0, 37.0]),
    st.sampled_from([0.3, 3.0, 10.0, 40.0]),
)
cuts = st.lists(st.integers(0, 700), max_size=30).map(sorted)
