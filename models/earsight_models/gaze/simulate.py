"""A seeded crowd that reads four-choice questions in front of an eye tracker.

Whether a worker knows an answer follows a Rasch model, with a skill that wanders as they tire. The planted
signal is that those who do not know go back and forth between the question and the choices, take longer and
report less confidence, while a few careless workers barely read. It exercises the system, and says nothing
about how well real gaze predicts real answers.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from earsight_models.kernel import Bools, Floats, Ints

SCREEN = (1920.0, 1080.0)
QUESTION = (260.0, 140.0, 1400.0, 260.0)
CHOICES = tuple((360.0, 500.0 + 120 * row, 1200.0, 100.0) for row in range(4))

_WORDS_PER_LINE = 8
_SACCADE_MS = 30.0
_BLINK_MS = 120.0
_PAUSE_MS = 400.0


@dataclass(frozen=True)
class Crowd:
    """Each worker makes one recording, of questions drawn from a shared pool."""

    workers: int = 24
    tasks_per_worker: int = 30
    questions: int = 60
    rate_hz: float = 90.0
    noise_px: float = 4.0
    careless_share: float = 0.1
    failed_tracker_share: float = 0.05
    seed: int = 0


PAPER = Crowd(workers=10, tasks_per_worker=298, questions=400, careless_share=0, failed_tracker_share=0)
"""The size of data set A in Islam et al. (2021)."""


@dataclass(frozen=True)
class Recording:
    """One worker's tasks, then their samples, with NaN where the tracker lost the eyes."""

    worker: int
    question: Ints
    start_ms: Floats
    end_ms: Floats
    answer: Ints
    confidence: Floats
    correct: Bools
    t_ms: Floats
    x: Floats
    y: Floats


@dataclass(frozen=True)
class _Questions:
    difficulty: Floats
    words: Ints
    solution: Ints


def recordings(crowd: Crowd) -> Iterator[Recording]:
    """A worker's recording depends on the seed and their number, not on how many workers there are."""
    rng = np.random.default_rng(crowd.seed)
    size = max(crowd.questions, crowd.tasks_per_worker)
    pool = _Questions(rng.normal(0, 0.9, size), rng.integers(5, 15, size), rng.integers(0, 4, size))
    for worker in range(crowd.workers):
        yield _record(crowd, pool, worker, np.random.default_rng([crowd.seed, worker + 1]))


def _record(crowd: Crowd, pool: _Questions, worker: int, rng: np.random.Generator) -> Recording:
    tasks = crowd.tasks_per_worker
    careless = rng.random() < crowd.careless_share
    question = rng.choice(len(pool.words), tasks, replace=False)
    fatigue = 0.6 * np.sin(rng.uniform(0, 2 * np.pi) + np.arange(tasks) / rng.uniform(10, 30))
    skill = -2.5 if careless else rng.normal(0.4, 1.2)
    knows = rng.logistic(skill + fatigue - pool.difficulty[question]) > 0
    answer = np.where(knows, pool.solution[question], rng.integers(0, 4, tasks))
    confidence = np.clip(rng.normal(np.where(knows, 0.7, 0.45) + rng.normal(0, 0.08), 0.22), 0, 1)

    words = rng.integers(1, 4, tasks) if careless else pool.words[question]
    second_looks = rng.poisson(0.1 if careless else np.where(knows, 0.4, 2.4), tasks)
    task, target = _scan_paths(words, second_looks, answer, rng)
    duration_ms = 110 + rng.gamma(4, 30 * rng.lognormal(0, 0.15), len(task))
    last = np.cumsum(np.bincount(task)) - 1
    duration_ms[last] += _PAUSE_MS
    leaves_ms = np.cumsum(duration_ms + _SACCADE_MS)

    t_ms = np.round(np.arange(0, leaves_ms[-1], 1000 / crowd.rate_hz), 1)
    x, y = _track(crowd, t_ms, leaves_ms, duration_ms, target, rng)
    return Recording(
        worker=worker,
        question=question,
        start_ms=np.append(0, leaves_ms[last[:-1]]).round(),
        end_ms=(leaves_ms[last] - _PAUSE_MS).round(),
        answer=answer,
        confidence=confidence.round(2),
        correct=answer == pool.solution[question],
        t_ms=t_ms,
        x=x,
        y=y,
    )


def _scan_paths(words: Ints, second_looks: Ints, answer: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Each fixation's task and place: the words, the four choices, any second looks, then the answer.

    A second look is two words of the question and two places in the choices.
    """
    counts = words + 4 + 4 * second_looks + 1
    task = np.repeat(np.arange(len(words)), counts)
    step = np.arange(len(task)) - (np.cumsum(counts) - counts)[task]
    after_reading = step - words[task]
    first_pass = after_reading < 4
    answering = step == counts[task] - 1

    on_question = (after_reading < 0) | (~first_pass & ~answering & (after_reading % 4 < 2))
    word = np.where(first_pass, step, rng.integers(0, words[task]))
    choice = np.select([first_pass, answering], [after_reading, answer[task]], rng.integers(0, 4, len(task)))
    reach = np.where(first_pass, rng.uniform(80, 300, len(task)), rng.uniform(80, 1100, len(task)))
    x = np.where(on_question, QUESTION[0] + 100 + 170 * (word % _WORDS_PER_LINE), CHOICES[0][0] + reach)
    y = np.where(on_question, QUESTION[1] + 70 + 120 * (word // _WORDS_PER_LINE), CHOICES[0][1] + 50 + 120 * choice)
    return task, np.array([x, y]) + rng.normal(0, 10, (2, len(task)))


def _track(
    crowd: Crowd,
    t_ms: Floats,
    leaves_ms: Floats,
    duration_ms: Floats,
    target: Floats,
    rng: np.random.Generator,
) -> Floats:
    """What the tracker reports: straight saccades, an offset, noise, blinks, and for some a failure."""
    knots_ms = np.column_stack([leaves_ms - duration_ms, leaves_ms]).ravel()
    gaze = np.array([np.interp(t_ms, knots_ms, np.repeat(axis, 2)) for axis in target])
    gaze += rng.normal(0, 8, (2, 1)) + rng.normal(0, crowd.noise_px, gaze.shape)
    blink = np.flatnonzero(rng.random(len(t_ms)) < 0.15 / crowd.rate_hz)
    lost = (blink[:, None] + np.arange(round(_BLINK_MS * crowd.rate_hz / 1000))).ravel()
    gaze[:, lost[lost < len(t_ms)]] = np.nan
    if rng.random() < crowd.failed_tracker_share:
        gaze[:, rng.integers(len(t_ms) // 2 + 1) :] = np.nan
    return gaze.round(1)
