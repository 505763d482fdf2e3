"""What every transport promises: order within a partition, bounded memory, and no silent stall."""

import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from earsight.errors import Unavailable
from earsight.store import progress
from earsight.store.connection import Store
from earsight.store.progress import Receipt
from earsight.transport.batch import NO_RUN, Batch, seal

IN_FLIGHT_BYTES = 48 * 2**20
PATIENCE_S = 60.0
_BYTES_PER_SEND = 2048  # what a batch costs beyond its body, so that tiny ones are bounded too

Delivery = Future[list[str]]
"""Done once the batch is durable. In local mode it is then also applied, and this lists what was refused."""


class Transport(ABC):
    """Safe to share between threads. With `receipts`, the agents keep count of what comes of its batches."""

    def __init__(self, store: Store, *, receipts: bool) -> None:
        self.store = store
        self._run = uuid.uuid4().bytes if receipts else NO_RUN
        self._pipelines: set[str] = set()
        self._room = threading.Condition()
        self._in_flight_bytes = 0
        self._failure: BaseException | None = None

    def send(self, batch: Batch, *, wait: bool = True) -> Delivery:
        """When too much is in flight this blocks, or without `wait` raises `Unavailable` at once."""
        record = seal(batch, self.store.partitions, self._run)
        size = len(record) + _BYTES_PER_SEND
        with self._room:
            if not wait and self._in_flight_bytes + size > IN_FLIGHT_BYTES:
                raise Unavailable("Too many events are waiting to be stored.")
            self._wait_until(lambda: self._in_flight_bytes + size <= IN_FLIGHT_BYTES)
            self._in_flight_bytes += size
            self._pipelines.add(batch.pipeline)
        delivery = Delivery()
        delivery.set_running_or_notify_cancel()  # a sender that gives up cannot call it back
        delivery.add_done_callback(partial(self._landed, size))
        self._deliver(batch, record, delivery)
        return delivery

    def drain(self) -> Receipt:
        """Wait until everything sent so far is applied, and say what came of it."""
        self.flush()
        self._await_agents()
        shards = [shard for pipeline in self._pipelines for shard in self.store.shards(pipeline)]
        return progress.receipt(shards, self._run.hex())

    @abstractmethod
    def catch_up(self) -> None:
        """Wait until all that anyone has had acknowledged so far is applied."""

    def flush(self) -> None:
        """Wait until everything sent so far is durable."""
        with self._room:
            self._wait_until(lambda: self._in_flight_bytes == 0)

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def check(self) -> None:
        """Raise what stopped this transport's own agents, if anything did."""

    @abstractmethod
    def _deliver(self, batch: Batch, record: bytes, delivery: Delivery) -> None:
        """Start the record on its way without blocking. Failures go to `delivery`."""

    @abstractmethod
    def _await_agents(self) -> None: ...

    def _landed(self, size: int, delivery: Delivery) -> None:
        with self._room:
            self._in_flight_bytes -= size
            if self._run != NO_RUN:  # a run is one whole; other senders' batches fail one by one
                self._failure = self._failure or delivery.exception()
            self._room.notify_all()

    def _wait_until(self, ready: Callable[[], bool]) -> None:
        stalled_s = 0.0
        while True:
            self.check()
            if self._failure:
                raise self._failure
            if ready():
                return
            stalled_s = 0.0 if self._room.wait(0.25) else stalled_s + 0.25
            if stalled_s >= PATIENCE_S:
                raise Unavailable(f"Nothing could be stored for {PATIENCE_S:.0f} s. Sending it again is safe.")
