"""Turns events, answer keys and erasures into batches for a transport to send."""

import secrets
from collections.abc import Iterable, Iterator

from earsight.errors import BadInput
from earsight.gaze.batches import Entry, Forget, Pause, broadcast, digest_of, entry_of, route
from earsight.gaze.events import GazeEvent, Label, RecordingEnd
from earsight.gaze.truth import AnswerKey, accepted_answers
from earsight.store.connection import Store
from earsight.transport.batch import Batch
from earsight_models.gaze.measures import Detector


def check_detector(wanted: str | None) -> None:
    if wanted is not None and wanted not in list(Detector):
        raise BadInput(f"There is no detector {wanted!r}. Choose {' or '.join(Detector)}.")


def claim_detector(store: Store, wanted: str | None = None) -> Detector:
    """The namespace's one detector. The first gaze events fix it."""
    check_detector(wanted)
    held = Detector(store.claim("detector", str(wanted or Detector.AUTO)))
    if wanted not in (None, held):
        raise BadInput(
            f"Namespace {store.settings.namespace} finds fixations with {held}, and its models depend on that. "
            f"To use {wanted}, choose another --namespace."
        )
    return held


class GazeReplay:
    """One replay: `batches` for each lot of events, in order, and then `finish`."""

    def __init__(self, store: Store, detector: str | None = None) -> None:
        self._store, self._wanted = store, detector
        self._detector: Detector | None = None
        self._token = 1 + secrets.randbits(62)
        self._unclosed: set[tuple[str, str]] = set()
        self._history: dict[tuple[str, str], int] = {}

    def batches(self, events: Iterable[GazeEvent]) -> Iterator[Batch]:
        self._detector = self._detector or claim_detector(self._store, self._wanted)
        return route(self._store, map(self._entry, events), self._detector, self._token)

    def finish(self) -> Iterator[Batch]:
        return route(self._store, [Pause(*key) for key in sorted(self._unclosed)], self._detector, self._token)

    def _entry(self, event: GazeEvent) -> Entry:
        """A label among its recording's events is known by the labels before it, and counts once.

        So a rerun undoes no later correction. Where labels come first, as in a file of labels alone,
        they are corrections and the last one holds.
        """
        entry, key = entry_of(event), (event.worker, event.recording)
        history = self._history.setdefault(key, 0 if isinstance(event, Label) else 1)
        if isinstance(event, Label):
            if history:
                entry.digest = self._history[key] = digest_of(f"{event.correct}{event.task}".encode(), history)
        elif isinstance(event, RecordingEnd):
            self._unclosed.discard(key)
        else:
            self._unclosed.add(key)
        return entry


def answer_key_batches(store: Store, key: AnswerKey) -> Iterator[Batch]:
    """Adds to the key, or corrects it. It marks past and future tasks that have an answer but no label."""
    return broadcast(store, {task: accepted_answers(right) for task, right in key.items()})


def forget_batches(store: Store, worker: str) -> Iterator[Batch]:
    """The erasure follows the worker's events through the log, so a refill from Kafka erases them again."""
    return route(store, [Forget(worker)])
