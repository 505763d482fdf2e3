"""Reading recordings, tasks and estimates."""

import math
import time
from typing import Annotated, Literal

import msgspec
from fastapi import Query

from earsight.gateway import estimates
from earsight.gateway.access import ADMIN_ONLY, TheWorkers
from earsight.gateway.estimates import Estimate, LatestEstimate
from earsight.gateway.routing import Page, Paging, Routes
from earsight.gaze import queries, scanpaths
from earsight.gaze.quality import queries as assessments
from earsight.gaze.quality.drift import LiveError, live_error
from earsight.gaze.quality.summary import conclusion
from earsight.gaze.queries import RecordingRow, TaskRow
from earsight.gaze.scanpaths import FixationRow, Scanpath
from earsight.store.connection import Store
from earsight_models.gaze.quality.figures import Evaluation
from earsight_models.gaze.quality.tasks import WINDOW

_AT_WORK_S = 60

routes = Routes("/api/v1/gaze", "Gaze")
_Window = Annotated[int, Query(ge=1, le=assessments.MAX_WINDOW)]


class GazeEvaluation(msgspec.Struct, frozen=True):
    evaluation: Evaluation | None
    conclusion: str | None


@routes.get("/recordings")
def recordings(store: Store, workers: TheWorkers, span: Paging) -> Page[RecordingRow]:
    """The recordings, with their number of tasks."""
    heads = queries.heads(store, workers.name)
    return Page(len(heads), [queries.recording_row(head) for head in heads[span.slice]])


@routes.get("/quality")
def quality(
    store: Store,
    workers: TheWorkers,
    span: Paging,
    recording: str | None = None,
    window: _Window = WINDOW,
    search: str = "",
    order: Literal["worker", "recent"] = "worker",
) -> Page[LatestEstimate]:
    """The share of each recording's latest answers that is right, with advice. `search` is part of either name."""
    part = search.casefold()
    heads = [
        head
        for head in queries.heads(store, workers.name, recording)
        if head.tasks and (part in head.worker.casefold() or part in head.recording.casefold())
    ]
    if order == "recent":
        since = time.time() - _AT_WORK_S  # those at work stay in the order of their names, so that pages hold still
        heads.sort(key=lambda head: -math.inf if head.active_at > since and not head.closed else -head.active_at)
    return Page(len(heads), estimates.latest(store, heads[span.slice], workers.blind, window))


@routes.get("/timeline")
def timeline(
    store: Store, workers: TheWorkers, span: Paging, recording: str, window: _Window = WINDOW
) -> Page[Estimate]:
    """The window that ends at each of a recording's tasks."""
    [head] = queries.heads(store, workers.one, recording)
    return Page(head.tasks, estimates.timeline(store, head, span.slice, workers.blind, window))


@routes.get("/tasks")
def tasks(store: Store, workers: TheWorkers, span: Paging, recording: str | None = None) -> Page[TaskRow]:
    """Each task's features, its truth, and the chance that its answer is right."""
    rows = queries.task_rows(store, workers.name, recording, offset=span.offset, limit=span.limit)
    if workers.blind:  # p_correct rests on no label of this worker's
        rows = [msgspec.structs.replace(row, correct=None) for row in rows]
    return Page(queries.count_tasks(store, workers.name, recording), rows)


@routes.get("/fixations")
def fixations(store: Store, workers: TheWorkers, span: Paging, recording: str | None = None) -> Page[FixationRow]:
    """Where and when the gaze rested. Counting them all is as slow as reading them, so `total` comes last."""
    rows = list(scanpaths.fixations(store, workers.name, recording, offset=span.offset, limit=span.limit + 1))
    is_last = len(rows) <= span.limit and (rows or not span.offset)
    return Page(span.offset + len(rows) if is_last else None, rows[: span.limit])


@routes.get("/scanpath")
def scanpath(store: Store, workers: TheWorkers, recording: str, index: int | None = None) -> Scanpath:
    """One task's areas, fixations and image. Without `index` it is the latest task, even if under way."""
    return scanpaths.scanpath(store, workers.one, recording, index)


@routes.get("/evaluation", ADMIN_ONLY)
def gaze_evaluation(store: Store) -> GazeEvaluation:
    """The serving model's held-out figures, with its error by window."""
    found = assessments.evaluation(store)
    return GazeEvaluation(found, conclusion(found) if found else None)


@routes.get("/drift", ADMIN_ONLY)
def drift(store: Store) -> LiveError:
    """The error of `p_correct` against the latest late labels, beside its error in training."""
    return live_error(store)
