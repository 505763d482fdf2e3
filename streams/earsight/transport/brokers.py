"""A namespace's side of a Kafka cluster: its topics, a producer, and questions about offsets."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaError, RetriableError, TopicAlreadyExistsError

from earsight.errors import EarsightError, Unavailable
from earsight.store.connection import Store
from earsight.store.progress import Source
from earsight.transport.security import KafkaSecurity
from earsight.transport.topics import MAX_RECORD_BYTES, PUBLIC, Topics

_REQUEST_TIMEOUT_MS = 10_000
_DELIVERY_TIMEOUT_MS = 45_000

Place = tuple[str, int]
"""A topic and one of its partitions."""


class Brokers:
    """Creates the topics that are missing. Kafka's passing faults come out as `Unavailable`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.topics = Topics(store.settings.namespace)
        self.servers = [s.strip().removeprefix("kafka://") for s in (store.settings.kafka or "").split(",")]
        self.security = security = KafkaSecurity.from_environment()
        self._options = {
            "bootstrap_servers": self.servers,
            "bootstrap_timeout_ms": _REQUEST_TIMEOUT_MS,
            "request_timeout_ms": _REQUEST_TIMEOUT_MS,
            "reconnect_backoff_max_ms": 1000,
            "security_protocol": security.protocol,
            "ssl_context": security.tls,
            "sasl_mechanism": security.mechanism if security.username else None,
            "sasl_plain_username": security.username,
            "sasl_plain_password": security.password,
        }
        self._asking = threading.RLock()
        with self._outages():
            self._admin = KafkaAdminClient(**self._options)
        try:
            self._create_topics()
            self.verify()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if "_producer" in vars(self):
            self._producer.close(timeout=5)
        self._admin.close()

    def produce(
        self,
        topic: str,
        partition: int,
        value: bytes,
        stored: Callable[[int], None],
        failed: Callable[[Exception], None],
    ) -> None:
        """Calls back, from another thread, with the record's offset or with the failure."""
        try:
            sent = self._producer.send(topic, value, partition=partition)
        except KafkaError as error:
            failed(self._unavailable(error))
        else:
            sent.add_callback(lambda record: stored(record.offset))
            sent.add_errback(lambda error: failed(self._unavailable(error)))

    def produce_all(self, records: Iterable[tuple[str, int | str, bytes]]) -> None:
        """Send (topic, partition or key, value) records and wait until all are durable."""
        with self._outages():
            sent = [
                self._producer.send(topic, value, partition=to)
                if isinstance(to, int)
                else self._producer.send(topic, value, key=to.encode())
                for topic, to, value in records
            ]
            for future in sent:
                future.get()

    def verify(self) -> None:
        """Stop unless the batch topics are the ones that Redis's offsets refer to."""
        for topic in self._describe([self.topics.batches(pipeline) for pipeline in PUBLIC]):
            name, partitions = topic["name"], len(topic["partitions"])
            if partitions != self._store.partitions:
                raise EarsightError(
                    f"Topic {name} has {partitions} partitions, but this namespace has {self._store.partitions}. "
                    "A listener's or worker's events must stay in one partition, so Earsight has stopped."
                )
            if self._store.claim(f"topic:{name}", str(topic["topic_id"])) != str(topic["topic_id"]):
                raise _recreated(name)

    def bounds(self, places: Iterable[Place]) -> dict[Place, tuple[int, int]]:
        """The first offset that each partition still holds, and the next that it will give."""
        wanted = [TopicPartition(*place) for place in places]
        if not wanted:
            return {}
        with self._asking, self._outages():
            first, end = (
                self._admin.list_partition_offsets(dict.fromkeys(wanted, spec))
                for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
            )
        return {(p.topic, p.partition): (first[p].offset, end[p].offset) for p in wanted}

    def positions(self, places: Iterable[Place]) -> dict[Place, int | None]:
        """The next offset to apply from each partition, where one has been applied."""
        group = self._ask_coordinator(lambda name: self._admin.list_group_offsets(name))
        positions = {}
        for place in places:
            source = self.source(place)
            stored = source.next_offset()
            # What was forwarded from a public topic is safe in the batch topic, even if Redis has forgotten.
            committed = group.get(TopicPartition(*place)) if source.public else None
            positions[place] = max(stored or 0, committed.offset) if committed else stored
        return positions

    def lag(self) -> dict[str, int]:
        """Records not yet applied, by topic."""
        names = [name(pipeline) for pipeline in PUBLIC for name in (self.topics.public, self.topics.batches)]
        places = [(topic["name"], p) for topic in self._describe(names) for p in range(len(topic["partitions"]))]
        positions, lag = self.positions(places), dict.fromkeys(names, 0)
        for place, (first, end) in self.bounds(places).items():
            lag[place[0]] += max(0, end - (positions[place] or first))
        return lag

    def workers(self) -> int:
        return len(self._ask_coordinator(lambda name: self._admin.describe_groups([name]))["members"])

    def source(self, place: Place) -> Source:
        topic, partition = place
        pipeline = next(p for p in PUBLIC if topic in (self.topics.public(p), self.topics.batches(p)))
        shard = self._store.shards(pipeline)[partition % self._store.partitions]
        if topic == self.topics.public(pipeline):  # its producers may have given it any number of partitions
            return Source(f"{topic}:{partition}", pipeline, shard, lasting=True, public=True)
        return Source(topic, pipeline, shard, lasting=True)

    @cached_property
    def _producer(self) -> Any:
        return KafkaProducer(
            **self._options,
            max_request_size=MAX_RECORD_BYTES,
            batch_size=2**18,
            linger_ms=2,
            max_block_ms=_REQUEST_TIMEOUT_MS,
            delivery_timeout_ms=_DELIVERY_TIMEOUT_MS,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )

    def _create_topics(self) -> None:
        with self._outages():
            present = set(self._admin.list_topics())
            missing = {
                name: {"num_partitions": self._store.partitions, "configs": configuration}
                for name, configuration in self.topics.configurations().items()
                if name not in present
            }
            for name in missing:
                if self._store.setting(f"topic:{name}"):
                    raise _recreated(name)
            if missing:
                for outcome in self._admin.create_topics(missing, raise_errors=False)["topics"]:
                    if outcome["error_code"] not in (0, TopicAlreadyExistsError.errno):
                        raise EarsightError(f"Kafka would not create {outcome['name']}: {outcome['error_message']}")
                self._admin.wait_for_topics(list(missing))

    def _ask_coordinator(self, question: Callable[[str], Any]) -> Any:
        """About the workers' group. A new cluster only elects its coordinator when first asked."""
        deadline = time.monotonic() + _REQUEST_TIMEOUT_MS / 1000
        with self._asking, self._outages():
            while True:
                try:
                    return question(self.topics.group)[self.topics.group]
                except KafkaError as error:
                    if not isinstance(error, RetriableError) or time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)

    def _describe(self, names: list[str]) -> list[dict[str, Any]]:
        with self._asking, self._outages():
            topics: list[dict[str, Any]] = self._admin.describe_topics(names)
        for topic in topics:
            if topic["error_code"]:
                raise Unavailable(f"Kafka cannot find topic {topic['name']} (error {topic['error_code']}).")
        return topics

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except KafkaError as error:
            raise self._unavailable(error) from error

    def _unavailable(self, error: Exception) -> Unavailable:
        return Unavailable(f"Kafka at {','.join(self.servers)} is not available: {error}")


def _recreated(topic: str) -> EarsightError:
    return EarsightError(
        f"Topic {topic} was deleted or recreated, so the offsets in Redis mean nothing in it. Earsight has stopped."
    )
