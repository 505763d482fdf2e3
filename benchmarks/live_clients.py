"""Clients that cost the machine little, and an open-loop schedule to drive them by."""

import asyncio
import json
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np
from websockets.frames import Frame, Opcode

from earsight.gateway import gaze_stream

PATIENCE_S = 60
_MOST_CONNECTIONS = 1000


class Refused(Exception):
    """The gateway turned the load away."""


@dataclass
class Delays:
    seconds: list[float] = field(default_factory=list)

    def since(self, due: float) -> None:
        self.seconds.append(time.perf_counter() - due)

    def __str__(self) -> str:
        median, p99 = 1000 * np.quantile(self.seconds, [0.5, 0.99])
        return f"median {median:,.1f} ms, p99 {p99:,.1f} ms"


async def schedule(count: int, rate: float) -> AsyncIterator[tuple[int, float]]:
    began = time.perf_counter()
    for i in range(count):
        while (wait_s := began + i / rate - time.perf_counter()) > 0:
            await asyncio.sleep(max(wait_s, 0.001))
        yield i, began + i / rate


async def open_loop(count: int, rate: float, act: Callable[[int, float], Coroutine[None, None, None]]) -> None:
    async with asyncio.timeout(count / rate + PATIENCE_S), asyncio.TaskGroup() as group:
        async for i, due in schedule(count, rate):
            group.create_task(act(i, due))


def request_for(path: str, secret: str, body: str = "") -> bytes:
    head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Token {secret}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


class Http:
    """Keep-alive connections, opened as they are needed."""

    def __init__(self, port: int) -> None:
        self._port, self._room = port, asyncio.Semaphore(_MOST_CONNECTIONS)
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def ask(self, request: bytes, also_fine: bytes = b"") -> bytes:
        async with self._room:
            reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
            self._idle.append((reader, writer))
        if head[9:12] not in (b"200", also_fine):
            raise Refused(f"The gateway answered {body.decode()}")
        return body

    async def paced(self, requests: list[bytes], rate: float, delays: Delays) -> None:
        async def ask(i: int, due: float) -> None:
            await self.ask(requests[i])
            delays.since(due)

        await open_loop(len(requests), rate, ask)
        while self._idle:
            self._idle.pop()[1].close()


class Message(NamedTuple):
    frame: bytes
    seq: int
    ended_task: int | None


def frame(text: str) -> bytes:
    return Frame(Opcode.TEXT, text.encode()).serialize(mask=True)


class Tracker(asyncio.Protocol):
    """As little of a WebSocket client as the gateway needs."""

    def __init__(self, acknowledged: Delays, estimated: Delays) -> None:
        self._acknowledged, self._estimated = acknowledged, estimated
        self._seqs: deque[tuple[int, float]] = deque()
        self._tasks: deque[tuple[int, float]] = deque()
        self._unread, self._fault = b"", ""
        self._upgraded, self._ready = asyncio.Event(), asyncio.Event()

    @classmethod
    async def connect(cls, port: int, worker: str, secret: str, *delays: Delays) -> "Tracker":
        _, tracker = await asyncio.get_running_loop().create_connection(lambda: cls(*delays), "127.0.0.1", port)
        upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: "
        hello = {"type": "hello", "token": secret, "worker": worker, "recording": "r", "estimates": True}
        async with asyncio.timeout(PATIENCE_S):
            tracker._wire.write(f"GET {gaze_stream.PATH} HTTP/1.1\r\nHost: x\r\n{upgrade}{'A' * 22}==\r\n\r\n".encode())
            await tracker._upgraded.wait()
            tracker._wire.write(frame(json.dumps(hello)))
            await tracker._ready.wait()
        return tracker

    def send(self, message: Message, due: float) -> None:
        if self._fault:
            raise Refused(f"The gateway answered {self._fault}")
        self._wire.write(message.frame)
        self._seqs.append((message.seq, due))
        if message.ended_task is not None:
            self._tasks.append((message.ended_task, due))

    async def finish(self) -> None:
        while self._seqs or self._tasks:
            await asyncio.sleep(0.05)
        self._wire.close()

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._wire = transport

    def data_received(self, data: bytes) -> None:
        unread = self._unread + data
        if not self._upgraded.is_set() and b"\r\n\r\n" in unread:
            unread = unread.partition(b"\r\n\r\n")[2]
            self._upgraded.set()
        while self._upgraded.is_set() and len(unread) >= 4:
            start, size = (2, unread[1]) if unread[1] < 126 else (4, int.from_bytes(unread[2:4]))
            if len(unread) < start + size:
                break
            opcode, payload, unread = unread[0] & 15, unread[start : start + size], unread[start + size :]
            if opcode == Opcode.PING:
                self._wire.write(Frame(Opcode.PONG, payload).serialize(mask=True))
            elif opcode == Opcode.TEXT:
                self._heard(msgspec.json.decode(payload))
        self._unread = unread

    def _heard(self, message: dict) -> None:
        match message["type"]:
            case "ack":
                while self._seqs and self._seqs[0][0] <= message["seq"]:
                    self._acknowledged.since(self._seqs.popleft()[1])
            case "estimate":
                while self._tasks and self._tasks[0][0] <= message["index"]:
                    self._estimated.since(self._tasks.popleft()[1])
            case "ready":
                self._ready.set()
            case _:
                self._fault = str(message)
