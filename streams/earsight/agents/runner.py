"""Runs a Faust app on a thread of its own, with a lane for each source and a thread for upkeep."""

import asyncio
import logging
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import faust

from earsight import allocator
from earsight.agents.lane import Lane
from earsight.agents.pipeline import Pipeline, Pipelines
from earsight.agents.step import Record, Refusals
from earsight.stewardship.traces import finish_erasures
from earsight.store.connection import Shard, Store, is_outage
from earsight.store.progress import Source

_UPKEEP_S = 1.0
_TRIM_ROUNDS = 30
_STOP_TIMEOUT_S = 10.0
_T = TypeVar("_T")

log = logging.getLogger(__name__)


class App(faust.App):
    logger = logging.getLogger("faust.app")

    def _create_directories(self) -> None:
        """They are for tables, and there are none."""


class Agents(ABC):
    """Without `upkeep` they apply records and do nothing that time brings about."""

    def __init__(self, store: Store, pipelines: Pipelines, *, upkeep: bool) -> None:
        self._store, self._pipelines, self._keeps_up = store, pipelines, upkeep
        self._stopping = threading.Event()
        self._failure: BaseException | None = None
        self._loop = asyncio.new_event_loop()
        self._interrupted = asyncio.Event()
        self._lanes: dict[Source, Lane] = {}
        self._lane_tasks: list[asyncio.Task[None]] = []
        # One more than the cores, since a commit spends part of its time waiting for the disk.
        self._commits = ThreadPoolExecutor(min(8, (os.cpu_count() or 1) + 1), "commit")
        self._threads = [threading.Thread(target=run, daemon=True) for run in (self._run_loop, self._run_upkeep)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Let the commits under way finish. Records still waiting were never acknowledged."""
        self._stopping.set()
        self._loop.call_soon_threadsafe(self._interrupted.set)
        for thread in self._threads:
            thread.join()
        self._commits.shutdown(cancel_futures=True)
        self._loop.close()

    def check(self) -> None:
        """Raise what stopped the agents, if anything did."""
        if self._failure:
            raise self._failure

    @abstractmethod
    async def _serve(self) -> None:
        """Run until `_stopping` is set."""

    @abstractmethod
    def _step(self, source: Source, records: list[Record]) -> Refusals: ...

    @abstractmethod
    def _look_over(self) -> list[Shard]:
        """Check on the sources, and return this process's shards that are not behind."""

    def _upkeep(self) -> None:
        shards = self._look_over()
        if self._keeps_up:
            self._store.verify()
            finish_erasures(self._store, shards, wait=False)
            for pipeline in self._pipelines:
                self._pipeline(pipeline).upkeep([shard for shard in self._store.shards(pipeline) if shard in shards])

    def _pipeline(self, name: str) -> Pipeline[Any, Any]:
        return self._store.shared(self._pipelines[name])

    async def _run_app(self, app: faust.App, started: Callable[[], None] = lambda: None) -> None:
        """Run the app until it crashes or something interrupts it."""

        async def run() -> None:
            await app.start()
            started()
            await app._crashed.wait()

        running, interrupted = asyncio.create_task(run()), asyncio.create_task(self._interrupted.wait())
        try:
            await asyncio.wait([running, interrupted], return_when=asyncio.FIRST_COMPLETED)
            if running.done():
                running.result()
        finally:
            await _cancel([running, interrupted])
            # Leaving the group is a courtesy, and never ends while Kafka is away.
            await asyncio.wait([asyncio.create_task(app.stop())], timeout=_STOP_TIMEOUT_S)
            await _cancel(self._lane_tasks)
            self._lanes, self._lane_tasks = {}, []

    async def _enqueue(self, source: Source, record: Record) -> None:
        if source not in self._lanes:
            self._lanes[source] = Lane(lambda records: self._patiently(partial(self._step, source, records)))
            self._lane_tasks.append(task := asyncio.create_task(self._lanes[source].run()))
            task.add_done_callback(lambda _: None if task.cancelled() else self._fail(task.exception()))
        await self._lanes[source].put(record)

    async def _patiently(self, work: Callable[[], _T]) -> _T:
        return await self._loop.run_in_executor(self._commits, self._store.patiently, work, self._stopping)

    def _fail(self, error: BaseException | None) -> None:
        if not self._stopping.is_set():
            self._failure = error
            self._stopping.set()
            self._loop.call_soon_threadsafe(self._interrupted.set)

    def _run_loop(self) -> None:
        asyncio.set_event_loop(self._loop)
        try:
            self._loop.run_until_complete(self._serve())
        except BaseException as error:
            self._fail(error)
        finally:
            self._loop.run_until_complete(_cancel(asyncio.all_tasks(self._loop)))

    def _run_upkeep(self) -> None:
        rounds = 0
        while not self._stopping.wait(_UPKEEP_S):
            if (rounds := rounds + 1) % _TRIM_ROUNDS == 0:
                allocator.return_freed_memory()
            try:
                self._store.patiently(self._upkeep, self._stopping)
            except Exception as error:
                if not is_outage(error):
                    self._fail(error)


async def _cancel(tasks: Iterable["asyncio.Future[Any]"]) -> None:
    cancelled = [task for task in tasks if task.cancel()]
    await asyncio.gather(*cancelled, return_exceptions=True)
