"""Finished tasks as columns, and the windows that slide over them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from earsight_models.kernel import Bools, Floats, Ints

Singles = NDArray[np.float32]

WINDOW = 10
"""The default window, and how many recent tasks describe a worker's present state."""

TIMING = ("f5", "reading_ms", "first_screen_ms", "last_screen_ms", "screens", "question_area_px2")
CONFIDENCE = ("f6",)
GAZE = ("f1", "f2", "f3", "f4", "fixation_mean_ms", "saccade_mean_share", "leftward_share", "spread_x", "spread_y")
MEASURES = (*TIMING, *CONFIDENCE, *GAZE)
EMBEDDING = 256
UNKNOWN_ID = -1


@dataclass(frozen=True)
class Tasks:
    """One row a task. A recording's rows are adjacent and in order; NaN is a value that is not known.

    `worker` is a hash of the name. `ids` holds three hashes: of the task's id, and of its parts before and
    after the last slash, through which `EN/rhine-3` learns from `EN/tesla-1` and from `DE/rhine-3`.
    `tracked` says whether the tracker worked; `rate_hz` only groups errors in reports. `reading` is what the
    CNN made of the gaze image: its log-odds of a correct answer, then f256, or only the columns a model needs.
    """

    worker: Ints
    recording: Ints
    ids: Ints
    measures: Floats
    tracked: Bools
    rate_hz: Floats
    correct: Floats
    reading: Singles

    def __len__(self) -> int:
        return len(self.worker)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def labelled(self) -> Bools:
        return ~np.isnan(self.correct)

    @cached_property
    def last_rows(self) -> Ints:
        """Each recording's last row."""
        return np.flatnonzero(np.diff(self.recording, append=-1))

    @cached_property
    def position(self) -> Ints:
        """How many tasks of its recording precede each task."""
        lengths = np.diff(self.last_rows, prepend=-1)
        return np.arange(len(self)) - np.repeat(self.last_rows + 1 - lengths, lengths)

    @cached_property
    def block_end(self) -> Ints:
        """For each task, the last row of its block, when recordings are cut into blocks of `WINDOW`."""
        rows = np.arange(len(self))
        last = self.last_rows[np.searchsorted(self.last_rows, rows)]
        ends: Ints = np.minimum(rows - self.position % WINDOW + WINDOW - 1, last)
        return ends

    def trusted(self, names: tuple[str, ...]) -> Floats:
        """The named measures. What a failed tracker reported is unknown, so it cannot lower an estimate."""
        columns = self.measures[:, [MEASURES.index(name) for name in names]]
        return np.where(~self.tracked[:, None] & [name in GAZE for name in names], np.nan, columns)

    def trusted_reading(self, columns: slice) -> Floats:
        return np.where(self.tracked[:, None], self.reading[:, columns].astype(np.float64), np.nan)

    def window_ends(self, size: int) -> Ints:
        """The last row of every full window, sliding one task at a time (Islam et al., Figure 1b)."""
        return np.flatnonzero(self.position >= size - 1)

    def trailing_sum(self, values: Floats | Bools, size: int = WINDOW) -> Floats:
        """For each task, the sum over it and up to `size - 1` before it in its recording."""
        sums = np.zeros((len(self) + 1, *values.shape[1:]))
        np.cumsum(values, axis=0, out=sums[1:])
        trailing: Floats = sums[1:] - sums[np.arange(len(self)) - np.minimum(self.position, size - 1)]
        return trailing

    def correct_rates(self, size: int) -> Floats:
        """The correct-answer rate of every full window. All tasks must be labelled."""
        return self.trailing_sum(self.correct, size)[self.window_ends(size)] / size

    def untracked(self) -> Self:
        return replace(self, tracked=np.zeros(len(self), dtype=bool))

    def unseen(self) -> Self:
        """The same work, on tasks that nobody has done before. Only the part before the slash is kept."""
        return replace(self, ids=np.where([False, True, False], self.ids, UNKNOWN_ID))


@dataclass(frozen=True)
class Scores:
    """Log-odds of a correct answer in two parts: the task's `own`, and the `state` of its worker.

    `state` rests on the `WINDOW` tasks up to and including that row, and on none after it.
    """

    own: Floats
    state: Floats

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return type(self)(self.own[rows], self.state[rows])

    def per_task(self, tasks: Tasks) -> Floats:
        return self.own + self.state[tasks.block_end]

    def in_windows(self, ends: Ints, size: int) -> Floats:
        """A row for each window, newest task first, using nothing that happened after the window's end."""
        back = np.arange(size)
        log_odds: Floats = self.own[ends[:, None] - back] + self.state[ends[:, None] - back // WINDOW * WINDOW]
        return log_odds


def probability(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
