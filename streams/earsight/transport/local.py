"""Local mode: this process's own agents take the batches, and Redis's disk makes them durable."""

from earsight.agents.channels import ChannelAgents
from earsight.agents.pipeline import Pipelines
from earsight.store.connection import Store
from earsight.transport.base import Delivery, Transport
from earsight.transport.batch import Batch


class LocalTransport(Transport):
    def __init__(self, store: Store, pipelines: Pipelines, *, receipts: bool) -> None:
        super().__init__(store, receipts=receipts)
        # A short run must not close idle recordings or sweep: it knows nothing of the other senders.
        self._agents = ChannelAgents(store, pipelines, upkeep=not receipts)
        self._agents.start()

    def close(self) -> None:
        self._agents.stop()

    def check(self) -> None:
        self._agents.check()

    def catch_up(self) -> None:
        """Nothing is acknowledged before it is applied."""

    def _deliver(self, batch: Batch, record: bytes, delivery: Delivery) -> None:
        self._agents.put(batch.pipeline, batch.partition, record, delivery)

    def _await_agents(self) -> None:
        """What is durable is applied."""
