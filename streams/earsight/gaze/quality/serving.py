"""The published model applied to stored tasks. Agents and queries share this, so they always agree."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from earsight.gaze.quality.columns import columns
from earsight.gaze.quality.readings import Readings
from earsight.gaze.task import Task
from earsight.store.connection import Store
from earsight.training.registry import Serving
from earsight_models.gaze.quality.advice import GOLD_SPACING, Action, Standing, advise
from earsight_models.gaze.quality.model import QualityModel, estimate_untrained
from earsight_models.gaze.quality.tasks import WINDOW, Singles, Tasks
from earsight_models.kernel import Floats, Ints

MODEL = "gaze"
UNTRAINED = "untrained"


class Published(msgspec.Struct, frozen=True):
    """A model, with its readings of the images that the trainer saw and a sample of its held-out errors."""

    model: QualityModel
    reading_keys: Ints
    readings: Singles
    held_out_errors: Floats


class QualityRow(msgspec.Struct, frozen=True):
    """The correct-answer rate of a window of `tasks` tasks, with its 90% interval."""

    worker: str
    recording: str
    tasks: int
    estimate: float
    low: float
    high: float
    model: str
    known: int
    """Answers in the window that have a label."""
    advice: Action
    """This and its reason always rest on the default window."""
    reason: str
    tracked: int
    """Tasks in the window during which the tracker worked."""
    rate_hz: float | None
    loss: float
    task: str
    """This and the next two are of the window's last task."""
    index: int
    end_ms: float
    practice: bool
    version: int | None


class Assessor:
    """One version of the model, or none."""

    def __init__(self, store: Store, published: Published | None = None, version: int | None = None) -> None:
        self.published, self.version = published, version
        self._model = published.model if published else None
        self.readings: Readings | None = None
        if published and version and published.model.reading_width:
            self.readings = Readings(store, published.model, version, published.reading_keys, published.readings)

    def columns(self, tasks: Sequence[Task]) -> Tasks:
        """The tasks may come with or without their images."""
        table = columns(tasks)
        return replace(table, reading=self.readings.of(tasks, table)) if self.readings else table

    def p_correct(self, table: Tasks) -> list[float | None]:
        return self._model.p_correct(table).round(6).tolist() if self._model else [None] * len(table)

    def rows(self, tasks: Sequence[Task], table: Tasks, ends: Ints, window: int = WINDOW) -> list[QualityRow]:
        """One for the window that ends at each of these tasks."""
        standings = self._standings(table, ends)
        rates = [[each.estimate, each.low, each.high] for each in standings]
        if window != WINDOW:
            rates = self._estimate(table, ends, window).tolist()
        rated = ~np.isnan(table.rate_hz)
        loss = [task.gaze.loss for task in tasks]
        summed = [np.ones(len(table)), table.labelled, table.tracked, rated, np.where(rated, table.rate_hz, 0), loss]
        sums = table.trailing_sum(np.array(summed).T, window)[ends].tolist()
        rows = []
        for end, (estimate, low, high), standing, totals in zip(ends, rates, standings, sums, strict=True):
            task, (count, known, tracked, with_rate, rates_hz, losses) = tasks[end], totals
            action, reason = advise(standing)
            rows.append(
                QualityRow(
                    worker=task.worker,
                    recording=task.recording,
                    tasks=int(count),
                    estimate=estimate,
                    low=low,
                    high=high,
                    model=self._model.method if self._model else UNTRAINED,
                    known=int(known),
                    advice=action,
                    reason=reason,
                    tracked=int(tracked),
                    rate_hz=round(rates_hz / with_rate, 3) if with_rate else None,
                    loss=round(losses / count, 6),
                    task=task.task,
                    index=task.index,
                    end_ms=task.end_ms,
                    practice=task.practice,
                    version=self.version,
                )
            )
        return rows

    def _estimate(self, table: Tasks, ends: Ints, window: int) -> Floats:
        return (self._model.estimate if self._model else estimate_untrained)(table, ends, window).round(6)

    def _standings(self, table: Tasks, ends: Ints) -> list[Standing]:
        wanted = np.append(ends, ends[table.position[ends] >= 2 * WINDOW - 1] - WINDOW)
        rates = dict(zip(wanted.tolist(), self._estimate(table, wanted, WINDOW).tolist(), strict=True))
        tracked, gold = table.trailing_sum(table.tracked), table.trailing_sum(table.labelled, GOLD_SPACING)
        standings = []
        for end, position in zip(ends.tolist(), table.position[ends].tolist(), strict=True):
            count, (estimate, low, high) = min(position + 1, WINDOW), rates[end]
            standings.append(
                Standing(
                    *(count, estimate, low, high),
                    earlier=rates[end - WINDOW][0] if position >= 2 * WINDOW - 1 else None,
                    usual_rate=self._model.mean_rate if self._model else 0.5,
                    tracked_share=tracked[end] / count,
                    recent_gold=gold[end] > 0,
                )
            )
        return standings


class _Latest:
    def __init__(self, store: Store) -> None:
        self.serving, self.assessor = Serving(store, MODEL, Published), Assessor(store)


def assessor(store: Store) -> Assessor:
    """Of the version that is serving now."""
    latest = store.shared(_Latest)
    if (found := latest.serving.get()) is None:
        latest.assessor = Assessor(store)
    elif latest.assessor.published is not found[1]:
        latest.assessor = Assessor(store, found[1], found[0].version)
    return latest.assessor
