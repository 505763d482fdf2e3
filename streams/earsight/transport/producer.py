"""A Kafka producer that starts afresh after a failure.

Once a record has failed, those queued behind it must fail too, or a partition would get events out of order. The
client's sequence numbers are then also out of step with the broker's, and it is slow to recover from that.
"""

import contextlib
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError

from earsight.transport.topics import MAX_RECORD_BYTES

_DELIVERY_TIMEOUT_MS = 45_000
_BLOCK_MS = 10_000


class Producer:
    """Safe to share between threads. `explain` turns the client's errors into those that senders see."""

    def __init__(self, connection: Mapping[str, Any], explain: Callable[[Exception], Exception]) -> None:
        self._connection, self._explain = connection, explain
        self._client: Any = None
        self._starting = threading.Lock()

    def send(self, topic: str, to: int | str, value: bytes) -> Future[int]:
        """To a partition, or by a key. Gives the record's offset once it is durable."""
        offset, client = Future[int](), None

        def failed(error: Exception) -> None:
            offset.set_exception(self._explain(error))
            self._abandon(client)

        try:
            client = self._started()
            sent = client.send(topic, value, **({"partition": to} if isinstance(to, int) else {"key": to.encode()}))
        except Exception as error:
            if client is self._client and not isinstance(error, KafkaError):
                raise
            failed(error)
        else:
            sent.add_callback(lambda record: offset.set_result(record.offset))
            sent.add_errback(failed)
        return offset

    def close(self) -> None:
        """Nothing that is still waiting has been acknowledged, so it is not waited for."""
        self._abandon(self._client)

    def _started(self) -> Any:
        with self._starting:
            self._client = client = self._client or KafkaProducer(
                **self._connection,
                acks="all",
                enable_idempotence=True,  # keeps the order through retries
                max_request_size=MAX_RECORD_BYTES,
                batch_size=2**18,
                linger_ms=2,
                max_block_ms=_BLOCK_MS,
                delivery_timeout_ms=_DELIVERY_TIMEOUT_MS,
                allow_auto_create_topics=False,
                metrics_enabled=False,
            )
            return client

    def _abandon(self, client: Any) -> None:
        if client is not None and client is self._client:
            self._client = None
            client._sender.force_close()  # `close` gives up before this if any record is waiting
            with contextlib.suppress(KafkaError):
                client.close(timeout=0)
            client._closed = True  # or its finaliser would try again, and print the same failure
