"""Simulated scrobblers, trackers and readers against a real `earsight serve` on loopback.

The load is open-loop: a delay counts from when its message was due, so a slow server cannot hide by slowing the
generator. Messages are encoded beforehand, since the generator shares the machine. Each run checks what was stored.
"""

import asyncio
import itertools
import json
import re
import resource
import subprocess
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import psutil
import pyarrow as pa
import uvloop
from websockets.frames import Frame, Opcode

from benchmarks.running import EARSIGHT, Result, earsight, same
from earsight.gateway import gaze_stream, tokens
from earsight.gateway.tokens import Role
from earsight.gaze import queries as gaze
from earsight.gaze.formats.native import GazeEvents
from earsight.gaze.quality import simulated
from earsight.gaze.quality.serving import MODEL as GAZE_MODEL
from earsight.music import charts
from earsight.music.tables import CountTable, NameTable
from earsight.replay.applying import replay
from earsight.settings import Settings
from earsight.store.connection import Store, open_store
from earsight.training.scheduler import request_refit
from earsight_models.gaze import simulate as crowds
from earsight_models.music import simulate

POPULATION = replace(simulate.LFM_1B, listens_per_listener=167, artists_per_listener=50)
_MOST_CONNECTIONS = 1000
_MESSAGES_PER_S = 4
_PATIENCE_S = 60


class Server(NamedTuple):
    port: int
    process: psutil.Process
    store: Store

    def cpu_s(self) -> float:
        """The gateway's and its agents'; not Redis's or the trainer's."""
        return sum(self.process.cpu_times()[:2])


@dataclass
class Delays:
    seconds: list[float] = field(default_factory=list)

    def since(self, due: float) -> None:
        self.seconds.append(time.perf_counter() - due)

    def __str__(self) -> str:
        median, p99 = 1000 * np.quantile(self.seconds, [0.5, 0.99])
        return f"median {median:,.1f} ms, p99 {p99:,.1f} ms"


def live_load(scratch: Path) -> Iterator[Result]:
    """All three, with LFM-1b's number of listeners and artists loaded and both models serving."""
    populate(scratch / "live")
    with serving(scratch / "live") as server:
        yield from reads(server)
        yield from scrobbles(server)
        for count in (1000, 2000):
            yield from trackers(server, count)


def populate(data_dir: Path, population: simulate.Population = POPULATION) -> None:
    plays = simulate.play_counts(population).tocoo()
    counts = pa.table({"listener_id": plays.row, "artist_id": plays.col, "plays": plays.data.astype(np.int64)})
    names = pa.table({"artist_id": np.arange(population.artists), "artist": simulate.artist_names(population)})
    crowd = GazeEvents(list(simulated.events(crowds.Crowd())))
    with open_store(Settings(data_dir)) as store:
        replay(store, [NameTable(names), CountTable(counts, "simulated", "simulated"), crowd])
        earsight(data_dir, "music", "train")
        earsight(data_dir, "gaze", "train")


@contextmanager
def serving(data_dir: Path) -> Iterator[Server]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
    log, command = data_dir / "serve.log", [EARSIGHT, "--data-dir", data_dir, "serve", "--port", "0"]
    with open_store(Settings(data_dir)) as store, log.open("w") as errors:
        process = subprocess.Popen([*command, "--interval", "86400"], stderr=errors)
        try:
            while not (found := re.search(r"Listening on \S+:(\d+)", log.read_text())):
                if process.poll() is not None:
                    raise RuntimeError(f"earsight serve failed:\n{log.read_text()}")
                time.sleep(0.1)
            time.sleep(5)  # for the trainer's imports
            yield Server(int(found[1]), psutil.Process(process.pid), store)
        finally:
            process.terminate()
            process.wait()


def reads(
    server: Server, rate: int = 50, seconds: float = 20, listeners: int = POPULATION.listeners
) -> Iterator[Result]:
    """Of listeners drawn at random from the data set."""
    admin, rng = tokens.create(server.store, Role.ADMIN)[0], np.random.default_rng(0)
    for route in ("score", "recommendations"):
        paths = [f"/api/v1/music/{route}?listener={i}" for i in rng.integers(listeners, size=int(rate * seconds))]
        requests, delays, cpu_s = [_request(path, admin) for path in paths], Delays(), server.cpu_s()
        uvloop.run(_Http(server.port).paced(requests, rate, delays))
        cpu_ms = 1000 * (server.cpu_s() - cpu_s) / len(requests)
        yield Result(f"Read {route}, {listeners:,} listeners", f"{delays}; {cpu_ms:.1f} ms of CPU each")


def scrobbles(server: Server, rate: int = 2000, seconds: float = 20, listeners: int = 2000) -> Iterator[Result]:
    """Single listens. Ten times a second, another listener scrobbles and reads their score until it has moved."""
    rng, began_s = np.random.default_rng(0), int(time.time())
    artists, total, probes = simulate.artist_names(POPULATION), int(rate * seconds), int(10 * seconds)
    names = [f"live-{began_s}-{i}" for i in range(listeners + probes)]
    secrets = [tokens.create(server.store, Role.LISTENER, name)[0] for name in names]

    def scrobble(listener: int, i: int, artist: int) -> bytes:
        details = {"duration_ms": 200_000, "submission_client": "simulated"}
        metadata = {
            "artist_name": artists[artist % len(artists)],
            "track_name": f"Track {i}",
            "additional_info": details,
        }
        body = {"listen_type": "single", "payload": [{"listened_at": began_s - i, "track_metadata": metadata}]}
        return _request("/1/submit-listens", secrets[listener], json.dumps(body))

    requests = [scrobble(i % listeners, i, artist) for i, artist in enumerate(rng.zipf(1.2, total).tolist())]
    answered, visible, http = Delays(), Delays(), _Http(server.port)

    async def probe(i: int, due: float) -> None:
        await http.ask(scrobble(listeners + i, i, i))
        while b'"plays":1,' not in await http.ask(_request("/api/v1/music/score", secrets[listeners + i]), b"404"):
            await asyncio.sleep(0.02)
        visible.since(due)

    async def load() -> None:
        await asyncio.gather(http.paced(requests, rate, answered), _open_loop(probes, 10, probe))

    before, cpu_s = charts.totals(server.store).listens, server.cpu_s()
    uvloop.run(load())
    cpu_us = 1e6 * (server.cpu_s() - cpu_s) / total
    same("the listens stored", charts.totals(server.store).listens - before, total + probes)
    yield Result(f"{rate:,} single scrobbles a second", f"{answered}; {cpu_us:.0f} µs of CPU each")
    yield Result("  until a listen shows in its score", str(visible))


def trackers(server: Server, count: int = 1000, seconds: int = 30, refit: bool = True) -> Iterator[Result]:
    """At 90 Hz, each on its own socket, with tasks of eight to twelve seconds, while the gaze model is refitted."""
    names, ticks = [f"live-{time.time():.0f}-{i}" for i in range(count)], seconds * _MESSAGES_PER_S
    scripts = [_script(name, i, ticks) for i, name in enumerate(names)]
    secrets = [tokens.create(server.store, Role.WORKER, name)[0] for name in names]
    acknowledged, estimated = Delays(), Delays()

    async def load() -> None:
        sockets = [
            await _Tracker.connect(server.port, name, secret, acknowledged, estimated)
            for name, secret in zip(names, secrets, strict=True)
        ]
        async for i, due in _schedule(count * ticks, count * _MESSAGES_PER_S):
            sockets[i % count].send(scripts[i % count][i // count], due)
            if refit and i % (count * _MESSAGES_PER_S) == 0:
                request_refit(server.store, GAZE_MODEL)
        async with asyncio.timeout(_PATIENCE_S):
            for socket in sockets:
                await socket.finish()

    before, cpu_s = gaze.totals(server.store).tasks, server.cpu_s()
    uvloop.run(load())
    share = (server.cpu_s() - cpu_s) / seconds
    same("the tasks stored", gaze.totals(server.store).tasks - before, len(estimated.seconds))
    yield Result(f"{count:,} trackers at 90 Hz: from a task's end to its estimate", str(estimated))
    yield Result("  to a message's acknowledgement", f"{acknowledged}; {share:.0%} of a core")


async def _schedule(count: int, rate: float) -> AsyncIterator[tuple[int, float]]:
    began = time.perf_counter()
    for i in range(count):
        while (wait_s := began + i / rate - time.perf_counter()) > 0:
            await asyncio.sleep(max(wait_s, 0.001))
        yield i, began + i / rate


async def _open_loop(count: int, rate: float, act: Callable[[int, float], Coroutine[None, None, None]]) -> None:
    async with asyncio.timeout(count / rate + _PATIENCE_S), asyncio.TaskGroup() as group:
        async for i, due in _schedule(count, rate):
            group.create_task(act(i, due))


def _request(path: str, secret: str, body: str = "") -> bytes:
    head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Token {secret}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


class _Http:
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
            raise RuntimeError(f"The gateway answered {body.decode()}")
        return body

    async def paced(self, requests: list[bytes], rate: float, delays: Delays) -> None:
        async def ask(i: int, due: float) -> None:
            await self.ask(requests[i])
            delays.since(due)

        await _open_loop(len(requests), rate, ask)
        while self._idle:
            self._idle.pop()[1].close()


class _Message(NamedTuple):
    frame: bytes
    seq: int
    ended_task: int | None


def _frame(text: str) -> bytes:
    return Frame(Opcode.TEXT, text.encode()).serialize(mask=True)


@cache
def _sample_columns(tick: int) -> str:
    """A quarter of a second of one simulated worker's gaze, which every tracker sends."""
    recording = _recording()
    part = slice(*np.searchsorted(recording.t_ms, [1000 * t / _MESSAGES_PER_S for t in (tick, tick + 1)]))
    columns = {name: getattr(recording, name)[part].round(1).tolist() for name in ("t_ms", "x", "y")}
    return json.dumps(columns).replace("NaN", "null")[1:-1]


@cache
def _recording() -> crowds.Recording:
    return next(iter(crowds.recordings(crowds.Crowd(workers=1, tasks_per_worker=100, failed_tracker_share=0))))


def _script(worker: str, number: int, ticks: int) -> list[_Message]:
    """A task ends with the message's last sample, so it is reported twice: provisional, and then final."""
    seqs, task, task_ticks, messages = itertools.count(), 0, (8 + number % 5) * _MESSAGES_PER_S, []

    def event(kind: str, columns: str = "", **fields: object) -> str:
        nonlocal seq
        text = json.dumps({"type": kind, "worker": worker, "recording": "r", "seq": (seq := next(seqs)), **fields})
        return f"{text[:-1]}, {columns}}}" if columns else text

    for tick in range(ticks):
        events, ended, seq = [], None, 0
        if tick == 0:
            areas = {"question": [crowds.QUESTION], "choices": crowds.CHOICES}
            events += [event("recording_start", screen=crowds.SCREEN), event("layout", t_ms=0, areas=areas)]
            events.append(event("task_start", t_ms=0, task="question-000"))
        events.append(event("samples", _sample_columns(tick)))
        if tick and (tick + number // 5) % task_ticks == 0:
            t_ms, ended, task = 1000 * (tick + 1) / _MESSAGES_PER_S, task, task + 1
            events.append(event("task_end", t_ms=t_ms, task=f"question-{ended:03}", answer="A", confidence=0.5))
            events.append(event("task_start", t_ms=t_ms, task=f"question-{task:03}"))
        messages.append(_Message(_frame(f"[{','.join(events)}]"), seq, ended))
    return messages


class _Tracker(asyncio.Protocol):
    """As little of a WebSocket client as the gateway needs."""

    def __init__(self, acknowledged: Delays, estimated: Delays) -> None:
        self._acknowledged, self._estimated = acknowledged, estimated
        self._seqs: deque[tuple[int, float]] = deque()
        self._tasks: deque[tuple[int, float]] = deque()
        self._unread, self._fault = b"", ""
        self._upgraded, self._ready = asyncio.Event(), asyncio.Event()

    @classmethod
    async def connect(cls, port: int, worker: str, secret: str, *delays: Delays) -> "_Tracker":
        _, tracker = await asyncio.get_running_loop().create_connection(lambda: cls(*delays), "127.0.0.1", port)
        upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: "
        hello = {"type": "hello", "token": secret, "worker": worker, "recording": "r", "estimates": True}
        async with asyncio.timeout(_PATIENCE_S):
            tracker._wire.write(f"GET {gaze_stream.PATH} HTTP/1.1\r\nHost: x\r\n{upgrade}{'A' * 22}==\r\n\r\n".encode())
            await tracker._upgraded.wait()
            tracker._wire.write(_frame(json.dumps(hello)))
            await tracker._ready.wait()
        return tracker

    def send(self, message: _Message, due: float) -> None:
        if self._fault:
            raise RuntimeError(f"The gateway answered {self._fault}")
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
