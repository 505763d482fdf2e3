"""The gaze WebSocket: one recording's events in; acknowledgements and estimates out."""

import asyncio
import contextlib
from typing import Literal

import msgspec
from fastapi import WebSocket, WebSocketDisconnect

from earsight.errors import BadInput
from earsight.gateway.access import whose
from earsight.gateway.estimates import LatestEstimate, Watch
from earsight.gateway.gaze_intake import events_in
from earsight.gateway.refusals import Forbidden, TooLarge, Unauthorized, refusal_of
from earsight.gateway.routing import SMALL_BODY_BYTES, off_loop_if_large, parse
from earsight.gateway.services import Services, services_of
from earsight.gateway.tokens import Role, Token
from earsight.gaze import queries
from earsight.gaze.events import GazeEvent, Label, Layout, Name, Samples, TaskEnd
from earsight.store.connection import partition_of

PATH = "/api/v1/gaze/stream"
MAX_MESSAGE_BYTES = 2**20
HELLO_S = 10.0
MAX_HOLD_S = 2.5
_HOLD_S_PER_SOCKET = 0.002


class Hello(msgspec.Struct, frozen=True):
    type: Literal["hello"]
    worker: Name
    recording: Name
    token: str = ""
    estimates: bool = False


class _Gone(Exception):
    """The client has closed the socket."""


_hellos = msgspec.json.Decoder(Hello)


async def stream(socket: WebSocket) -> None:
    services = services_of(socket)
    await socket.accept()  # even to refuse: a browser does not tell its page why a handshake failed
    services.sockets += 1
    with contextlib.suppress(_Gone, WebSocketDisconnect):
        try:
            hello = await _hello(socket)
            _check_origin(socket, services)
            token = await services.keyring.find(hello.token)
            whose(token, Role.WORKER, hello.worker)
            await _Stream(socket, services, hello, token).run()
        except _Gone:
            raise
        except Exception as error:
            code, words = msgspec.structs.astuple(refusal_of(error))
            await _send(socket, {"type": "error", "code": code, "error": words, "retry": code == 503})
            await socket.close(4000 + code)
        finally:
            services.sockets -= 1


class _Stream:
    """One lot of events is stored at a time, so none is durable before an earlier one. Reading goes on meanwhile."""

    def __init__(self, socket: WebSocket, services: Services, hello: Hello, token: Token) -> None:
        self._socket, self._services, self._hello, self._token = socket, services, hello, token
        self._partition = partition_of(hello.worker, services.store.partitions)
        self._events: list[GazeEvent] = []
        self._size = 0
        self._seq: int | None = None
        self._estimate: LatestEstimate | None = None
        self._estimate_is_new = False
        self._ending: BaseException | None = None
        self._task_is_provisional = False
        self._release: asyncio.TimerHandle | None = None
        self._news, self._room = asyncio.Event(), asyncio.Event()

    async def run(self) -> None:
        services, hello = self._services, self._hello
        with contextlib.ExitStack() as stack:
            stack.enter_context(services.keyring.watching(self._token, self._revoked))
            seq = await services.query(queries.acknowledged_seq, services.store, hello.worker, hello.recording)
            if hello.estimates:
                watch = Watch(hello.worker, hello.recording, self._token.role is Role.WORKER, self._estimated)
                stack.enter_context(services.estimates.watching(watch, has_begun=seq is not None))
            await _send(self._socket, {"type": "ready", "seq": seq})
            stack.callback(asyncio.create_task(self._read()).cancel)
            while self._events or not self._ending:
                await self._news.wait()
                self._news.clear()
                await self._answer()
            raise self._ending

    async def _answer(self) -> None:
        if self._release:
            self._release.cancel()
            self._release = None
        if self._events:
            events, size, seq = self._events, self._size, self._seq
            self._events, self._size = [], 0
            self._room.set()
            self._services.require_storage()
            await self._services.gaze.submit(self._partition, events, size)
            with contextlib.suppress(_Gone):  # what it sent before leaving is still stored
                await _send(self._socket, {"type": "ack", "seq": seq})
        if self._estimate_is_new and self._estimate and not self._ending:
            self._estimate_is_new = False
            await _send(self._socket, {"type": "estimate", **msgspec.structs.asdict(self._estimate)})

    async def _read(self) -> None:
        try:
            while not self._ending:
                text = await _receive(self._socket, MAX_MESSAGE_BYTES)
                events = await off_loop_if_large(len(text), events_in, text, self._token)
                self._seq = self._last_seq(events)
                self._events += events
                self._size += len(text)
                self._hold_or_release(events)
                while self._events and self._size >= MAX_MESSAGE_BYTES:
                    self._room.clear()
                    await self._room.wait()
        except Exception as error:
            self._ending = self._ending or error
            self._news.set()

    def _hold_or_release(self, events: list[GazeEvent]) -> None:
        """The more sockets there are, the longer mere samples wait to share one commit and one acknowledgement."""
        hold_s = min(self._services.sockets * _HOLD_S_PER_SOCKET, MAX_HOLD_S)
        can_wait = not self._task_is_provisional and self._size < MAX_MESSAGE_BYTES
        for event in events:
            can_wait &= isinstance(event, Samples | Layout)
            if isinstance(event, Samples | TaskEnd):
                self._task_is_provisional = isinstance(event, TaskEnd)
        if not can_wait:
            self._news.set()
        elif self._release is None:
            self._release = asyncio.get_running_loop().call_later(hold_s, self._news.set)

    def _last_seq(self, events: list[GazeEvent]) -> int | None:
        seq, hello = self._seq, self._hello
        if self._ending:
            raise self._ending
        for event in events:
            if event.worker != hello.worker or event.recording != hello.recording:
                raise BadInput("Every event must name the worker and the recording of this socket's hello.")
            if not isinstance(event, Label) and (seq := event.seq) is None:
                raise BadInput("Every event on a socket needs a seq.")
        return seq

    def _estimated(self, estimate: LatestEstimate) -> None:
        """Saying the same again would tell a worker that a label has come."""
        if not self._estimate or estimate != msgspec.structs.replace(self._estimate, active_at=estimate.active_at):
            self._estimate, self._estimate_is_new = estimate, True
            self._news.set()

    def _revoked(self) -> None:
        self._events, self._ending = [], Unauthorized("This token has been revoked.")
        self._news.set()


def _check_origin(socket: WebSocket, services: Services) -> None:
    """Browsers apply no CORS to WebSockets. Other clients send no origin."""
    origin = socket.headers.get("origin")
    if origin and origin not in services.origins and origin.partition("://")[2] != socket.headers.get("host"):
        raise Forbidden(f"Pages of {origin} may not connect. Start the gateway with --origin {origin}.")


async def _hello(socket: WebSocket) -> Hello:
    try:
        async with asyncio.timeout(HELLO_S):
            return parse(await _receive(socket, SMALL_BODY_BYTES), _hellos, "a hello")
    except TimeoutError:
        raise BadInput(f"No hello came within {HELLO_S:.0f} seconds.") from None


async def _receive(socket: WebSocket, most_bytes: int) -> bytes:
    message = await socket.receive()
    if message["type"] != "websocket.receive":
        raise _Gone
    text: bytes = message.get("bytes") or (message.get("text") or "").encode()
    if len(text) > most_bytes:
        raise TooLarge(f"This message may take at most {most_bytes:,} bytes.")
    return text


async def _send(socket: WebSocket, message: dict[str, object]) -> None:
    try:
        await socket.send({"type": "websocket.send", "text": msgspec.json.encode(message).decode()})
    except (WebSocketDisconnect, RuntimeError):
        raise _Gone from None
