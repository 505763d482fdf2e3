"""With Kafka: a batch is durable once the brokers have it, and workers apply it in their own time."""

import logging
import time
from concurrent.futures import Future
from typing import TYPE_CHECKING

from earsight.agents.pipeline import Pipelines
from earsight.errors import Unavailable
from earsight.store.connection import Store
from earsight.transport.base import PATIENCE_S, Delivery, Transport
from earsight.transport.batch import Batch
from earsight.transport.brokers import Brokers, Place

if TYPE_CHECKING:
    from earsight.agents.topics import TopicAgents

log = logging.getLogger(__name__)


class KafkaTransport(Transport):
    def __init__(self, store: Store, pipelines: Pipelines, *, receipts: bool) -> None:
        super().__init__(store, receipts=receipts)
        self._all_pipelines = pipelines
        self._brokers = Brokers(store)
        self._ends: dict[Place, int] = {}
        self._stand_in: TopicAgents | None = None
        if receipts:
            self._stand_in_for_workers()

    def close(self) -> None:
        if self._stand_in:
            self._stand_in.stop()
        self._brokers.close()

    def check(self) -> None:
        if self._stand_in:
            self._stand_in.check()

    def catch_up(self) -> None:
        for _hop in ("from the public topics", "from the batch topics"):
            self._ends |= {place: standing.end for place, standing in self._brokers.standings().items()}
            self._await_agents()

    def _deliver(self, batch: Batch, record: bytes, delivery: Delivery) -> None:
        topic = self._brokers.topics.batches(batch.pipeline)

        def landed(offset: Future[int]) -> None:
            if error := offset.exception():
                delivery.set_exception(error)
            else:
                self._ends[topic, batch.partition] = offset.result() + 1
                delivery.set_result([])

        self._brokers.producer.send(topic, batch.partition, record).add_done_callback(landed)

    def _await_agents(self) -> None:
        least, moved_at, checked_at = None, time.monotonic(), time.monotonic()
        while behind := self._behind():
            self.check()
            now = time.monotonic()
            if behind != least:
                least, moved_at = behind, now
            elif now - moved_at > PATIENCE_S:
                raise Unavailable(
                    f"The events are in Kafka, but no worker has applied any for {PATIENCE_S:.0f} s. "
                    "Check that the workers run, with the same --redis."
                )
            elif now - max(moved_at, checked_at) > 2:
                checked_at = now
                self._stand_in_for_workers()
            time.sleep(0.02)

    def _behind(self) -> int:
        ends = list(self._ends.items())
        return sum(max(0, end - (self._brokers.source(place).next_offset() or 0)) for place, end in ends)

    def _stand_in_for_workers(self) -> None:
        if self._stand_in is None and not self._brokers.workers():
            from earsight.agents.topics import TopicAgents

            log.info("No worker is running, so this command applies the events itself.")
            self._stand_in = TopicAgents(self.store, self._all_pipelines, upkeep=False)
            self._stand_in.start()
