"""The agents of a worker, fed by Kafka topics. They read from the offsets in Redis, not from Kafka's."""

import asyncio
import functools
import logging
import time
from dataclasses import dataclass
from typing import Any

import faust
from faust.transport.drivers import aiokafka as driver

from earsight.agents.forwarding import forward_events, move_on
from earsight.agents.pipeline import Pipelines
from earsight.agents.runner import Agents, App
from earsight.agents.step import OffsetGap, Record, Refusals, apply_batches
from earsight.errors import EarsightError
from earsight.store import outbox
from earsight.store.connection import Shard, Store
from earsight.store.progress import Source
from earsight.transport import continuity
from earsight.transport.brokers import Brokers, Place

SESSION_TIMEOUT_S = 10.0
_RECENT_S = 10.0
_VERIFY_S = 5.0
_STALLED_ROUNDS = 20  # of upkeep; rounds rather than seconds, so that an outage or a pause does not count
_STUCK_REBALANCE_ROUNDS = 45

log = logging.getLogger(__name__)


class _Stalled(Exception):
    """The consumer runs, but delivers nothing."""


@dataclass
class _Assigned:
    applied: int  # an offset that Redis has reached
    written_at: float = 0.0  # when Kafka took the record last applied
    stalled_rounds: int = 0


async def _close_consumer(thread: Any) -> None:
    """While Kafka is away, aiokafka lets the cancellation of its own fetch escape, and leaves its sockets open."""
    try:
        await type(thread).on_thread_stop(thread)
    except asyncio.CancelledError:
        await thread._consumer._client.close()


class TopicAgents(Agents):
    def __init__(self, store: Store, pipelines: Pipelines, *, upkeep: bool) -> None:
        super().__init__(store, pipelines, upkeep=upkeep)
        self._brokers = Brokers(store)
        self._places: dict[Source, Place] = {}
        self._source = functools.cache(self._locate)
        self._assigned: dict[Place, _Assigned] = {}
        self._app: faust.App | None = None
        self._rebalancing_rounds = 0
        self._verified_at = time.monotonic()

    def stop(self) -> None:
        super().stop()
        self._brokers.close()

    async def _serve(self) -> None:
        while not self._stopping.is_set():
            await self._patiently(self._brokers.verify)
            self._app = self._build_app()
            try:
                await self._run_app(self._app)
            except Exception as error:
                log.warning("The consumer failed and will start again: %r", error)
            else:
                if self._app.crash_reason and not self._stopping.is_set():
                    log.warning("The consumer crashed and will start again: %r", self._app.crash_reason)
            self._assigned, self._app = {}, None
            await asyncio.sleep(0 if self._stopping.is_set() else 0.5)
            self._interrupted.clear()

    def _build_app(self) -> faust.App:
        brokers, security = self._brokers, self._brokers.security
        credentials = security.username and faust.SASLCredentials(
            username=security.username,
            password=security.password,
            mechanism=security.mechanism,
            ssl_context=security.tls,
        )
        app = App(
            brokers.topics.group,
            loop=self._loop,
            broker=[f"kafka://{server}" for server in brokers.servers],
            broker_credentials=credentials or None,
            ssl_context=None if credentials else security.tls,
            broker_session_timeout=SESSION_TIMEOUT_S,
            broker_heartbeat_interval=0.5,
            broker_rebalance_timeout=30.0,
            broker_request_timeout=40.0,
            broker_commit_interval=1.0,
            consumer_max_fetch_size=2 * 2**20,
            consumer_metadata_max_age_ms=10_000,  # notices partitions added to a public topic
            stream_buffer_maxsize=64,  # counts records, which may each take megabytes
            stream_wait_empty=False,  # the offset check makes it safe to hand over a partition at any moment
            stream_recovery_delay=0.0,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            store="memory://",
            web_enabled=False,
        )
        consumer: Any = app.consumer
        consumer.seek_to_committed = functools.partial(self._seek, consumer)  # a seek anywhere else is undone
        consumer._thread.on_thread_stop = functools.partial(_close_consumer, consumer._thread)

        async def agent(stream: Any) -> None:
            async for event in stream.noack().events():
                message = event.message
                record = Record(message.offset, message.value or b"", functools.partial(self._acknowledge, event))
                await self._enqueue(self._source((message.topic, message.partition)), record)

        async def revoked(*_: object, **__: object) -> None:
            self._assigned = {}

        app.on_partitions_revoked.connect(revoked)
        for topic in brokers.topics.consumed():
            app.agent(app.topic(topic, key_serializer="raw", value_serializer="raw"), name=topic)(agent)
        return app

    def _locate(self, place: Place) -> Source:
        self._places[source := self._brokers.source(place)] = place
        return source

    async def _seek(self, consumer: Any) -> dict[Any, int]:
        assigned = consumer.assignment()
        try:
            starts = await self._patiently(lambda: self._starts([(tp.topic, tp.partition) for tp in assigned]))
        except EarsightError as error:
            self._fail(error)
            raise
        offsets = {tp: starts[tp.topic, tp.partition] for tp in assigned}
        await consumer.seek_wait({driver.ensure_aiokafka_TP(tp): offset for tp, offset in offsets.items()})
        self._assigned = {place: _Assigned(start) for place, start in starts.items()}
        return offsets

    def _starts(self, places: list[Place]) -> dict[Place, int]:
        starts = {}
        for place, standing in self._brokers.standings(places).items():
            continuity.require_held(place, standing)
            starts[place] = standing.position
            if self._source(place).public:
                move_on(self._source(place), standing.position)
        return starts

    def _acknowledge(self, event: Any, _refusals: list[str]) -> None:
        message = event.message
        if (place := (message.topic, message.partition)) in self._assigned:
            self._assigned[place] = _Assigned(message.offset + 1, message.timestamp)
        event.ack()

    def _step(self, source: Source, records: list[Record]) -> Refusals:
        pipeline = self._pipeline(source.pipeline)
        if source.public:
            forward_events(self._brokers, self._places[source], pipeline, records)
            return {}
        refusals = apply_batches(source, pipeline, records)
        self._flush_outbox(source.shard)
        return refusals

    def _flush_outbox(self, shard: Shard) -> None:
        named, produce = self._brokers.topics.named, self._brokers.produce_all
        outbox.flush(shard, lambda messages: produce((named(m.topic), m.key, m.value) for m in messages))

    def _fail(self, error: BaseException | None) -> None:
        if isinstance(error, OffsetGap | _Stalled):
            log.warning("%s Reading again from the offsets in Redis.", error)
            self._assigned, self._rebalancing_rounds = {}, 0
            self._loop.call_soon_threadsafe(self._interrupted.set)
        else:
            super()._fail(error)

    def _look_over(self) -> list[Shard]:
        if time.monotonic() - self._verified_at > _VERIFY_S:
            self._brokers.verify()
            self._verified_at = time.monotonic()
        assigned, app = dict(self._assigned), self._app
        stored = {place: self._source(place).next_offset() or 0 for place in assigned}  # before the ends are asked for
        caught_up = []
        for place, (_, end) in self._brokers.bounds(assigned).items():
            source = self._source(place)
            if not assigned[place].applied <= stored[place] <= end:
                raise OffsetGap(source, stored[place])
            self._watch_for_stall(place, assigned[place], stored[place], end)
            if not source.public and place[1] < self._store.partitions:
                self._flush_outbox(source.shard)
                if stored[place] == end or time.time() - assigned[place].written_at < _RECENT_S:
                    caught_up.append(source.shard)
        self._rebalancing_rounds = self._rebalancing_rounds + 1 if app and app.rebalancing else 0
        if self._rebalancing_rounds > _STUCK_REBALANCE_ROUNDS:
            raise _Stalled("The consumer has not finished rebalancing.")
        return caught_up

    def _watch_for_stall(self, place: Place, state: _Assigned, stored: int, end: int) -> None:
        source, busy = self._source(place), any(lane.busy for lane in list(self._lanes.values()))
        state.stalled_rounds = 0 if stored == end else state.stalled_rounds + (not busy)
        if source.public and state.stalled_rounds > 1 and not self._brokers.may_hold_records(place, stored, end):
            move_on(source, end)  # only the marker of a producer's transaction was left
        elif state.stalled_rounds > _STALLED_ROUNDS:
            raise _Stalled(f"The consumer has stopped reading {place[0]} partition {place[1]}.")
