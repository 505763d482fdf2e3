"""Agreement of the detectors with the two coders of lund2013, and the tuning of `auto`.

    python benchmarks/fixation_agreement.py FOLDER           Cohen's kappa by rate and noise
    python benchmarks/fixation_agreement.py FOLDER --tune    also tune, leaving out one participant at a time

Kappa is for fixation against the rest, pooled over samples and averaged over the coders.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from earsight_models.gaze import adaptive
from earsight_models.gaze.fixations import detect_fixations
from earsight_models.kernel import Bools, Floats

# Rate in Hz (None: as recorded) and the standard deviation of added white noise in pixels.
TRACKERS = [(None, 0), (None, 3), (250, 1), (250, 8), (120, 2), (120, 8), (90, 5), (60, 0), (60, 5), (60, 15)]
WEIGHTS = np.array([9] + [1] * 9) / 18
FIXATION = 1
SEARCH_FROM = adaptive.Tuning(7, 0.3, 0.7, 3, 0.3, 2, 20, 1.3, 20, 8, 0.5)

Detect = Callable[[Floats, Floats, Floats], Floats]


def read_recordings(folder: Path) -> dict[str, Floats]:
    """Rows `t_ms`, `x`, `y` and the two coders' labels, by file name, which starts with the participant."""
    return {p.stem: np.genfromtxt(p, delimiter=",", skip_header=1).T for p in sorted(folder.glob("*.csv"))}


def degraded(recording: Floats, rate_hz: int | None, noise_px: float, rng: np.random.Generator) -> Floats:
    kept = np.arange(recording.shape[1])
    if rate_hz:
        kept = np.unique(np.searchsorted(recording[0], np.arange(0, recording[0, -1], 1000 / rate_hz) - 1))
    recording = recording.take(kept, axis=1)
    recording[1:3] += rng.normal(0, noise_px, (2, len(kept)))
    return recording


def confusion(recording: Floats, detect: Detect) -> Floats:
    """For each coder, the samples in a fixation by neither, the coder alone, the detector alone, and both."""
    t_ms, x, y, *coders = recording
    start_ms, end_ms, _, _ = detect(t_ms, x, y).T
    found = np.searchsorted(start_ms, t_ms, "right") > np.searchsorted(end_ms, t_ms, "left")
    return np.array([np.bincount(2 * found + (coder == FIXATION), minlength=4) for coder in coders], float)


def kappa(confusions: Floats) -> float:
    neither, coder, detector, both = (confusions / confusions.sum(axis=1, keepdims=True)).T
    chance = (both + coder) * (both + detector) + (neither + coder) * (neither + detector)
    return float(np.mean((neither + both - chance) / (1 - chance)))


def detect_tuned(t_ms: Floats, x: Floats, y: Floats, tuning: adaptive.Tuning) -> Floats:
    tracked = np.isfinite(x + y)
    out = np.empty((len(t_ms), 4))
    memory = np.zeros(1, adaptive.MEMORY)
    found, _ = adaptive.scan(t_ms[tracked], x[tracked], y[tracked], memory, True, out, tuning)
    return out[:found]


def confusions(trackers: list[list[Floats]], chosen: Bools, detect: Detect) -> Floats:
    """By tracker, summed over the chosen recordings."""
    return np.array([sum(confusion(own[i], detect) for i in np.flatnonzero(chosen)) for own in trackers])


def tune(trackers: list[list[Floats]], chosen: Bools) -> adaptive.Tuning:
    """The cross-entropy method over the logarithms of the settings, with a weak pull towards the start."""

    def settings(shift: Floats) -> adaptive.Tuning:
        return adaptive.Tuning(*(np.array(SEARCH_FROM) * np.exp(shift)).round(2).tolist())

    def merit(shift: Floats) -> float:
        counts = confusions(trackers, chosen, partial(detect_tuned, tuning=settings(shift)))
        return float(WEIGHTS @ [kappa(each) for each in counts] - 0.002 * shift @ shift)

    rng = np.random.default_rng(0)
    centre, spread = np.zeros(len(SEARCH_FROM)), np.full(len(SEARCH_FROM), 0.3)
    for _ in range(12):
        best = np.array(sorted(rng.normal(centre, spread, (48, len(centre))), key=merit)[-12:])
        spread = 0.7 * spread + 0.3 * np.sqrt(((best - centre) ** 2).mean(axis=0))
        centre = best.mean(axis=0)
    return settings(centre)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tune", action="store_true")
    arguments = parser.parse_args()
    recordings = read_recordings(arguments.folder)
    rng = np.random.default_rng(0)
    trackers = [[degraded(each, *tracker, rng) for each in recordings.values()] for tracker in TRACKERS]
    participants = np.array([name.split("_")[0] for name in recordings])
    everyone = np.ones(len(participants), bool)
    columns = {
        name: confusions(trackers, everyone, partial(detect_fixations, detector=name)) for name in ("buscher", "auto")
    }
    if arguments.tune:
        print("Tuned on everyone:", tune(trackers, everyone))
        folds = [participants == participant for participant in np.unique(participants)]
        columns["auto, left out"] = np.sum(
            [confusions(trackers, out, partial(detect_tuned, tuning=tune(trackers, ~out))) for out in folds],
            axis=0,
        )
    print("rate_hz", "noise_px", *columns, sep="\t")
    for row, (rate_hz, noise_px) in enumerate(TRACKERS):
        print(rate_hz or "own", noise_px, *(f"{kappa(each[row]):.3f}" for each in columns.values()), sep="\t")


if __name__ == "__main__":
    main()
