"""A task's features and gaze image, from running sums, so that a task of any length takes the same memory."""

import math
from collections.abc import Sequence
from enum import IntEnum

import msgspec
import numpy as np

from earsight_models.gaze.blinks import longest_interval_ms
from earsight_models.gaze.measures import IMAGE_SIDE, GazeFeatures, Screen, pack_ink
from earsight_models.kernel import Floats, Ints, kernel

ASSUMED_SCREEN_PX = (1920.0, 1080.0)
# A dot's opacity grows with time, not with samples, so that trackers of any rate draw alike.
INK_MS = 100.0


class Area(IntEnum):
    NONE = 0
    QUESTION = 1
    CHOICES = 2


def areas_at(t_ms: Floats, x: Floats, y: Floats, screens: Sequence[Screen]) -> Ints:
    """The `Area` under each point, in the layout of its time. Points and screens are in time order."""
    areas = np.zeros(len(t_ms), np.int64)
    cuts = [*np.searchsorted(t_ms, [screen.t_ms for screen in screens]), len(t_ms)]
    for screen, begin, end in zip(screens, cuts, cuts[1:], strict=False):
        # Choices come last, so they win where the question's box surrounds them.
        for name, area in (("question", Area.QUESTION), ("choices", Area.CHOICES)):
            if begin < end and (boxes := screen.areas.get(name)):
                _mark(x[begin:end], y[begin:end], np.array(boxes, np.float64), int(area), areas[begin:end])
    return areas


class Tally(msgspec.Struct):
    """Sums over the part of a task seen so far."""

    samples: int = 0
    intervals: int = 0
    intervals_ms: float = 0.0
    steps: int = 0
    steps_px: float = 0.0
    dwell_ms: tuple[float, ...] = (0.0, 0.0, 0.0)
    """By `Area`, as are `fixations`."""
    moments: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0, 0.0)
    """Time on screen, then x, y, x squared and y squared, each weighted by time."""
    canvas_ms: bytes = b""

    fixations: tuple[int, ...] = (0, 0, 0)
    fixation_ms: float = 0.0
    fixation_ms_squared: float = 0.0
    last_fixation: tuple[float, float, int] | None = None
    within_question: int = 0
    between_areas: int = 0
    leftward: int = 0
    saccades_px: float = 0.0

    screens: int = 0
    screen_since_ms: float | None = None
    first_screen_ms: float = 0.0
    last_screen_ms: float = 0.0
    reading_ms: float = 0.0
    choices_shown_ms: float = 0.0
    question_area_px2: float = 0.0

    def add_samples(self, samples: Floats, screens: Sequence[Screen], size_px: tuple[float, float] | None) -> None:
        t, x, y = samples
        width_px, height_px = size_px or ASSUMED_SCREEN_PX
        if len(t) == 0:
            return
        lasts_ms, intervals, intervals_ms, steps, step_px = _time_samples(t, x, y)
        self.samples += len(t)
        self.intervals += intervals
        self.intervals_ms += intervals_ms
        self.steps += steps
        self.steps_px += steps * step_px
        dwell_ms = np.bincount(areas_at(t, x, y, screens), lasts_ms, len(Area))
        self.dwell_ms = tuple((dwell_ms + self.dwell_ms).tolist())
        canvas_ms, moments = self._canvas_ms().copy(), np.array(self.moments)
        _draw(x / width_px, y / height_px, lasts_ms, canvas_ms, moments)
        self.canvas_ms, self.moments = canvas_ms.tobytes(), tuple(moments.tolist())

    def add_fixations(self, fixations: Floats, screens: Sequence[Screen]) -> None:
        start_ms, end_ms, xs, ys = np.ascontiguousarray(fixations.T)
        areas = areas_at((start_ms + end_ms) / 2, xs, ys, screens)
        self.fixations = tuple((np.bincount(areas, minlength=len(Area)) + self.fixations).tolist())
        self.fixation_ms += float((end_ms - start_ms).sum())
        self.fixation_ms_squared += float(((end_ms - start_ms) ** 2).sum())
        if self.last_fixation is not None:
            xs, ys, areas = (np.r_[a, b] for a, b in zip(self.last_fixation, (xs, ys, areas), strict=True))
        if len(areas) == 0:
            return
        self.last_fixation = float(xs[-1]), float(ys[-1]), int(areas[-1])
        pairs = areas[:-1] * areas[1:]
        self.within_question += int(np.count_nonzero(pairs == Area.QUESTION * Area.QUESTION))
        self.between_areas += int(np.count_nonzero(pairs == Area.QUESTION * Area.CHOICES))
        self.leftward += int(np.count_nonzero(xs[1:] < xs[:-1]))
        self.saccades_px += float(np.hypot(xs[1:] - xs[:-1], ys[1:] - ys[:-1]).sum())

    def add_screens(self, screens: Sequence[Screen], from_ms: float, to_ms: float) -> None:
        for screen, until_ms in zip(screens, [*(later.t_ms for later in screens[1:]), to_ms], strict=False):
            shown_ms = min(until_ms, to_ms) - max(screen.t_ms, from_ms)
            if shown_ms <= 0:
                continue
            if screen.t_ms != self.screen_since_ms:
                self.screens += 1
                self.screen_since_ms, self.last_screen_ms = screen.t_ms, 0.0
            self.last_screen_ms += shown_ms
            self.first_screen_ms += shown_ms * (self.screens == 1)
            question, choices = screen.areas.get("question", []), screen.areas.get("choices", [])
            self.reading_ms += shown_ms * bool(question and not choices)
            self.choices_shown_ms += shown_ms * bool(choices)
            self.question_area_px2 = max(self.question_area_px2, sum(w * h for _, _, w, h in question))

    def features(self, duration_ms: float, size_px: tuple[float, float] | None) -> GazeFeatures:
        tracked_ms = sum(self.dwell_ms)
        on_screen_ms, *sums = self.moments
        mean_x, mean_y, square_x, square_y = (_ratio(total, on_screen_ms) for total in sums)
        fixations = sum(self.fixations)
        fixation_mean_ms = _ratio(self.fixation_ms, fixations)
        return GazeFeatures(
            f1=self.fixations[Area.QUESTION],
            f2=self.fixations[Area.CHOICES],
            f3=self.within_question,
            f4=self.between_areas,
            samples=self.samples,
            rate_hz=_ratio(1000 * self.intervals, self.intervals_ms),
            loss=max(0.0, 1 - tracked_ms / duration_ms) if duration_ms > 0 else 1.0,
            noise_px=_ratio(self.steps_px, self.steps),
            off_screen=_ratio(max(0.0, tracked_ms - on_screen_ms), tracked_ms) if size_px else None,
            fixations=fixations,
            fixation_mean_ms=fixation_mean_ms,
            fixation_sd_ms=_deviation(fixation_mean_ms, _ratio(self.fixation_ms_squared, fixations)),
            saccade_mean_share=_ratio(self.saccades_px / (size_px or ASSUMED_SCREEN_PX)[0], fixations - 1),
            leftward_share=_ratio(self.leftward, fixations - 1),
            question_dwell_ms=self.dwell_ms[Area.QUESTION],
            choices_dwell_ms=self.dwell_ms[Area.CHOICES],
            reading_ms=self.reading_ms,
            choices_shown_ms=self.choices_shown_ms,
            question_area_px2=float(self.question_area_px2),
            screens=self.screens,
            first_screen_ms=self.first_screen_ms,
            last_screen_ms=self.last_screen_ms,
            mean_x=mean_x,
            mean_y=mean_y,
            spread_x=_deviation(mean_x, square_x),
            spread_y=_deviation(mean_y, square_y),
        )

    def ink(self) -> bytes:
        return pack_ink(np.rint(255 - 255 * np.exp(self._canvas_ms() / -INK_MS)).astype(np.uint8))

    def _canvas_ms(self) -> Floats:
        return np.frombuffer(self.canvas_ms or bytes(8 * IMAGE_SIDE**2)).reshape(IMAGE_SIDE, IMAGE_SIDE)


def _ratio(total: float, count: float) -> float | None:
    return total / count if count > 0 else None


def _deviation(mean: float | None, mean_square: float | None) -> float | None:
    return None if mean is None or mean_square is None else math.sqrt(max(0.0, mean_square - mean**2))


@kernel
def _mark(x: Floats, y: Floats, boxes: Floats, area: int, areas: Ints) -> None:
    """A box may reach past the top or left of the screen, but nothing there can be looked at."""
    for left, top, width, height in boxes:
        for i in range(len(x)):
            if max(left, 0) <= x[i] <= left + width and max(top, 0) <= y[i] <= top + height:
                areas[i] = area


@kernel
def _time_samples(t: Floats, x: Floats, y: Floats) -> tuple[Floats, int, float, int, float]:
    """How long each position holds; the count and sum of intervals; the count and median of steps."""
    lag = min(4, len(t) - 1)  # stamps may come in bursts
    period_ms = np.median(t[lag:] - t[: len(t) - lag]) / max(lag, 1)
    blink_ms = longest_interval_ms(period_ms)
    lasts_ms = np.full(len(t), period_ms)
    steps_px = np.empty(len(t))
    intervals, intervals_ms, steps = 0, 0.0, 0
    for i in range(len(t) - 1):
        if t[i + 1] - t[i] <= blink_ms:
            lasts_ms[i] = t[i + 1] - t[i]
            intervals += 1
            intervals_ms += lasts_ms[i]
            steps_px[steps] = np.sqrt((x[i + 1] - x[i]) ** 2 + (y[i + 1] - y[i]) ** 2)
            steps += np.isfinite(steps_px[steps])
    lasts_ms[~np.isfinite(x + y)] = 0.0
    return lasts_ms, intervals, intervals_ms, steps, float(np.median(steps_px[:steps])) if steps else 0.0


@kernel
def _draw(x: Floats, y: Floats, lasts_ms: Floats, canvas_ms: Floats, moments: Floats) -> None:
    """Add a dot three pixels across for each position on screen, given as shares of its size."""
    for i in range(len(x)):
        if 0 <= x[i] <= 1 and 0 <= y[i] <= 1:
            for at, value in enumerate((1.0, x[i], y[i], x[i] ** 2, y[i] ** 2)):
                moments[at] += value * lasts_ms[i]
            row, column = (
                min(int(y[i] * IMAGE_SIDE), IMAGE_SIDE - 1),
                min(int(x[i] * IMAGE_SIDE), IMAGE_SIDE - 1),
            )
            canvas_ms[row, column] += lasts_ms[i]
            for r, c in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
                if 0 <= r < IMAGE_SIDE and 0 <= c < IMAGE_SIDE:
                    canvas_ms[r, c] += lasts_ms[i] / 4
