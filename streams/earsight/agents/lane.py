"""One source's queue. Whatever gathers during a commit goes into the next, so load makes commits cheaper."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from earsight.agents.step import Record, Refusals
from earsight.transport.batch import run_of

_COMMIT_BYTES = 4 * 2**20
_COMMIT_RECORDS = 4096


class Lane:
    def __init__(self, step: Callable[[list[Record]], Awaitable[Refusals]]) -> None:
        self._step = step
        self._waiting: deque[Record] = deque()
        self._waiting_bytes = 0
        self._last_offset = -1
        self.busy = False
        self._arrived, self._room = asyncio.Event(), asyncio.Event()

    async def put(self, record: Record) -> None:
        while self._waiting_bytes >= _COMMIT_BYTES or len(self._waiting) >= _COMMIT_RECORDS:
            self._room.clear()
            await self._room.wait()
        if record.offset <= self._last_offset:  # a rebalance went back to Redis's offset; these will come again
            self._waiting = deque(waiting for waiting in self._waiting if waiting.offset < record.offset)
            self._waiting_bytes = sum(len(waiting.value) for waiting in self._waiting)
        self._last_offset = record.offset
        self._waiting.append(record)
        self._waiting_bytes += len(record.value)
        self._arrived.set()

    async def run(self) -> None:
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            while records := self._take():
                self.busy = True
                refusals = await self._step(records)
                for record in records:
                    record.acknowledge(refusals.get(record.offset, []))
            self.busy = False

    def _take(self) -> list[Record]:
        """The waiting records, up to a change of run: a commit is credited to one."""
        records: list[Record] = []
        while self._waiting and (not records or run_of(self._waiting[0].value) == run_of(records[0].value)):
            records.append(self._waiting.popleft())
            self._waiting_bytes -= len(records[-1].value)
        self._room.set()
        return records
