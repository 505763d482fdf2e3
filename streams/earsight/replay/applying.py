"""Sends what the readers give through the agents, and reports what came of it."""

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from earsight.errors import BadInput
from earsight.files.notes import FileNote, Skipped
from earsight.gaze.events import Samples
from earsight.gaze.formats.native import GazeEvents
from earsight.gaze.sending import GazeReplay
from earsight.music.batches import Dataset
from earsight.music.routing import Router
from earsight.music.state import scores
from earsight.music.tables import CountTable, ListenTable, MusicTable
from earsight.pipelines import open_transport
from earsight.replay.reading import Item
from earsight.store.connection import Store
from earsight.transport.batch import Batch


class Report(msgspec.Struct):
    """Counts are of listens, rows of play counts and gaze events: `read` is the sum of the next three.

    A gaze event holds many samples, whereas a skipped row of a tracker's file counts as one.
    """

    read: int = 0
    accepted: int = 0
    duplicates: int = 0
    skipped: Counter[str] = msgspec.field(default_factory=Counter)
    refused: int = 0  # those of the skipped that agents turned away, and that are now dead letters
    gaze_events: int = 0  # those of the read that are gaze events
    gaze_samples: int = 0  # the samples inside them
    files: list[FileNote] = []

    def note(self, item: Item) -> None:
        match item:
            case FileNote():
                self.files.append(item)
            case Skipped():
                self.read += item.count
                self.skipped[item.reason] += item.count
            case GazeEvents():
                self.read += len(item.events)
                self.gaze_events += len(item.events)
                self.gaze_samples += sum(len(event.t_ms) for event in item.events if isinstance(event, Samples))
            case ListenTable() | CountTable():
                self.read += len(item.rows)


def rehearse(items: Iterable[Item]) -> Report:
    """Read everything and write nothing. Only the store knows the repeats, so all that is valid counts as accepted."""
    report = Report()
    for item in items:
        report.note(item)
    report.accepted = report.read - report.skipped.total()
    return report


def replay(store: Store, items: Iterable[Item], *, detector: str | None = None, paced: bool = False) -> Report:
    """Returns once all is applied and scored. After a failure, running it again completes the data."""
    report, router = Report(), Router(store.partitions)
    with open_transport(store, receipts=True) as transport:
        try:
            for batch in _batches(store, items, report, router, detector, paced):
                transport.send(batch)
        except BadInput:
            transport.drain()
            raise
        receipt = transport.drain()
    report.accepted, report.duplicates = receipt.accepted, receipt.duplicates
    report.skipped += router.skipped + Counter(receipt.refused)
    report.refused = sum(receipt.refused.values())
    if router.used:
        scores.sweep_all(store)
    return report


def _batches(
    store: Store, items: Iterable[Item], report: Report, router: Router, detector: str | None, paced: bool
) -> Iterator[Batch]:
    gaze = GazeReplay(store, detector)
    claimed: set[str] = set()
    for item in items:
        report.note(item)
        if isinstance(item, GazeEvents):
            yield from gaze.batches(item.events)
        elif isinstance(item, MusicTable):
            if item.dataset and item.dataset not in claimed:
                claimed.add(item.dataset)
                yield _claim_dataset(store, item.dataset)
            yield from router.add(item)
            if paced:
                yield from router.flush()
    yield from router.finish()
    yield from gaze.finish()


def _claim_dataset(store: Store, dataset: str) -> Batch:
    if (held := store.claim("dataset", dataset)) != dataset:
        raise BadInput(
            f"Namespace {store.settings.namespace} holds the ids of {held}, and those of {dataset} would be confused "
            "with them. Replay it into another --namespace."
        )
    return Dataset(dataset).to(0)
