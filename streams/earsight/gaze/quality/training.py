"""The trainer's job for gaze: fit every method, serve the best, and refit early if it drifts."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from earsight.errors import NotEnoughData
from earsight.gaze import queries
from earsight.gaze.quality import drift
from earsight.gaze.quality.columns import columns, images
from earsight.gaze.quality.readings import MAX_REMEMBERED_VALUES, reading_key
from earsight.gaze.quality.serving import MODEL, Published
from earsight.gaze.stored import Head
from earsight.gaze.task import Task
from earsight.store.connection import Store
from earsight.training.registry import ModelVersion
from earsight.training.scheduler import Fitted, request_refit
from earsight_models.gaze.quality.figures import Evaluation

if TYPE_CHECKING:
    from earsight_models.gaze.quality.crossfit import CrossFit

MIN_WORKERS = 3
MIN_LABELS = 20
MAX_TASKS = 75_000
_SAMPLED_ERRORS = 500


class QualityJob:
    name = MODEL

    def __init__(self) -> None:
        self._labels_watched = 0

    def revision(self, store: Store) -> str:
        return queries.revision(store)

    def fit(self, store: Store) -> Fitted:
        tasks = training_tasks(store)
        fitted, evaluation = cross_fit(tasks)
        model = fitted.model(evaluation.method)
        width = model.reading_width
        remembered = tasks[: MAX_REMEMBERED_VALUES // width if width else 0]
        errors = np.abs(model.p_correct(fitted.tasks) - fitted.tasks.correct)[fitted.tasks.labelled]
        published = Published(
            model=model,
            reading_keys=np.array([reading_key(task) for task in remembered], dtype=np.int64),
            readings=fitted.tasks.reading[: len(remembered), :width],
            held_out_errors=np.random.default_rng(0).permutation(errors)[:_SAMPLED_ERRORS],
        )
        return Fitted(published, evaluation)

    def published(self, store: Store, version: ModelVersion) -> None:
        """Nothing stored derives from the model: estimates are worked out when asked for."""

    def watch(self, store: Store) -> None:
        if (labels := drift.late_labels(store)) != self._labels_watched:
            self._labels_watched = labels
            if drift.live_error(store).drifted:
                request_refit(store, MODEL)


def training_tasks(store: Store) -> list[Task]:
    """All but practice. Past `MAX_TASKS`, recordings with labels come first, and then the latest."""
    heads = [head for head in queries.heads(store) if head.tasks and not head.practice]
    wanted = [(head, range(head.tasks)[-MAX_TASKS // MIN_WORKERS :]) for head in heads]
    if sum(len(indexes) for _, indexes in wanted) > MAX_TASKS:
        wanted = _most_useful(store, wanted)
    tasks = list(queries.read_tasks(store, wanted, images=True))
    labels = Counter(task.worker for task in tasks if task.correct is not None)
    if len(labels) < MIN_WORKERS or labels.total() < MIN_LABELS:
        raise NotEnoughData(
            f"A gaze model needs {MIN_LABELS} labelled tasks from {MIN_WORKERS} workers, "
            f"and there are {labels.total():,} from {len(labels)}."
        )
    return tasks


def _most_useful(store: Store, wanted: list[tuple[Head, range]]) -> list[tuple[Head, range]]:
    tasks = queries.read_tasks(store, wanted, images=False)
    labelled = {(task.worker, task.recording) for task in tasks if task.correct is not None}
    ranked = sorted(wanted, key=lambda each: ((each[0].worker, each[0].recording) not in labelled, -each[0].active_at))
    return ranked[: np.searchsorted(np.cumsum([len(indexes) for _, indexes in ranked]), MAX_TASKS, side="right")]


def cross_fit(tasks: list[Task], sweep: bool = False) -> tuple["CrossFit", Evaluation]:
    # Seconds of imports, which a trainer with nothing to fit need not pay.
    from earsight_models.gaze.quality.crossfit import CrossFit
    from earsight_models.gaze.quality.evaluation import evaluate

    with threadpool_limits(1):
        fitted = CrossFit(columns(tasks), images(tasks), sweep)
        return fitted, evaluate(fitted)
