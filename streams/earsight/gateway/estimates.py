"""Estimates as a token may see them, and their delivery to open sockets as tasks finish."""

import asyncio
import contextlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import asdict

from earsight.gateway.changes import Changes, Notices
from earsight.gaze import stored
from earsight.gaze.batches import PIPELINE
from earsight.gaze.quality.queries import ending_at
from earsight.gaze.quality.serving import QualityRow
from earsight.gaze.stored import Head
from earsight.store.connection import Shard, Store, is_outage
from earsight_models.gaze.quality.advice import Action
from earsight_models.gaze.quality.tasks import WINDOW

log = logging.getLogger(__name__)


class Estimate(QualityRow, frozen=True):
    """The first three are null for a worker, whose estimate is made blind: as if no truth were known."""

    known: int | None  # type: ignore[assignment]
    advice: Action | None  # type: ignore[assignment]
    reason: str | None  # type: ignore[assignment]


class LatestEstimate(Estimate, frozen=True):
    active_at: float
    closed: bool


def latest(store: Store, heads: list[Head], blind: bool, window: int = WINDOW) -> list[LatestEstimate]:
    """For those of the recordings that have a task."""
    by_name = {(head.worker, head.recording): head for head in heads if head.tasks}
    rows = _ending_at(store, [(head, range(head.tasks)[-1:]) for head in by_name.values()], blind, window)
    found = ((row, by_name[row.worker, row.recording]) for row in rows)
    return [LatestEstimate(**asdict(row), active_at=head.active_at, closed=head.closed) for row, head in found]


def timeline(store: Store, head: Head, part: slice, blind: bool, window: int) -> list[Estimate]:
    return _ending_at(store, [(head, ends)], blind, window) if (ends := range(head.tasks)[part]) else []


def _ending_at(store: Store, wanted: list[tuple[Head, range]], blind: bool, window: int) -> list[Estimate]:
    hidden: dict[str, Any] = dict.fromkeys(("known", "advice", "reason") if blind else ())
    return [Estimate(**asdict(row) | hidden) for row in ending_at(store, wanted, window, blind=blind)]


@dataclass(frozen=True, eq=False)
class Watch:
    worker: str
    recording: str
    blind: bool
    tell: Callable[[LatestEstimate], None]


class LiveEstimates:
    """Assesses all the watched recordings that have changed in one go, which costs little more than one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._watches: defaultdict[str, set[Watch]] = defaultdict(set)
        self._due: set[Watch] = set()
        self._changed = asyncio.Event()

    @contextlib.contextmanager
    def watching(self, watch: Watch, has_begun: bool) -> Iterator[None]:
        self._watches[watch.worker].add(watch)
        if has_begun:  # its latest estimate may have been lost with an earlier socket
            self._due.add(watch)
            self._changed.set()
        try:
            yield
        finally:
            self._due.discard(watch)
            self._watches[watch.worker].remove(watch)
            if not self._watches[watch.worker]:
                del self._watches[watch.worker]

    async def run(self, changes: Changes) -> None:
        with changes.subscribed(self._hear):
            while True:
                await self._changed.wait()
                self._changed.clear()
                due, self._due = self._due, set()
                try:
                    assessed = await asyncio.to_thread(self._assess, due)
                except Exception as error:
                    if not is_outage(error):
                        log.exception("Live estimates failed.")
                    continue
                for watch, estimate in assessed:
                    watch.tell(estimate)

    def _hear(self, notices: Notices) -> None:
        for worker in notices.get("tasks", set()) & self._watches.keys():
            self._due |= self._watches[worker or ""]
            self._changed.set()

    def _assess(self, due: set[Watch]) -> list[tuple[Watch, LatestEstimate]]:
        assessed = []
        for blind in {watch.blind for watch in due}:
            watches = [watch for watch in due if watch.blind == blind]
            rows = {(row.worker, row.recording): row for row in latest(self._store, self._heads(watches), blind)}
            assessed += [(watch, row) for watch in watches if (row := rows.get((watch.worker, watch.recording)))]
        return assessed

    def _heads(self, watches: list[Watch]) -> list[Head]:
        ids: defaultdict[Shard, list[str]] = defaultdict(list)
        for watch in watches:
            ids[self._store.shard_of(PIPELINE, watch.worker)].append(stored.recording_id(watch.worker, watch.recording))
        found = (head for shard, own in ids.items() for head in shard.redis.hmget(shard.key(stored.HEADS), own))
        return [stored.decode_head(head) for head in found if head]
