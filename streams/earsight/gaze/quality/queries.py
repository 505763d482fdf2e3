"""Estimates and advice, for the command line and the HTTP API.

They are worked out when asked for, from the stored tasks and the serving model, so a new model or a late label
shows at once and at any window size. A named worker or recording that does not exist raises `NotFound`.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

import msgspec
import numpy as np

from earsight.errors import BadInput
from earsight.gaze import queries
from earsight.gaze.quality.serving import MODEL, QualityRow, assessor
from earsight.gaze.stored import Head
from earsight.gaze.task import RECENT_TASKS, Task
from earsight.store.connection import Store
from earsight.training import registry
from earsight_models.gaze.quality.figures import Evaluation
from earsight_models.gaze.quality.tasks import WINDOW

MAX_WINDOW = 10**9
_TASKS_AT_ONCE = 10_000


def quality(
    store: Store,
    worker: str | None = None,
    recording: str | None = None,
    *,
    window: int = WINDOW,
    offset: int = 0,
    limit: int | None = None,
) -> list[QualityRow]:
    """The latest window of each recording that has a task. `offset` and `limit` count such recordings."""
    _check(window)
    heads = [head for head in queries.heads(store, worker, recording) if head.tasks][offset:][:limit]
    recent = [(head, range(head.tasks)[-max(window + WINDOW, RECENT_TASKS) :]) for head in heads]
    serving, rows = assessor(store), []
    for tasks in _batches(queries.read_tasks(store, recent, images=False)):
        table = serving.columns(tasks)
        rows += serving.rows(tasks, table, table.last_rows, window)
    return rows


def timeline(
    store: Store, worker: str, recording: str, *, window: int = WINDOW, offset: int = 0, limit: int | None = None
) -> list[QualityRow]:
    """The window that ends at each of a recording's tasks, by what is known now."""
    _check(window)
    heads = queries.heads(store, worker, recording)
    return ending_at(store, [(head, ends) for head in heads if (ends := range(head.tasks)[offset:][:limit])], window)


def ending_at(store: Store, wanted: list[tuple[Head, range]], window: int, *, blind: bool = False) -> list[QualityRow]:
    """The windows that end at those tasks of each recording; with `blind`, as if no truth were known."""
    serving, before = assessor(store), max(window + WINDOW, RECENT_TASKS)
    spans = [(head, range(max(ends.start - before, 0), ends.stop)) for head, ends in wanted]
    if not (tasks := list(queries.read_tasks(store, spans, images=False))):
        return []
    if blind:
        tasks = [msgspec.structs.replace(task, correct=None) for task in tasks]
    first = {(head.worker, head.recording): ends.start for head, ends in wanted}
    at_end = np.flatnonzero([task.index >= first[task.worker, task.recording] for task in tasks])
    return serving.rows(tasks, serving.columns(tasks), at_end, window)


def p_correct(store: Store, tasks: list[Task]) -> list[float | None]:
    """For whole recordings, the chance that each answer is right; None until a model exists."""
    serving = assessor(store)
    if serving.published is None:
        return [None] * len(tasks)
    tables = (serving.columns(batch) for batch in _batches(tasks))
    return [p for table in tables for p in serving.p_correct(table)]


def evaluation(store: Store) -> Evaluation | None:
    """The held-out figures of the serving version, its curve of error by window among them."""
    version = registry.latest(store, MODEL)
    return None if version is None else msgspec.convert(version.figures, Evaluation)


def _check(window: int) -> None:
    if not 1 <= window <= MAX_WINDOW:
        raise BadInput(f"A window is from 1 to {MAX_WINDOW:,} tasks.")


def _batches(tasks: Iterable[Task]) -> Iterator[list[Task]]:
    """Of whole recordings."""
    batch: list[Task] = []
    for _, recording in groupby(tasks, attrgetter("worker", "recording")):
        batch += recording
        if len(batch) >= _TASKS_AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch
