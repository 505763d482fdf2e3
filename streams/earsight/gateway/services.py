"""What the routes share for as long as the gateway runs."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from starlette.requests import HTTPConnection

from earsight.errors import BadInput
from earsight.gateway import standings, warming
from earsight.gateway.changes import Changes
from earsight.gateway.estimates import LiveEstimates
from earsight.gateway.intake import PATIENCE_S, Intake
from earsight.gateway.keyring import Keyring
from earsight.gateway.refusals import Busy
from earsight.gaze.events import GazeEvent
from earsight.music import scrobbles
from earsight.music.events import Listen
from earsight.music.keys import listener_key
from earsight.pipelines import PIPELINES
from earsight.status import Status, status
from earsight.store.dead_letters import DeadLetter
from earsight.transport.base import Transport
from earsight.transport.batch import Batch

if TYPE_CHECKING:
    from earsight.transport.brokers import Brokers

MAX_WAITING_QUERIES = 256
_QUERY_THREADS = 8
_LISTENS_SPACING_S = 0.045
_GAZE_SPACING_S = 0.2
_STATUS_PATIENCE_S = 5.0
_T = TypeVar("_T")


class Services:
    def __init__(self, transport: Transport, brokers: "Brokers | None", origins: Collection[str]) -> None:
        self.store = store = transport.store
        self.transport, self.brokers, self.origins = transport, brokers, origins
        self.keyring = Keyring(store)
        self.changes = Changes(store)
        self.estimates = LiveEstimates(store)
        route_listens = partial(scrobbles.route, partitions=store.partitions)
        self.listens: Intake[Listen] = Intake(transport, "music", route_listens, _is_listeners, _LISTENS_SPACING_S)
        route_gaze = store.shared(PIPELINES["gaze"]).route
        self.gaze: Intake[GazeEvent] = Intake(transport, "gaze", route_gaze, _is_recordings, _GAZE_SPACING_S)
        self.closing = False
        self.sockets = 0
        self._queries = ThreadPoolExecutor(_QUERY_THREADS, "query")
        self._waiting_queries = 0
        self._status: asyncio.Task[Status] | None = None

    async def query(self, work: Callable[..., _T], *arguments: Any) -> _T:
        """Blocking work with Redis, off the event loop."""
        self.keyring.require_redis()
        if self._waiting_queries >= MAX_WAITING_QUERIES:
            raise Busy("Too many queries are waiting. Try again shortly.")
        self._waiting_queries += 1
        try:
            return await self.keyring.while_reachable(asyncio.wrap_future(self._queries.submit(work, *arguments)))
        finally:
            self._waiting_queries -= 1

    async def status(self) -> Status:
        """Those who ask at once share one reading, or a silent Kafka would take up every query thread."""
        if self._status is None or self._status.done():
            self._status = asyncio.create_task(self.query(status, self.store, self.brokers))
        try:
            return await asyncio.wait_for(asyncio.shield(self._status), _STATUS_PATIENCE_S)
        except TimeoutError:
            raise Busy("Storage is not answering. Try again shortly.") from None

    async def deliver(self, batches: Callable[[], Iterable[Batch]]) -> None:
        """Send batches that are too rare to gather. One at a time, since they may be large."""
        remaining = iter(await self.query(batches))
        while batch := await self.query(next, remaining, None):
            delivery = await self.query(partial(self.transport.send, batch, wait=False))
            try:
                reasons = await asyncio.wait_for(asyncio.wrap_future(delivery), PATIENCE_S)
            except TimeoutError:
                raise Busy("Storage is not answering. Sending this again is safe.") from None
            if reasons:
                raise BadInput(f"Refused: {reasons[0]}")

    def require_storage(self) -> None:
        """With Kafka, events are taken even while Redis is down."""
        if not self.store.settings.kafka:
            self.keyring.require_redis()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loops = [self.keyring.run(), self.changes.run(), self.estimates.run(self.changes)]
        loops += [self.listens.run(), self.gaze.run(), self._keep_warm(), self._renew()]
        tasks = [asyncio.create_task(loop) for loop in loops]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self._queries.shutdown(wait=False, cancel_futures=True)

    async def _keep_warm(self) -> None:
        published = asyncio.Event()
        with self.changes.subscribed(lambda notices: published.set() if "model" in notices else None):
            while await published.wait():
                published.clear()
                await asyncio.to_thread(warming.warm_models, self.store)

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(standings.RENEW_S)
            await asyncio.to_thread(warming.renew_standings, self.store)


def services_of(connection: HTTPConnection) -> Services:
    services: Services = connection.app.state.services
    return services


def _is_listeners(letter: DeadLetter, listen: Listen) -> bool:
    return letter.owner == listener_key(listen.listener)


def _is_recordings(letter: DeadLetter, event: GazeEvent) -> bool:
    return letter.owner == event.worker and letter.excerpt == f"recording {event.recording}"
