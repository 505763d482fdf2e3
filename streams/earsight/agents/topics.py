"""The agents of a worker, fed by Kafka topics. They read from the offsets in Redis, not from Kafka's."""

import asyncio
import functools
import logging
import time
from collections.abc import Iterable
from typing import Any

import faust
from faust.transport.drivers import aiokafka as driver

from earsight.agents.pipeline import Pipelines
from earsight.agents.runner import Agents
from earsight.agents.step import OffsetGap, Record, Refusals, apply_batches, forward_events
from earsight.errors import EarsightError
from earsight.store import outbox
from earsight.store.connection import Shard, Store
from earsight.store.progress import Source
from earsight.transport.batch import Batch, seal
from earsight.transport.brokers import Brokers, Place

_SESSION_TIMEOUT_S = 10.0
_RECENT_S = 10.0
_VERIFY_S = 5.0

log = logging.getLogger(__name__)


class TopicAgents(Agents):
    def __init__(self, store: Store, pipelines: Pipelines, *, upkeep: bool) -> None:
        super().__init__(store, pipelines, upkeep=upkeep)
        self._brokers = Brokers(store)
        self._source = functools.cache(self._brokers.source)
        self._applied: dict[Place, int] = {}  # for each assigned partition, an offset that Redis has reached
        self._written_at: dict[Place, float] = {}  # when Kafka took the record last applied
        self._verified_at = time.monotonic()

    def stop(self) -> None:
        super().stop()
        self._brokers.close()

    async def _serve(self) -> None:
        while not self._stopping.is_set():
            await self._patiently(self._brokers.verify)
            try:
                await self._run_app(app := self._build_app())
            except Exception as error:
                log.warning("The consumer failed and will start again: %r", error)
            else:
                if app.crash_reason:
                    log.warning("The consumer crashed and will start again: %r", app.crash_reason)
            self._applied = {}
            self._interrupted.clear()
            await asyncio.sleep(0 if self._stopping.is_set() else 0.5)

    def _build_app(self) -> faust.App:
        brokers, security = self._brokers, self._brokers.security
        credentials = security.username and faust.SASLCredentials(
            username=security.username,
            password=security.password,
            mechanism=security.mechanism,
            ssl_context=security.tls,
        )
        app = faust.App(
            brokers.topics.group,
            loop=self._loop,
            broker=[f"kafka://{server}" for server in brokers.servers],
            broker_credentials=credentials or None,
            ssl_context=None if credentials else security.tls,
            broker_session_timeout=_SESSION_TIMEOUT_S,
            broker_heartbeat_interval=0.5,
            broker_rebalance_timeout=30.0,
            broker_request_timeout=40.0,
            broker_commit_interval=1.0,
            consumer_max_fetch_size=2 * 2**20,
            stream_buffer_maxsize=64,  # counts records, which may each take megabytes
            stream_wait_empty=False,  # the offset check makes it safe to hand over a partition at any moment
            stream_recovery_delay=0.0,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            store="memory://",
            datadir=self._store.settings.data_dir / "faust",
            web_enabled=False,
        )
        consumer: Any = app.consumer
        consumer.seek_to_committed = functools.partial(self._seek, consumer)  # a seek anywhere else is undone

        async def agent(stream: Any) -> None:
            async for event in stream.noack().events():
                message = event.message
                record = Record(message.offset, message.value or b"", functools.partial(self._acknowledge, event))
                await self._enqueue(self._source((message.topic, message.partition)), record)

        for pipeline in self._pipelines:
            for topic in (brokers.topics.public(pipeline), brokers.topics.batches(pipeline)):
                app.agent(app.topic(topic, key_serializer="raw", value_serializer="raw"), name=topic)(agent)
        return app

    async def _seek(self, consumer: Any) -> dict[Any, int]:
        assigned = consumer.assignment()
        try:
            starts = await self._patiently(lambda: self._starts([(tp.topic, tp.partition) for tp in assigned]))
        except EarsightError as error:
            self._fail(error)
            raise
        offsets = {tp: starts[tp.topic, tp.partition] for tp in assigned}
        await consumer.seek_wait({driver.ensure_aiokafka_TP(tp): offset for tp, offset in offsets.items()})
        self._applied = starts
        return offsets

    def _starts(self, places: list[Place]) -> dict[Place, int]:
        positions, starts = self._brokers.positions(places), {}
        for place, (first, end) in self._brokers.bounds(places).items():
            position = positions[place]
            starts[place] = first if position is None and self._source(place).public else position or 0
            if not first <= starts[place] <= end:
                raise EarsightError(
                    f"Redis needs {place[0]} partition {place[1]} from offset {starts[place]}, but Kafka holds "
                    f"only {first} to {end}. Going on would lose events, so Earsight has stopped."
                )
        return starts

    def _acknowledge(self, event: Any, _refusals: list[str]) -> None:
        message = event.message
        if (place := (message.topic, message.partition)) in self._applied:
            self._applied[place], self._written_at[place] = message.offset + 1, message.timestamp
        event.ack()

    def _step(self, source: Source, records: list[Record]) -> Refusals:
        pipeline = self._pipeline(source.pipeline)
        if source.public:
            return forward_events(source, pipeline, records, self._forward)
        refusals = apply_batches(source, pipeline, records)
        self._flush_outbox(source.shard)
        return refusals

    def _forward(self, batches: Iterable[Batch]) -> None:
        topics = self._brokers.topics
        self._brokers.produce_all((topics.batches(b.pipeline), b.partition, seal(b.body)) for b in batches)

    def _flush_outbox(self, shard: Shard) -> None:
        named, produce = self._brokers.topics.named, self._brokers.produce_all
        outbox.flush(shard, lambda messages: produce((named(m.topic), m.key, m.value) for m in messages))

    def _fail(self, error: BaseException | None) -> None:
        if isinstance(error, OffsetGap):
            log.warning("%s; reading again from there.", error)
            self._loop.call_soon_threadsafe(self._interrupted.set)
        else:
            super()._fail(error)

    def _upkeep(self) -> None:
        if time.monotonic() - self._verified_at > _VERIFY_S:
            self._brokers.verify()
            self._verified_at = time.monotonic()
        applied = {place: offset for place, offset in dict(self._applied).items() if not self._source(place).public}
        caught_up: dict[str, list[Shard]] = {pipeline: [] for pipeline in self._pipelines}
        for place, (_, end) in self._brokers.bounds(applied).items():
            source = self._source(place)
            if (stored := source.next_offset() or 0) < applied[place]:
                raise OffsetGap(f"{place[0]} partition {place[1]} is back at offset {stored} in Redis")
            self._flush_outbox(source.shard)
            if stored >= end or time.time() - self._written_at.get(place, 0) < _RECENT_S:
                caught_up[source.pipeline].append(source.shard)
        for pipeline, shards in caught_up.items():
            self._pipeline(pipeline).upkeep(shards)
