"""The agents of local mode, fed by in-process Faust channels."""

import asyncio
import itertools
import uuid
from collections import defaultdict
from concurrent.futures import Future
from typing import Any

import faust

from earsight.agents.pipeline import Pipelines
from earsight.agents.runner import Agents, App
from earsight.agents.step import Record, Refusals, apply_batches
from earsight.errors import EarsightError
from earsight.store.connection import Shard, Store
from earsight.store.progress import Source


class _WithoutKafka(App):
    class BootStrategy(faust.App.BootStrategy):  # type: ignore[misc,valid-type]
        enable_kafka = False
        enable_sensors = False


class ChannelAgents(Agents):
    def __init__(self, store: Store, pipelines: Pipelines, *, upkeep: bool) -> None:
        super().__init__(store, pipelines, upkeep=upkeep)
        name = f"local:{uuid.uuid4().hex}"
        self._sources = {p: [Source(name, p, shard, lasting=False) for shard in store.shards(p)] for p in pipelines}
        self._offsets: defaultdict[Source, itertools.count[int]] = defaultdict(itertools.count)
        self._inbox: asyncio.Queue[tuple[Source, bytes, Future[list[str]]]] = asyncio.Queue()

    def put(self, pipeline: str, partition: int, value: bytes, delivery: Future[list[str]]) -> None:
        """From any thread. The transport bounds what is in flight."""
        self._loop.call_soon_threadsafe(self._inbox.put_nowait, (self._sources[pipeline][partition], value, delivery))

    async def _serve(self) -> None:
        app = _WithoutKafka("earsight", web_enabled=False, loop=self._loop, stream_buffer_maxsize=2**16)
        channels = {pipeline: app.channel() for pipeline in self._pipelines}

        async def agent(stream: Any) -> None:
            async for source, value, delivery in stream:
                await self._enqueue(source, Record(next(self._offsets[source]), value, delivery.set_result))

        async def feed() -> None:
            while True:
                item = await self._inbox.get()
                await channels[item[0].pipeline].send(value=item)

        def started() -> None:
            app.flow_control.resume()
            self._lane_tasks.append(asyncio.create_task(feed()))

        for pipeline, channel in channels.items():
            app.agent(channel, name=pipeline)(agent)
        await self._run_app(app, started)
        if not self._stopping.is_set():
            raise EarsightError(f"The agents crashed: {app.crash_reason!r}")

    def _step(self, source: Source, records: list[Record]) -> Refusals:
        return apply_batches(source, self._pipeline(source.pipeline), records)

    def _look_over(self) -> list[Shard]:
        return [shard for pipeline in self._pipelines for shard in self._store.shards(pipeline)]
