"""Group commit. Whatever arrives for a partition while one batch is on its way goes into the next.

So a lone request leaves at once, and thousands a second cost a few dozen batches.
"""

import asyncio
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from earsight.errors import BadInput
from earsight.gateway.refusals import Busy, Conflict
from earsight.store import dead_letters
from earsight.store.connection import Shard, is_outage
from earsight.store.dead_letters import DeadLetter
from earsight.transport.base import Delivery, Transport
from earsight.transport.batch import Batch

PATIENCE_S = 10.0
MAX_WAITING_BYTES = 32 * 2**20
_BYTES_PER_PART = 1024  # what a request costs beyond its body
_CROWD = 5  # senders in one batch, from which the next batch waits its full spacing
_Event = TypeVar("_Event")


@dataclass(slots=True)
class _Part(Generic[_Event]):
    events: list[_Event]
    size: int
    durable: asyncio.Future[None]

    def settle(self, error: BaseException | None) -> None:
        if not self.durable.done():
            self.durable.set_exception(error) if error else self.durable.set_result(None)


@dataclass
class _Lane(Generic[_Event]):
    shard: Shard
    waiting: list[_Part[_Event]] = field(default_factory=list)
    arrived: asyncio.Event = field(default_factory=asyncio.Event)
    stalled: bool = False


class Intake(Generic[_Event]):
    """One pipeline's. `concerns` says whether a dead letter is about an event.

    `spacing_s` is the time between a busy partition's batches: what a sender waits, to make commits fewer.
    """

    def __init__(
        self,
        transport: Transport,
        pipeline: str,
        route: Callable[[list[_Event]], Iterable[Batch]],
        concerns: Callable[[DeadLetter, _Event], bool],
        spacing_s: float,
    ) -> None:
        self._transport, self._route, self._concerns, self._spacing_s = transport, route, concerns, spacing_s
        self._lanes: list[_Lane[_Event]] = [_Lane(shard) for shard in transport.store.shards(pipeline)]
        self._sender = ThreadPoolExecutor(1, f"{pipeline}-intake")
        self.waiting_bytes = 0
        self.durable_events = 0

    def submit(self, partition: int, events: list[_Event], size: int) -> asyncio.Future[None]:
        """Done once the events, which all belong to that partition, are durable. `size` is theirs in bytes."""
        lane, size = self._lanes[partition], size + _BYTES_PER_PART
        if lane.stalled or self.waiting_bytes + size > MAX_WAITING_BYTES:
            raise Busy("Too many events are waiting to be stored. Try again shortly.")
        part = _Part(events, size, asyncio.get_running_loop().create_future())
        self.waiting_bytes += size
        lane.waiting.append(part)
        lane.arrived.set()
        return part.durable

    @property
    def stalled(self) -> bool:
        return any(lane.stalled for lane in self._lanes)

    async def run(self) -> None:
        try:
            await asyncio.gather(*map(self._run_lane, self._lanes))
        finally:
            self._sender.shutdown(wait=False, cancel_futures=True)

    async def _run_lane(self, lane: _Lane[_Event]) -> None:
        loop = asyncio.get_running_loop()
        while True:
            await lane.arrived.wait()
            lane.arrived.clear()
            parts, lane.waiting, began = lane.waiting, [], loop.time()
            alarm = loop.call_later(PATIENCE_S, self._stall, lane, parts)
            await self._store(lane.shard, parts)
            alarm.cancel()
            lane.stalled = False
            self.waiting_bytes -= sum(part.size for part in parts)
            await asyncio.sleep(began + self._spacing_s * min(1, (len(parts) - 1) / _CROWD) - loop.time())

    def _stall(self, lane: _Lane[_Event], under_way: list[_Part[_Event]]) -> None:
        """Refuse everything until the batch under way lands or fails, so that nothing overtakes it."""
        for part in under_way + lane.waiting:
            part.settle(Busy("Storage is not answering. Sending this again is safe."))
        self.waiting_bytes -= sum(part.size for part in lane.waiting)
        lane.stalled, lane.waiting = True, []

    async def _store(self, shard: Shard, parts: list[_Part[_Event]]) -> None:
        try:
            letters = await self._deliver(shard, [event for part in parts for event in part.events])
        except Exception as error:
            if len(parts) > 1 and not is_outage(error):  # one sender's events must not fail the others'
                await self._store(shard, parts[: len(parts) // 2])
                await self._store(shard, parts[len(parts) // 2 :])
                return
            for part in parts:
                part.settle(error)
            return
        for part in parts:
            own = (letter for letter in letters if any(self._concerns(letter, event) for event in part.events))
            if letters and (letter := next(own, None)):
                part.settle(Conflict(f"Refused {letter.excerpt}: {letter.reason}"))
            else:
                self.durable_events += len(part.events)
                part.settle(None)

    async def _deliver(self, shard: Shard, events: list[_Event]) -> list[DeadLetter]:
        """A delivery says only why events were refused. Their dead letters say whose they were."""
        began, reasons = time.time(), []
        for delivery in await asyncio.get_running_loop().run_in_executor(self._sender, self._send, events):
            reasons += await asyncio.wrap_future(delivery)
        if not reasons:
            return []
        letters = [letter for letter in await asyncio.to_thread(dead_letters.latest, [shard]) if letter.at >= began]
        if len(letters) < len(reasons) or any(letter.owner is None for letter in letters):
            raise BadInput(f"Refused: {reasons[0]}")
        return letters

    def _send(self, events: list[_Event]) -> list[Delivery]:
        return [self._transport.send(batch, wait=False) for batch in self._route(events)]
