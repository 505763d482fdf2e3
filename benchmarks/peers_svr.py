"""The paper's SVR sweep beside scikit-learn on concatenated features, and CNN pre-training at the paper's size.

python benchmarks/peers_svr.py [svr] [cnn]

All data is simulated. The sweep is one fold of leave-one-worker-out on f256, in CPU seconds on one thread.
"""

import sys
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from earsight.gaze.quality.columns import columns, images
from earsight.gaze.quality.simulated import events
from earsight.gaze.recording import tasks_of
from earsight_models.gaze.quality.cnn import PRETRAINING, GazeCnn
from earsight_models.gaze.quality.svr import Standardiser, features, fit_svr, tube
from earsight_models.gaze.quality.tasks import Tasks
from earsight_models.gaze.simulate import PAPER, Crowd
from earsight_models.kernel import Bytes, Floats

PAPER_TASKS = 2_974
PAPER_IMAGES = 57_460
SIZES = range(1, 103)


class SweepSpeed(NamedTuple):
    """`sklearn_s` is interpolated over all sizes from the sampled ones, where the estimates are compared."""

    earsight_s: float
    sklearn_s: float
    sklearn_sampled_s: dict[int, float]
    largest_difference: float


class PretrainingSpeed(NamedTuple):
    """One epoch, in wall-clock seconds, with the copy to the device included."""

    device: str
    images: int
    batch: int
    epoch_s: float
    pretext_accuracy: float


def simulated(crowd: Crowd, count: int) -> tuple[Tasks, Bytes]:
    tasks = tasks_of(events(crowd))[:count]
    return columns(tasks), images(tasks)(np.arange(count))


def paper_tasks() -> Tasks:
    """Data set A's size, read by a CNN that was trained on other workers."""
    others, other_pictures = simulated(Crowd(seed=1), 720)
    cnn = GazeCnn()
    cnn.pretrain(other_pictures)
    tasks, pictures = simulated(PAPER, PAPER_TASKS)
    return replace(tasks, reading=cnn.fine_tune(other_pictures, others.correct == 1).read(pictures))


def sklearn_rates(training: Tasks, test: Tasks, size: int) -> Floats:
    standardise = Standardiser.fit(features(training, "f256"), same_units=True)

    def concatenated(tasks: Tasks) -> Floats:
        rows = tasks.window_ends(size)[:, None] - np.arange(size)
        return standardise(features(tasks, "f256"))[rows].reshape(len(rows), -1)

    svr = SVR(gamma=1 / size, epsilon=tube(size), cache_size=1000)
    return svr.fit(concatenated(training), training.correct_rates(size)).predict(concatenated(test)).clip(0, 1)


def sweep_speed(sampled: tuple[int, ...] = (1, 20, 50, 102)) -> SweepSpeed:
    tasks = paper_tasks()
    training, test = tasks[tasks.recording > 0], tasks[tasks.recording == 0]
    with threadpool_limits(1):
        start = time.process_time()
        ours = fit_svr(training, "f256", SIZES).rates(test)
        earsight_s = time.process_time() - start
        seconds, difference = {}, 0.0
        for size in sampled:
            start = time.process_time()
            theirs = sklearn_rates(training, test, size)
            seconds[size] = time.process_time() - start
            difference = max(difference, float(np.abs(theirs - ours[size]).max()))
    return SweepSpeed(earsight_s, float(np.interp(SIZES, sampled, list(seconds.values())).sum()), seconds, difference)


def paper_images() -> Bytes:
    """Data set C's size: 80 workers."""
    return simulated(Crowd(workers=80, tasks_per_worker=719, failed_tracker_share=0), PAPER_IMAGES)[1]


def pretraining_speed(pictures: Bytes, device: str = "cpu", batch: int = PRETRAINING.batch) -> PretrainingSpeed:
    schedule = replace(PRETRAINING, epochs=1, batch=batch)
    GazeCnn(device=device).pretrain(pictures[: 4 * batch], schedule)  # loads the device's kernels
    start = time.perf_counter()
    accuracy = GazeCnn(device=device).pretrain(pictures, schedule)
    epoch_s = time.perf_counter() - start
    name = torch.cuda.get_device_name() if device == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    return PretrainingSpeed(name, len(pictures), batch, epoch_s, accuracy)


if __name__ == "__main__":
    jobs = sys.argv[1:] or ["svr", "cnn"]
    if "svr" in jobs:
        print(sweep_speed())
    if "cnn" in jobs:
        pictures = paper_images()
        print(pretraining_speed(pictures))
        for batch in (PRETRAINING.batch, 256) if torch.cuda.is_available() else ():
            print(pretraining_speed(pictures, "cuda", batch))
