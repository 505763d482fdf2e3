"""One subscription to the store's notices of change, shared out among the gateway's connections."""

import asyncio
import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator

from earsight.errors import Unavailable
from earsight.store import feed
from earsight.store.connection import Store

_GATHER_S = 0.1

Notices = dict[str, set[str | None]]
"""By kind, whose data changed. None stands for a change in bulk."""


class Changes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._subscribers: set[Callable[[Notices], None]] = set()
        self._gathered: Notices = defaultdict(set)
        self._gathering = threading.Lock()

    @contextlib.contextmanager
    def subscribed(self, hear: Callable[[Notices], None]) -> Iterator[None]:
        self._subscribers.add(hear)
        try:
            yield
        finally:
            self._subscribers.remove(hear)

    async def run(self) -> None:
        stop = threading.Event()
        listening = threading.Thread(target=self._listen, args=[stop], name="changes", daemon=True)
        listening.start()
        try:
            while True:
                await asyncio.sleep(_GATHER_S)
                with self._gathering:
                    notices, self._gathered = self._gathered, defaultdict(set)
                for hear in list(self._subscribers) if notices else ():
                    hear(dict(notices))
        finally:
            stop.set()
            await asyncio.to_thread(listening.join, 1)

    def _listen(self, stop: threading.Event) -> None:
        def gather() -> None:
            for change in feed.changes(self._store, stop):
                with self._gathering:
                    self._gathered[change.kind].update(change.owners or [None])

        with contextlib.suppress(Unavailable):
            self._store.patiently(gather, stop)
