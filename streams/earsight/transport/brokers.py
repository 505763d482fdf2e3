"""A namespace's side of a Kafka cluster: its topics, a producer, and questions about offsets."""

import asyncio
import threading
import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaError, RetriableError, TopicAlreadyExistsError, UnknownTopicOrPartitionError

from earsight.errors import EarsightError, Unavailable
from earsight.store.connection import Store
from earsight.store.progress import Source
from earsight.transport import continuity
from earsight.transport.continuity import Identity, Standing
from earsight.transport.producer import Producer
from earsight.transport.security import KafkaSecurity
from earsight.transport.topics import PUBLIC, Topics

_REQUEST_TIMEOUT_MS = 10_000
_DELETED_AFTER_S = 3.0

Place = tuple[str, int]
"""A topic and one of its partitions."""


class Brokers:
    """Creates the topics that are missing. Kafka's passing faults come out as `Unavailable`."""

    def __init__(self, store: Store, *, verify: bool = True) -> None:
        self._store = store
        self.topics = Topics(store.settings.namespace)
        self.servers = [s.strip().removeprefix("kafka://") for s in (store.settings.kafka or "").split(",")]
        self.security = security = KafkaSecurity.from_environment()
        self._connection = {
            "bootstrap_servers": self.servers,
            "request_timeout_ms": _REQUEST_TIMEOUT_MS,
            "security_protocol": security.protocol,
            "ssl_context": security.tls,
            "sasl_mechanism": security.mechanism,
            "sasl_plain_username": security.username,
            "sasl_plain_password": security.password,
        }
        self._options = self._connection | {
            "bootstrap_timeout_ms": _REQUEST_TIMEOUT_MS,
            "reconnect_backoff_max_ms": 1000,
        }
        self.producer = Producer(self._options, self._unavailable)
        self._asking = threading.RLock()
        self._identities: dict[str, Identity] = {}
        try:
            self._admin = KafkaAdminClient(**self._options)
        except KafkaError as error:  # the client reports a refused login as a timeout
            raise Unavailable(
                f"Cannot connect to Kafka at {','.join(self.servers)}. It is down, or the address, the TLS settings "
                "or the password (EARSIGHT_KAFKA_*) is wrong."
            ) from error
        try:
            self._create_topics(again=not verify)
            if verify:
                self.verify()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.producer.close()
        self._admin.close()

    def produce_all(self, records: Iterable[tuple[str, int | str, bytes]]) -> None:
        """Send (topic, partition or key, value) records and wait until all are durable."""
        sent = []
        for record in records:
            sent.append(offset := self.producer.send(*record))
            if offset.done():
                offset.result()  # or each of the rest would wait its turn to fail
        for offset in sent:
            offset.result()

    def verify(self) -> None:
        """Stop unless the topics are the ones that Redis's offsets refer to."""
        identities = self.identities()
        for topic, found in identities.items():
            continuity.require_same(self._store, topic, found, public=self.source((topic, 0)).public)
        self._identities = identities

    def identities(self) -> dict[str, Identity]:
        deadline = time.monotonic() + _DELETED_AFTER_S  # a broker may not have heard of a new topic yet
        while True:
            with self._asking, self._outages():
                topics = self._admin.describe_topics(self.topics.consumed())
            if not (failed := next((topic for topic in topics if topic["error_code"]), None)):
                return {t["name"]: Identity(str(t["topic_id"]), len(t["partitions"])) for t in topics}
            if failed["error_code"] != UnknownTopicOrPartitionError.errno:
                raise Unavailable(f"Kafka cannot describe topic {failed['name']} (error {failed['error_code']}).")
            if time.monotonic() > deadline:
                raise continuity.recreated(failed["name"])
            time.sleep(0.2)

    def origin(self, place: Place) -> str:
        """Names a run of offsets that only ever rises."""
        restarts = self._store.setting(f"restarts:{place[0]}:{place[1]}") or ""
        return f"{self._identities[place[0]].id}:{place[1]}:{restarts}"

    def start_afresh(self, place: Place) -> None:
        """Let a public partition's offsets start lower than they have been."""
        self._store.common.redis.hset(
            self._store.common.key("settings"), f"restarts:{place[0]}:{place[1]}", time.time_ns()
        )
        self._ask_coordinator(lambda name: {name: self._admin.delete_group_offsets(name, [TopicPartition(*place)])})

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

    def standings(self, places: list[Place] | None = None) -> dict[Place, Standing]:
        """Of all the partitions that workers read, unless some are named."""
        if places is None:
            places = [(topic, p) for topic, found in self.identities().items() for p in range(found.partitions)]
        group = self._ask_coordinator(lambda name: self._admin.list_group_offsets(name))
        stored, standings = {place: self.source(place).next_offset() for place in places}, {}
        for place, (first, end) in self.bounds(places).items():
            position = stored[place] or 0
            if self.source(place).public:  # what was forwarded is safe in the batch topic, even if Redis has forgotten
                committed = group.get(TopicPartition(*place))
                position = max(position, committed.offset if committed else 0) or first
            standings[place] = Standing(position, first, end)
        return standings

    def lag(self) -> dict[str, int]:
        """Records not yet applied, by topic."""
        standings = self.standings()
        lag = dict.fromkeys(self.topics.consumed(), 0)
        for (topic, _), standing in standings.items():
            lag[topic] += max(0, standing.end - standing.position)
        return lag

    def may_hold_records(self, place: Place, low: int, high: int, but: Container[int] = ()) -> bool:
        """False only if no offset from `low` up to `high` has a record, apart from those named."""
        import aiokafka  # reads every compression that the workers do

        async def read() -> bool:
            partition = aiokafka.TopicPartition(*place)
            async with aiokafka.AIOKafkaConsumer(**self._connection, auto_offset_reset="none") as consumer:
                consumer.assign([partition])
                consumer.seek(partition, low)
                while await consumer.position(partition) < high:
                    records = (await consumer.getmany(timeout_ms=50)).get(partition, [])
                    if any(record.offset < high and record.offset not in but for record in records):
                        return True
            return False

        try:
            return asyncio.run(asyncio.wait_for(read(), _REQUEST_TIMEOUT_MS / 1000))
        except aiokafka.errors.OffsetOutOfRangeError:
            return True
        except (aiokafka.errors.KafkaError, TimeoutError, asyncio.CancelledError) as error:
            raise self._unavailable(error) from error

    def workers(self) -> int:
        return len(self._ask_coordinator(lambda name: self._admin.describe_groups([name]))["members"])

    def source(self, place: Place) -> Source:
        topic, partition = place
        pipeline = next(p for p in PUBLIC if topic in (self.topics.public(p), self.topics.batches(p)))
        shard = self._store.shards(pipeline)[partition % self._store.partitions]
        return Source(
            f"{topic}:{partition}", pipeline, shard, lasting=True, public=topic == self.topics.public(pipeline)
        )

    def _create_topics(self, *, again: bool) -> None:
        with self._outages():
            present = set(self._admin.list_topics())
            missing = {
                name: {"num_partitions": self._store.partitions, "configs": configuration}
                for name, configuration in self.topics.configurations().items()
                if name not in present
            }
            for name in missing:
                if self._store.setting(f"topic:{name}") and not again:
                    raise continuity.recreated(name)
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

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except KafkaError as error:
            raise self._unavailable(error) from error

    def _unavailable(self, error: BaseException) -> Unavailable:
        return Unavailable(f"Kafka at {','.join(self.servers)} is not available: {error}")
